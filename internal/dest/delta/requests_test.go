package delta

import (
	"log/slog"
	"testing"

	"landfall/internal/store/cloud/cloudtest"
	"landfall/internal/store/storetest"
)

func TestOpeningTenThousandCommitsTakesFewRequests(t *testing.T) {
	bucket := cloudtest.NewBucket()
	process := func() *writer {
		st := storetest.NewFaulty(bucket.Store("table"))
		return (&writer{TB: t, store: st, table: New(st, "main", slog.New(slog.DiscardHandler))}).refresh()
	}
	w := process()
	w.land(w.creation(plain))
	// Somebody else's commits fill the log, and ours bring it to the last entry before a second checkpoint.
	for version := int64(1); version < 10_000; version++ {
		w.must(w.store.Create(t.Context(), entryPath(version), []byte(`{"commitInfo":{}}`)))
	}
	process().append(numbers(0, 10)...)

	bucket.Requests()
	process()
	// The hint, the checkpoint and its entry, nine entries and the miss after them, and the ledger.
	if got := bucket.Requests(); got["List"] != 1 || got["Stat"] != 1 || got["Read"] != 14 {
		t.Errorf("opening the table made the requests %v", got)
	}
}
