package delta

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"landfall/internal/batch"
	"landfall/internal/dest"
	"landfall/internal/dest/desttest"
	"landfall/internal/dest/lake"
	"landfall/internal/fault"
	"landfall/internal/ledger"
	"landfall/internal/record"
	"landfall/internal/schema"
	"landfall/internal/store"
	"landfall/internal/store/storetest"
)

var (
	p0 = record.Partition{Topic: "orders", Index: 0}
	p1 = record.Partition{Topic: "orders", Index: 1}

	plain   = columns(column("n", schema.Long))
	widened = columns(column("n", schema.Double))
)

func column(name string, kind schema.Kind) schema.Field {
	return schema.NewField(name, schema.Type{Kind: kind})
}

func columns(fields ...schema.Field) *schema.Schema { return &schema.Schema{Fields: fields} }

// unsynced is a disk that does not wait for its writes to be durable, which no test here can tell.
type unsynced struct{ *store.Disk }

func (d unsynced) Put(_ context.Context, name string, body io.Reader) error {
	return d.write(name, body, os.Rename)
}

func (d unsynced) Create(_ context.Context, name string, body []byte) error {
	err := d.write(name, bytes.NewReader(body), os.Link)
	if errors.Is(err, os.ErrExist) {
		return store.ErrExists
	}
	return err
}

func (d unsynced) write(name string, body io.Reader, place func(from, to string) error) error {
	path := filepath.Join(d.String(), name)
	temp := filepath.Join(filepath.Dir(path), store.TempPrefix+uuid.NewString())
	defer os.Remove(temp)
	data, err := io.ReadAll(body)
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(temp, data, 0o666)); err != nil {
		return err
	}
	return place(temp, path)
}

// writer is one process of a pipeline.
type writer struct {
	testing.TB
	dir   string
	store *storetest.Faulty
	table *lake.Table
	head  dest.Head
}

func open(t testing.TB, dir string) *writer {
	var disk store.Store = unsynced{store.NewDisk(dir)}
	if _, timed := t.(*testing.B); timed {
		disk = store.NewDisk(dir)
	}
	st := storetest.NewFaulty(disk)
	return &writer{TB: t, dir: dir, store: st, table: New(st, "main", slog.New(slog.DiscardHandler))}
}

// create makes version 0 of a table.
func create(t testing.TB, s *schema.Schema) *writer {
	t.Helper()
	w := open(t, t.TempDir())
	w.land(w.creation(s))
	return w
}

// restart returns another process that has read the table.
func (w *writer) restart() *writer {
	w.Helper()
	return open(w.TB, w.dir).refresh()
}

func (w *writer) refresh() *writer {
	w.Helper()
	var err error
	w.head, err = w.table.Head(w.Context())
	w.must(err)
	return w
}

func (w *writer) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *writer) creation(s *schema.Schema) dest.Commit {
	return dest.Commit{ID: uuid.NewString(), Base: w.head.Schema, Schema: s,
		Change: ledger.Change{NewGeneration: uuid.NewString(), To: ledger.Positions{p0: {}, p1: {}}}}
}

// move returns a commit that moves p on by one record.
func (w *writer) move(p record.Partition) dest.Commit {
	from := w.head.Ledger.Positions[p]
	return dest.Commit{ID: uuid.NewString(), Base: w.head.Schema, Schema: w.head.Schema, Change: ledger.Change{
		Generation: w.head.Ledger.Generation, From: ledger.Positions{p: from}, To: ledger.Positions{p: {Offset: from.Offset + 1}}}}
}

// build makes rows from their columns' values, as text between bars.
func build(t testing.TB, s *schema.Schema, rows ...string) *batch.Batch {
	t.Helper()
	b := batch.New(s)
	for _, row := range rows {
		b.AddRow()
		for i, text := range strings.Split(row, "|") {
			if text != "null" && !b.Children[i].AddText([]byte(text)) {
				t.Fatalf("%q is no %s", text, s.Fields[i].Type)
			}
		}
	}
	return b
}

func (w *writer) stage(c dest.Commit, s *schema.Schema, letters []record.DeadLetter, rows ...string) (dest.Commit, error) {
	buffer := w.table.NewBuffer()
	defer buffer.Close()
	w.must(buffer.Add(build(w, s, rows...)))
	staged, err := buffer.Stage(w.Context(), c.Base, s, letters)
	c.Schema, c.Staged = s, append(c.Staged, staged)
	c.Counts.Rows += int64(len(rows))
	return c, err
}

func (w *writer) prepare(p record.Partition, s *schema.Schema, rows ...string) dest.Commit {
	w.Helper()
	c, err := w.stage(w.move(p), s, nil, rows...)
	w.must(err)
	return c
}

func (w *writer) land(c dest.Commit) {
	w.Helper()
	var err error
	w.head, err = w.table.Commit(w.Context(), c)
	w.must(err)
}

// append commits each row by itself.
func (w *writer) append(rows ...string) *writer {
	w.Helper()
	for _, row := range rows {
		w.land(w.prepare(p0, w.head.Schema, row))
	}
	return w
}

func numbers(from, to int) (rows []string) {
	for n := from; n < to; n++ {
		rows = append(rows, fmt.Sprint(n))
	}
	return rows
}

// expectN checks the rows of a table whose one column is n, through a new process.
func (w *writer) expectN(values ...string) {
	w.Helper()
	var want []string
	for _, v := range values {
		want = append(want, `{"n":`+v+`}`)
	}
	w.expectRows(want...)
}

func (w *writer) expectRows(want ...string) {
	w.Helper()
	if got := desttest.Rows(w, w.restart().table); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		w.Fatalf("the table holds\n%.2000s\nwant\n%.2000s", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func (w *writer) expectConflict(c dest.Commit) {
	w.Helper()
	if _, err := w.table.Commit(w.Context(), c); !errors.Is(err, ledger.ErrConflict) {
		w.Fatalf("got %v, want a conflict", err)
	}
}

func (w *writer) expectFinal(err error, words string) {
	w.Helper()
	if !errors.Is(err, fault.ErrFinal) || !strings.Contains(strings.ReplaceAll(err.Error(), w.dir, ""), words) {
		w.Fatalf("got %v, want a final error with %q", err, words)
	}
}

func (w *writer) glob(pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(w.dir, pattern))
	w.must(err)
	return paths
}

func (w *writer) remove(pattern string) {
	w.Helper()
	for _, path := range w.glob(pattern) {
		w.must(os.RemoveAll(path))
	}
}

func (w *writer) put(name, body string) {
	w.Helper()
	w.must(w.store.Put(w.Context(), name, strings.NewReader(body)))
}

func (w *writer) get(name string) string {
	w.Helper()
	data, err := w.store.Get(w.Context(), name)
	w.must(err)
	return string(data)
}

// log returns the table's log as another engine would see it.
func (w *writer) log() *format {
	w.Helper()
	f := &format{store: store.NewDisk(w.dir), at: newSnapshot()}
	_, err := f.Refresh(w.Context())
	w.must(err)
	return f
}

// outside commits as another engine.
func (w *writer) outside(actions ...action) {
	w.Helper()
	entry, err := encodeEntry(actions)
	w.must(err)
	w.put(entryPath(w.log().at.version+1), string(entry))
}

// live returns an add for each live file.
func (w *writer) live() (adds []action) {
	w.Helper()
	for file, err := range w.log().Files(w.Context()) {
		w.must(err)
		adds = append(adds, action{Add: &add{fileAction: file.Entry.(fileAction)}})
	}
	return adds
}

func removing(adds []action, dataChange bool) (removes []action) {
	for _, a := range adds {
		r := &remove{fileAction: a.Add.fileAction, DeletionTimestamp: new(time.Now().UnixMilli())}
		r.DataChange = dataChange
		removes = append(removes, action{Remove: r})
	}
	return removes
}

// moved returns adds of copies of files, as an engine that rewrote them would.
func (w *writer) moved(adds []action) (copies []action) {
	for _, a := range adds {
		c := *a.Add
		c.Path = uuid.NewString()
		w.put(c.Path, w.get(a.Add.name()))
		copies = append(copies, action{Add: &c})
	}
	return copies
}

func (w *writer) operate(operation string, parameters map[string]any, actions ...[]action) {
	w.Helper()
	info := action{CommitInfo: map[string]any{"operation": operation, "operationParameters": parameters}}
	w.outside(append([]action{info}, slices.Concat(actions...)...)...)
}

func (w *writer) optimize() {
	w.Helper()
	w.operate("OPTIMIZE", nil, removing(w.live(), false), w.moved(w.live()))
}

// alter changes the table's metadata, as another engine.
func (w *writer) alter(change func(*metadata)) {
	w.Helper()
	m := w.log().at.metadata
	change(m)
	w.outside(action{Metadata: m})
}

func (w *writer) set(key, value string) {
	w.Helper()
	w.alter(func(m *metadata) { m.Configuration[key] = value })
}

// beforeCommit runs interfere just before each of the next tries to create a log entry.
func (w *writer) beforeCommit(tries int, interfere func()) {
	w.store.SetCue(func(call storetest.Call, do func() error) error {
		if creates(call) && tries > 0 {
			tries--
			interfere()
		}
		return do()
	})
}

func creates(call storetest.Call) bool {
	return call.Method == "Create" && strings.HasPrefix(call.Name, logFolder)
}

func (w *writer) count(method, suffix string) (n int) {
	for _, call := range w.store.Calls() {
		if call.Method == method && strings.HasSuffix(call.Name, suffix) {
			n++
		}
	}
	return n
}
