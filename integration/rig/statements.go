package rig

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/parquet-go/parquet-go"

	"landfall/internal/store"
)

var warehouseScript = &script{file: "warehouses.py"}

// Unparsed returns a complaint for each statement that sqlglot cannot parse in the dialect, or
// takes for an opaque command, unless it begins with one of the unknown prefixes.
func Unparsed(dialect string, statements, unknown []string) (complaints []string, err error) {
	err = warehouseScript.call("unparsed", Args{"dialect": dialect, "statements": statements, "unknown": unknown}, &complaints)
	return complaints, err
}

// Statements is what a warehouse's stand-in has been sent.
type Statements struct {
	mu    sync.Mutex
	sent  []string
	taken int
	hook  func(statement string) (dropReply bool)
	skim  atomic.Bool
}

// Skim makes COPY report the rows that its files' footers count, and load one row of nulls. It is for benchmarks.
func (s *Statements) Skim() { s.skim.Store(true) }

func footerRows(st store.Store, name string) (int64, error) {
	object, err := st.Open(context.Background(), name)
	if err != nil {
		return 0, err
	}
	defer object.Close()
	file, err := parquet.OpenFile(object, object.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true),
		parquet.SkipMagicBytes(true), parquet.OptimisticRead(true), parquet.ReadBufferSize(32<<10)) // in one request, as the cores are shared
	if err != nil {
		return 0, err
	}
	return file.NumRows(), nil
}

// Take returns the statements since the last call.
func (s *Statements) Take() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	sent := slices.Clone(s.sent[s.taken:])
	s.taken = len(s.sent)
	return sent
}

// All returns every statement so far.
func (s *Statements) All() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.sent)
}

// Before sets what runs before each statement. It may wait, as if the client were frozen. If
// it returns true, the statement is carried out, and the connection is cut in place of a reply.
func (s *Statements) Before(hook func(statement string) (dropReply bool)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hook = hook
}

func (s *Statements) note(statement string) (dropReply bool) {
	s.mu.Lock()
	hook := s.hook
	s.sent = append(s.sent, statement)
	s.mu.Unlock()
	return hook != nil && hook(statement)
}
