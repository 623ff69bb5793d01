package delta

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"

	"landfall/internal/dest"
	"landfall/internal/dest/desttest"
	"landfall/internal/record"
	"landfall/internal/schema"
)

// age makes every file of the table so old.
func (w *writer) age(by time.Duration) *writer {
	then := time.Now().Add(-by)
	w.must(filepath.WalkDir(w.dir, func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Chtimes(path, then, then))
	}))
	return w
}

func (w *writer) exists(name string) bool {
	_, err := w.store.Stat(w.Context(), name)
	return err == nil
}

func (w *writer) expectFiles(pattern string, count int) {
	w.Helper()
	if got := w.glob(pattern); len(got) != count {
		w.Fatalf("%s matches %q, want %d", pattern, got, count)
	}
}

func orphanName() string { return "part-" + uuid.NewString() + ".parquet" }

func TestCleanUpTakesOnlyOldOrphansOfItsOwn(t *testing.T) {
	t.Parallel()
	s := partitioned(schema.Identity, column("c", schema.String), column("n", schema.Long))
	w := create(t, s).append("a:b|1", "a%3Ab|2")
	// Another writer names its files in ways of its own.
	odd := w.moved(w.live())
	for i, spell := range []func(string) string{func(name string) string { return "./C=X/../c=x/" + name }, func(name string) string { return "file://" + w.dir + "/c=x/" + name }} {
		name := orphanName()
		w.put("c=x/"+name, w.get(odd[i].Add.Path))
		odd[i].Add.Path, odd[i].Add.PartitionValues = spell(name), map[string]*string{"c": new(fmt.Sprint(i))}
	}
	w.outside(odd...)
	kept := []string{
		"notes.txt", "part-00000-" + uuid.NewString() + "-c000.snappy.parquet", "backup/" + orphanName(), "c=x/d=1/" + orphanName(),
		"c=nested/" + orphanName(), "c=nested/" + entryPath(0), "c=nested/.landfall-temp", "c=nested/_landfall/state/00000000000001000000.json",
		"_landfall/notes.json", "_delta_log/notes.json", "_change_data/" + orphanName(),
	}
	taken := []string{
		orphanName(), "c=a%3Ab/" + orphanName(), "deletion_vector_" + uuid.NewString() + ".bin", ".landfall-temp", "c=x/.landfall-temp",
		"_delta_log/.landfall-temp", "_landfall/state/.landfall-temp", "_landfall/dead/" + uuid.NewString() + ".letters",
		"_landfall/keys/pending-" + uuid.NewString() + ".parquet", "_landfall/state/00000000000009000000.json",
	}
	for _, name := range slices.Concat(kept, taken) {
		w.put(name, "x")
	}
	if done := w.age(6 * day).upkeep(thorough); done.Removed != 0 {
		t.Errorf("after six days it did %+v", done)
	}
	if done := w.age(8 * day).upkeep(thorough); done.Removed != int64(len(taken))+2 { // and the superseded states
		t.Errorf("after eight days it did %+v", done)
	}
	for _, name := range slices.Concat(kept, taken) {
		if w.exists(name) != slices.Contains(kept, name) {
			t.Errorf("%s is there: %v", name, w.exists(name))
		}
	}
	w.expectFiles("c=x/part-*", 2)
	w.operate("DELETE", nil, removing(odd, true))
	w.expectRows(`{"c":"a:b","n":1}`, `{"c":"a%3Ab","n":2}`)
}

func TestRemovedFilesStayForTheRetention(t *testing.T) {
	t.Parallel()
	for retention, days := range map[string]int{"": 7, "interval 1 day": 1, "interval 20 days": 20} {
		synctest.Test(t, func(t *testing.T) {
			w := create(t, items)
			if w.set("delta.checkpointInterval", "1"); retention != "" {
				w.set(removeRetentionKey, retention)
			}
			w.change(upsert(1, 1), upsert(2, 2)).change(upsert(3, 1))
			w.operate("OPTIMIZE", nil, removing(w.live()[:1], false), w.moved(w.live()[:1])) // to a name that is not ours
			w.age(100 * day).upkeep(thorough)
			files := func() int { return len(w.glob("*-*")) }
			before := files()
			time.Sleep(time.Duration(days)*day - time.Hour)
			if w.refresh().land(w.move(p0)); w.upkeep(thorough).Merged != 0 || files() != before || before != 5 {
				t.Fatalf("%q: %d files before, and now %v", retention, before, w.glob("*-*"))
			}
			time.Sleep(2 * time.Hour)
			w.land(w.move(p0))
			w.upkeep(thorough)
			w.expectFiles("*-*", 1)
			w.expectKeyed(item(1, 3), item(2, 2))
		})
	}
}

func TestLiveVectorOutlivesTheRemovesThatShareItsFile(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w := create(t, items)
		for first := int64(0); first < 20; first += 10 {
			w.change(upsert(first+1, first+1), upsert(first+2, first+2), upsert(first+3, first+3), upsert(first+4, first+4), upsert(first+5, first+5))
		}
		w.change(deletion(20, 1), deletion(21, 11)).change(deletion(22, 2))
		want := desttest.KeyedRows(t, w.table)
		time.Sleep(8 * day)
		w.age(8 * day).upkeep(routine)
		if w.count("Walk", "") != 1 {
			t.Fatalf("made the calls %v", w.store.Calls())
		}
		w.change(upsert(0, 1)).expectKeyed(want...) // the delete is still remembered
	})
}

func TestCleanUpKeepsLiveLettersAndWhatWasJustRetired(t *testing.T) {
	t.Parallel()
	w := create(t, plain)
	for offset := range int64(3) {
		c, err := w.stage(w.move(p0), plain, []record.DeadLetter{{Partition: p0, Record: record.Record{Offset: offset}}})
		w.must(err)
		w.land(c)
	}
	w.age(8 * day)
	replay := w.move(p0)
	for letter, err := range w.table.DeadLetters(t.Context()) {
		w.must(err)
		if letter.Record.Offset == 1 {
			replay.Retire = append(replay.Retire, letter.ID)
		}
	}
	w.land(replay)
	w.upkeep(thorough)
	w.expectFiles("_landfall/dead/*.letters", 3)
	w.expectFiles("_landfall/state/*", 2)
	w.age(8 * day).upkeep(thorough)
	w.expectFiles("_landfall/dead/*.letters", 2)
	w.expectFiles("_landfall/state/*", 1)
	if letters := desttest.Letters(t, w.restart().table); len(letters) != 2 {
		t.Errorf("%d dead letters", len(letters))
	}
}

func TestLogExpiresOnlyBehindAnExpiredCheckpoint(t *testing.T) {
	t.Parallel()
	template := create(t, plain)
	template.set("delta.checkpointInterval", "3")
	template.append(numbers(0, 6)...) // up to version 7
	for name, c := range map[string]struct {
		prepare func(*writer)
		first   int64
	}{
		"old":        {func(w *writer) { w.age(31 * day) }, 6},
		"young":      {func(w *writer) { w.age(29 * day) }, 0},
		"shorter":    {func(w *writer) { w.set("delta.logRetentionDuration", "interval 1 day"); w.age(2 * day) }, 6},
		"none":       {func(w *writer) { w.set("delta.logRetentionDuration", "interval 0 days"); w.age(time.Minute) }, 0},
		"turned off": {func(w *writer) { w.set("delta.enableExpiredLogCleanup", "false"); w.age(31 * day) }, 0},
		"one young":  {func(w *writer) { w.age(31*day).put(entryPath(5), w.get(entryPath(5))) }, 3},
		"stale hint": {func(w *writer) { w.put(hintPath, `{"version":3}`); w.age(31 * day) }, 3},
	} {
		t.Run(name, func(t *testing.T) {
			w := open(t, t.TempDir())
			w.must(os.CopyFS(w.dir, os.DirFS(template.dir)))
			c.prepare(w)
			w.upkeep(thorough)
			if log := w.glob("_delta_log/0*"); !strings.HasPrefix(filepath.Base(log[0]), fmt.Sprintf("%020d", c.first)) {
				t.Errorf("the log is %v", log)
			}
			w.restart().append("6").expectN(numbers(0, 7)...)
		})
	}
}

func TestWholeTableIsListedOnceADayAcrossRuns(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w, walks := create(t, plain), 0
		for range 10 {
			time.Sleep(7 * time.Hour)
			w = w.restart()
			w.upkeep(atTheEnd)
			walks += w.count("Walk", "")
		}
		if walks != 2 {
			t.Errorf("listed %d times in 70 hours", walks)
		}
	})
}

func TestClockThatRunsAheadTakesNoStagedFile(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(200 * 365 * day)
		w := create(t, plain)
		c := w.prepare(p0, plain, "1")
		w.upkeep(thorough)
		w.land(c)
		w.expectN("1")
	})
}

func TestLostLedgerStopsOnlyThoseWhoNeedIt(t *testing.T) {
	t.Parallel()
	w := create(t, plain).append("1", "2")
	side := &writer{TB: t, dir: w.dir, store: w.store, table: New(w.store, "side", nil)}
	side.refresh().land(side.creation(plain))
	w.remove("_landfall")
	w = open(t, w.dir)
	if _, err := w.table.Head(t.Context()); !errors.Is(err, dest.ErrLedgerLost) {
		t.Fatalf("got %v", err)
	}
	w.upkeep(thorough)
	w.table.AcceptLostLedger()
	w.refresh().land(w.creation(plain))
	w.restart().append("3").expectN("1", "2", "3")
	for _, pipeline := range []string{"side", "new"} {
		if _, err := New(w.store, pipeline, nil).Head(t.Context()); !errors.Is(err, dest.ErrLedgerLost) {
			t.Errorf("%s got %v", pipeline, err)
		}
	}
}

func TestLargeCheckpointIsSpilledAndWrittenLessOften(t *testing.T) {
	t.Parallel()
	const files = 20_000
	w := create(t, noisy)
	w.appendBatch(noise(noisy, 0, 1))
	adds := make([]action, files)
	for i := range adds {
		adds[i].Add = &add{fileAction: fileAction{Path: orphanName(), Size: new(int64(1))}, Stats: fmt.Sprintf("%x", noise(noisy, i, 1).Children[1].Bytes[:150])}
	}
	w.outside(adds...)
	for range 28 {
		w.land(w.move(p0))
	}
	w.expectFiles("_delta_log/*.checkpoint.parquet", 2) // at 10 and 30
	last := adds[files-1].Add
	if all := w.checkpointed(); len(all) != files+4 || len(w.get("_delta_log/00000000000000000030.checkpoint.parquet")) < spoolMemory ||
		!slices.ContainsFunc(all, func(row string) bool { return strings.Contains(row, last.Path) && strings.Contains(row, last.Stats) }) {
		t.Errorf("the checkpoint has %d rows", len(all))
	}
}
