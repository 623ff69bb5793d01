package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/uuid"

	"landfall/internal/batch"
	"landfall/internal/dest"
	"landfall/internal/dest/desttest"
	"landfall/internal/fault"
	"landfall/internal/ledger"
	"landfall/internal/record"
	"landfall/internal/schema"
	"landfall/internal/store"
	"landfall/internal/store/storetest"
)

var (
	plain = &schema.Schema{Fields: []schema.Field{
		schema.NewField("n", schema.Type{Kind: schema.Long}), schema.NewField("c", schema.Type{Kind: schema.String})}}
	p0, p1 = record.Partition{Topic: "t"}, record.Partition{Topic: "t", Index: 1}

	appending = Options{Format: jsonlFormat, Prefix: "x"}
	replacing = Options{Format: jsonlFormat, Prefix: "x", Strategy: dest.Replace}
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t testing.TB, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %q\nwant %q", what, got, want)
	}
}

func refused(t testing.TB, err error, words string) {
	t.Helper()
	if !errors.Is(err, fault.ErrFinal) || !strings.Contains(err.Error()+fault.Hint(err), words) {
		t.Fatalf("got %v, want a refusal with %q", err, words)
	}
}

func build(t testing.TB, s *schema.Schema, rows ...string) *batch.Batch {
	b := batch.New(s)
	for _, row := range rows {
		must(t, b.AddJSON([]byte(row)))
	}
	return b
}

// site is one test's folder.
type site struct {
	*testing.T
	dir string
}

func newSite(t *testing.T) site { return site{t, t.TempDir()} }

// worker is one process at a site.
type worker struct {
	site
	store *storetest.Faulty
	table *Table
	head  dest.Head
}

// start begins a run as the engine does.
func (s site) start(o Options) *worker {
	s.Helper()
	w := s.open(o)
	must(s, w.table.Check(s.Context()))
	if w.refresh().head.Ledger == nil {
		must(s, w.commit(dest.Commit{ID: uuid.NewString(), Schema: plain,
			Change: ledger.Change{NewGeneration: uuid.NewString(), To: ledger.Positions{p0: {}, p1: {}}}}))
	}
	return w
}

func (s site) open(o Options) *worker {
	st := storetest.NewFaulty(store.NewDisk(s.dir))
	return &worker{site: s, store: st, table: New(st, o, "main")}
}

func (w *worker) refresh() *worker {
	w.Helper()
	var err error
	w.head, err = w.table.Head(w.Context())
	must(w, err)
	return w
}

// prepare stages a file for each number, with that number as its one row.
func (w *worker) prepare(p record.Partition, numbers ...int) dest.Commit {
	w.Helper()
	from := w.head.Ledger.Positions[p]
	c := dest.Commit{ID: uuid.NewString(), Base: w.head.Schema, Schema: plain, Change: ledger.Change{Generation: w.head.Ledger.Generation,
		From: ledger.Positions{p: from}, To: ledger.Positions{p: {Offset: from.Offset + int64(len(numbers))}}}}
	for _, n := range numbers {
		buffer := w.table.NewBuffer()
		must(w, buffer.Add(build(w, plain, fmt.Sprintf(`{"n":%d}`, n))))
		staged, err := buffer.Stage(w.Context(), c.Base, plain, nil)
		if errors.Is(err, storetest.ErrInjected) {
			staged, err = buffer.Stage(w.Context(), c.Base, plain, nil)
		}
		must(w, err)
		c.Staged = append(c.Staged, staged)
		buffer.Close()
	}
	return c
}

func (w *worker) overwrite(numbers ...int) dest.Commit {
	c := w.prepare(p0, numbers...)
	c.Overwrite, c.Change.NewGeneration = true, uuid.NewString()
	return c
}

func (w *worker) commit(c dest.Commit) error {
	head, err := w.table.Commit(w.Context(), c)
	if err == nil {
		w.head = head
	}
	return err
}

func (s site) append(numbers ...int) {
	s.Helper()
	w := s.start(appending)
	must(s, w.commit(w.prepare(p0, numbers...)))
}

func (s site) replace(numbers ...int) {
	s.Helper()
	w := s.start(replacing)
	must(s, w.commit(w.overwrite(numbers...)))
}

// dieAt makes the first call of a method fail, and all calls after it.
func (w *worker) dieAt(method string) {
	var dead bool
	var mu sync.Mutex
	w.store.SetCue(func(call storetest.Call, do func() error) error {
		mu.Lock()
		defer mu.Unlock()
		if dead = dead || call.Method == method; dead {
			return storetest.ErrInjected
		}
		return do()
	})
}

// names returns the files that a recursive search for data finds.
func (s site) names() []string {
	return slices.DeleteFunc(s.all(), func(name string) bool {
		return !slices.ContainsFunc([]string{".parquet", ".json", ".csv"}, func(ext string) bool { return strings.Contains(name, ext) })
	})
}

func (s site) staging() []string {
	return slices.DeleteFunc(s.all(), func(name string) bool { return !strings.Contains(name, "/staging/") })
}

func (s site) all() (names []string) {
	must(s, fs.WalkDir(os.DirFS(s.dir), ".", func(name string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			names = append(names, name)
		}
		return err
	}))
	return names
}

func (s site) read(name string) string {
	s.Helper()
	data, err := os.ReadFile(filepath.Join(s.dir, name))
	must(s, err)
	return string(data)
}

func (s site) write(name, text string) {
	s.Helper()
	file := filepath.Join(s.dir, name)
	must(s, errors.Join(os.RemoveAll(file), os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(text), 0o600)))
}

// seen returns the numbers in the files that a search finds, in order.
func (s site) seen() (numbers []int) {
	s.Helper()
	for _, name := range s.names() {
		var n int
		_, err := fmt.Sscanf(s.read(name), "{\"n\":%d,\"c\":null}\n", &n)
		must(s, err)
		numbers = append(numbers, n)
	}
	slices.Sort(numbers)
	return numbers
}

// expect checks what an outside reader finds, and what we do.
func (s site) expect(numbers ...int) {
	s.Helper()
	equal(s, "numbers in sight", fmt.Sprint(s.seen()), fmt.Sprint(numbers))
	s.expectRows(numbers...)
}

func (s site) expectRows(numbers ...int) {
	s.Helper()
	var want []string
	for _, n := range numbers {
		want = append(want, fmt.Sprintf(`{"n":%d}`, n))
	}
	slices.Sort(want)
	equal(s, "rows", desttest.Rows(s, s.open(appending).table), want)
}
