package delta

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"landfall/internal/schema"
)

func TestAnyHintLeadsToTheNewestVersion(t *testing.T) {
	w := create(t, plain).append(numbers(0, 10)...)
	older := w.get(hintPath)
	w.append(numbers(10, 21)...).remove("_delta_log/0000000000000000000?.json")
	for i, hint := range []string{older, "", "{", `{"version":15}`, `{"version":900}`, `{"version":-3}`} {
		if w.remove(hintPath); hint != "" {
			w.put(hintPath, hint)
		}
		w.restart().append(fmt.Sprint(21 + i)).expectN(numbers(0, 22+i)...)
	}
}

func TestUnusableFilesInTheLogArePassedOver(t *testing.T) {
	w := create(t, plain).append(numbers(0, 13)...)
	w.remove("_delta_log/0000000000000000000?.json")
	for _, name := range []string{
		"00000000000000000011.checkpoint.parquet",
		"00000000000000000012.checkpoint.0000000001.0000000002.parquet",
		"00000000000000000011.00000000000000000013.compacted.json",
		"00000000000000000014.crc",
		".00000000000000000014.json.tmp",
	} {
		w.put(logFolder+"/"+name, "junk")
	}
	w.put(hintPath, `{"version":11}`)
	w.restart().append("13").expectN(numbers(0, 14)...)
}

func TestBrokenLogIsNeverAnEmptyTable(t *testing.T) {
	for words, damage := range map[string]func(*writer){
		"00000000000000000000.json is missing": func(w *writer) { w.remove(entryPath(0)) },
		"00000000000000000001.json is missing": func(w *writer) { w.remove(entryPath(1)) },
		"damaged: it is empty":                 func(w *writer) { w.put(entryPath(2), "") },
		"damaged: unexpected EOF":              func(w *writer) { w.put(entryPath(2), w.get(entryPath(2))[:200]) },
		"no protocol":                          func(w *writer) { w.put(entryPath(0), "{}") },
		"v2Checkpoint": func(w *writer) {
			w.remove(entryPath(0))
			w.put(logFolder+"/00000000000000000001.checkpoint.80a083e8-7026-4e79-81be-64bd76c43a11.json", "{}")
		},
	} {
		w := create(t, plain).append("1", "2")
		damage(w)
		_, err := open(t, w.dir).table.Head(t.Context())
		w.expectFinal(err, words)
	}
}

func TestRequestsStayFewAsTheLogGrows(t *testing.T) {
	w := create(t, plain).append(numbers(0, 32)...)
	w.store.SetCue(nil)
	if w.append("32"); len(w.store.Calls()) != 5 {
		t.Errorf("a commit of one file made the calls %v", w.store.Calls())
	}
	if w = w.restart(); w.count("Get", ".json") != 6 || w.count("List", "") != 1 || w.count("ReadAt", "") != 1 {
		t.Errorf("opening three entries past a checkpoint made the calls %v", w.store.Calls())
	}
}

// checkpointed returns the rows of the checkpoint that the table is read from.
func (w *writer) checkpointed() (rows []string) {
	f := w.log()
	for b, err := range f.checkpointRows(w.Context(), f.at.checkpoint.parts, checkpointColumns) {
		w.must(err)
		for i := range b.Rows() {
			rows = append(rows, string(b.AppendJSON(nil, i)))
		}
	}
	return rows
}

func TestCheckpointsCarryWhatOthersWrote(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := create(t, plain)
		w.set("delta.checkpointInterval", "3")
		now := time.Now().UnixMilli()
		w.put(entryPath(2), fmt.Sprintf(`{"commitInfo":["any","shape"]}
			{"protocol":{"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":["deletionVectors"],"writerFeatures":["deletionVectors","domainMetadata"]}}
			{"txn":{"appId":"spark-stream","version":9007199254740993}}
			{"domainMetadata":{"domain":"kept","configuration":"{}","removed":false}}
			{"domainMetadata":{"domain":"dropped","configuration":"{}","removed":true}}
			{"someFutureAction":{}}
			{"remove":{"path":"a","deletionTimestamp":%d,"dataChange":true}}
			{"add":{"path":"a","size":5,"partitionValues":{},"tags":{"k":"v"},"stats":"{\"numRecords\":2}","deletionVector":{"storageType":"u","pathOrInlineDv":"ab","offset":1,"sizeInBytes":34,"cardinality":1}}}
			{"remove":{"path":"expired","deletionTimestamp":1,"dataChange":true}}`, now))
		expect := func(counts map[string]int) {
			t.Helper()
			all := strings.Join(w.checkpointed(), "\n")
			for text, want := range counts {
				if got := strings.Count(all, text); got != want {
					t.Errorf("%s is there %d times, want %d:\n%s", text, got, want, all)
				}
			}
		}
		counts := map[string]int{
			`"appId":"spark-stream","version":9007199254740993`: 1, `"domain":"kept"`: 1, `"domain":"dropped"`: 0,
			`"remove":{"path":"a"`: 1, `"path":"expired"`: 0, `"tags":{"k":"v"}`: 1, `{\"numRecords\":2}`: 1, `"dataChange":true`: 0,
			`"pathOrInlineDv":"ab","offset":1,"sizeInBytes":34,"cardinality":1`: 1, `"readerFeatures":["deletionVectors"]`: 1,
		}
		w.append("1")
		expect(counts)
		w = w.restart().append("2", "3", "4") // this one is copied from the last
		expect(counts)

		time.Sleep(8*day + foreignGrace)
		w.append("5", "6", "7")
		counts[`"remove":{"path":"a"`], counts[`"add":{`] = 0, 8
		expect(counts)
	})
}

func TestWriterOutlivesItsCheckpointBeingCleared(t *testing.T) {
	w := create(t, plain).append(numbers(0, 10)...)
	other := w.restart().append(numbers(10, 20)...)
	w.refresh().remove("_delta_log/0000000000000000000?.json")
	other.remove("_delta_log/00000000000000000010.*")
	w.land(w.prepare(p0, widened, "0.5"))
	want := []string{"0.5"}
	for _, n := range numbers(0, 20) {
		want = append(want, n+".0")
	}
	w.expectN(want...)
}

func TestPathsMatchHoweverTheyAreEscaped(t *testing.T) {
	s := columns(column("n", schema.Long), column("c", schema.String))
	s.PartitionBy = []schema.Partition{{Column: []string{"c"}, Name: "c"}}
	w := create(t, s).append("1|a:b", "2|a%3Ab")
	removes := removing(w.live()[:1], true)
	removes[0].Remove.Path = strings.ReplaceAll(removes[0].Remove.Path, "=", "%3D")
	w.operate("DELETE", nil, removes)
	w.expectRows(`{"c":"a%3Ab","n":2}`)
}

func TestDisturbance(t *testing.T) {
	restore := func(w *writer, parameters map[string]any, to []action) {
		w.operate("RESTORE", parameters, removing(w.live(), true), to)
	}
	empty := func(w *writer) { w.operate("DELETE", nil, removing(w.live(), true)) }
	// Versions 1 and 2 hold our rows, and 3 moves only the ledger.
	for name, c := range map[string]struct {
		act  func(*writer)
		want string
	}{
		"optimize":                  {(*writer).optimize, ""},
		"append":                    {func(w *writer) { w.operate("WRITE", nil, w.moved(w.live())) }, ""},
		"delete of our newest file": {func(w *writer) { w.operate("DELETE", nil, removing(w.live()[1:], true)) }, ""},
		"update of every file":      {func(w *writer) { w.operate("UPDATE", nil, removing(w.live(), true), w.moved(w.live())) }, ""},
		"another pipeline's widening": {func(w *writer) {
			w.outside(slices.Concat([]action{{CommitInfo: map[string]any{"engineInfo": engineName}}}, removing(w.live(), true), w.moved(w.live()))...)
		}, ""},
		"delete of all, undone": {func(w *writer) {
			w.optimize()
			before := w.live()
			empty(w)
			restore(w, map[string]any{"version": 4}, before)
		}, ""},
		"delete of all": {empty, "version 4 removed all"},
		"delete of all, then an append": {func(w *writer) {
			copies := w.moved(w.live())
			w.optimize()
			empty(w)
			w.operate("WRITE", nil, copies)
		}, "version 5 removed all"},
		"overwrite": {func(w *writer) { w.operate("WRITE", nil, removing(w.live(), true), w.moved(w.live())) }, "version 4 removed all"},
		"restore, then optimize": {func(w *writer) {
			restore(w, map[string]any{"version": "1"}, w.live()[:1])
			w.optimize()
		}, "restored the table to version 1"},
		"restore by time": {func(w *writer) { restore(w, map[string]any{"version": nil}, w.live()[:1]) }, "an earlier time"},
		"delete of all, expired": {func(w *writer) {
			empty(w)
			w.must(w.log().writeCheckpoint(w.Context()))
			w.remove("_delta_log/*.json")
		}, "emptied"},
	} {
		t.Run(name, func(t *testing.T) {
			w := create(t, plain).append("1", "2")
			w.land(w.move(p0))
			next := w.prepare(p0, plain, "3")
			c.act(w)
			w.must(w.log().writeCheckpoint(t.Context()))
			got := w.restart().head.Disturbed
			if !strings.Contains(got, c.want) || (got == "") != (c.want == "") || got != w.refresh().head.Disturbed {
				t.Fatalf("Disturbed is %q, and %q in the running process; want %q", got, w.head.Disturbed, c.want)
			}
			if c.want != "" {
				w.expectConflict(next)
				next = w.move(p0)
				next.Change.NewGeneration = "accepted"
			}
			if w.land(next); w.restart().head.Disturbed != "" {
				t.Error("still disturbed after a commit")
			}
		})
	}
}

func TestRemoveRetention(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"interval 1 week": 7 * day, " INTERVAL 30 DAYS": 30 * day, "2 days 12 hours": 60 * time.Hour, "interval 0 seconds": 0,
		"interval 1 month": 50 * 365 * day, "": 50 * 365 * day, "interval 99999999999 days": 50 * 365 * day,
	} {
		if got := removeRetention(map[string]string{"delta.deletedFileRetentionDuration": text}); got != want {
			t.Errorf("%q is %v, want %v", text, got, want)
		}
	}
}
