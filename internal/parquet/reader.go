package parquet

import (
	"bytes"
	"fmt"
	"io"
	"iter"

	pq "github.com/parquet-go/parquet-go"

	"landfall/internal/batch"
	"landfall/internal/fault"
	"landfall/internal/schema"
)

// Read yields a file's rows under s, each batch valid until the next. Columns are
// found by id if both sides have ids, or else by stored name, and those that the file lacks are null.
func Read(r io.ReaderAt, size int64, s *schema.Schema) iter.Seq2[*batch.Batch, error] {
	return func(yield func(*batch.Batch, error) bool) {
		if err := read(r, size, s, yield); err != nil {
			yield(nil, fmt.Errorf("read Parquet: %w", err))
		}
	}
}

func open(r io.ReaderAt, size int64) (*pq.File, error) {
	buffer := 32 << 10 // for each column, to save requests
	if _, inMemory := r.(*bytes.Reader); inMemory {
		buffer = 512
	}
	return pq.OpenFile(r, size, pq.SkipPageIndex(true), pq.SkipBloomFilters(true), pq.ReadBufferSize(buffer))
}

func read(r io.ReaderAt, size int64, s *schema.Schema, yield func(*batch.Batch, error) bool) error {
	file, err := open(r, size)
	if err != nil {
		return err
	}
	pages := func(stored *pq.Column) (pq.Pages, error) {
		return &columnPages{groups: file.RowGroups(), column: stored.Index()}, nil
	}
	return readPages(file, s, pages, file.NumRows(), yield)
}

// readPages yields so many rows, from where the pages of each column begin.
func readPages(file *pq.File, s *schema.Schema, pages func(*pq.Column) (pq.Pages, error), count int64, yield func(*batch.Batch, error) bool) error {
	b := batch.New(s)
	m := matcher{pages: pages, claimed: map[*batch.Column]bool{}}
	defer m.close()
	if err := m.matchFields(&b.Column, file.Root(), nil); err != nil {
		return err
	}
	// A row's size is known only once read, so batches grow toward theirs from a few rows.
	const batchBytes, mostRows = 1 << 20, 1 << 14
	rows := int64(16)
	for left := count; left > 0; {
		n := min(rows, left)
		left -= n
		b.Truncate(0)
		for range n {
			b.AddRow()
		}
		var used int64
		for _, leaf := range m.leaves {
			if err := leaf.read(int32(n)); err != nil {
				return fmt.Errorf("column %q: %w", leaf.target().Field.Name, err)
			}
			used += int64(len(leaf.target().Bytes) + 12*len(leaf.target().At))
		}
		if !yield(b, nil) {
			return nil
		}
		rows = max(1, min(4*n, mostRows, n*batchBytes/(used+1)))
	}
	return nil
}

// columnReader reads one stored column.
type columnReader interface {
	target() *batch.Column
	// read adds its part of the next n rows to an emptied batch.
	read(n int32) error
	close()
}

// matcher pairs the columns of a batch with those of a file.
type matcher struct {
	pages   func(*pq.Column) (pq.Pages, error)
	leaves  []columnReader
	claimed map[*batch.Column]bool
}

func (m *matcher) close() {
	for _, leaf := range m.leaves {
		leaf.close()
	}
}

func (m *matcher) matchFields(c *batch.Column, stored *pq.Column, above []step) error {
	byName, byID := map[string]*pq.Column{}, map[int]*pq.Column{}
	for _, found := range stored.Columns() {
		if byName[found.Name()] = found; found.ID() > 0 {
			byID[found.ID()] = found
		}
	}
	for _, child := range c.Children {
		found := byName[child.Field.StoredName()]
		if child.Field.ID > 0 && len(byID) > 0 && (found == nil || found.ID() > 0) {
			found = byID[child.Field.ID]
		}
		if found != nil {
			if err := m.match(child, found, above); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *matcher) match(c *batch.Column, stored *pq.Column, above []step) error {
	steps := append(above[:len(above):len(above)], step{column: c, def: stored.MaxDefinitionLevel()})
	mismatch := func() error {
		return fault.Final("column %q is stored as %s, not as %s", c.Field.Name, stored.Type(), c.Field.Type)
	}
	switch {
	case c.Kind.Nested() == stored.Leaf():
		return mismatch()
	case c.Kind == schema.Struct:
		return m.matchFields(c, stored, steps)
	case !c.Kind.Nested():
		add := adder(c, stored.Type())
		if add == nil {
			return mismatch()
		}
		pages, err := m.pages(stored)
		if err != nil {
			return err
		}
		if len(above) == 0 && readsFlat(c, stored) {
			m.leaves = append(m.leaves, &flatReader{column: c, pages: pages})
			return nil
		}
		// Of the leaves under a nested column, the first one writes it.
		steps = append([]step(nil), steps...)
		for i := range steps {
			steps[i].writes, m.claimed[steps[i].column] = !m.claimed[steps[i].column], true
		}
		m.leaves = append(m.leaves, &leafReader{column: c, steps: steps, add: add, pages: pages})
		return nil
	}
	if len(stored.Columns()) != 1 || !stored.Columns()[0].Repeated() {
		return mismatch()
	}
	repeated := stored.Columns()[0]
	steps[len(steps)-1].rep = repeated.MaxRepetitionLevel()
	parts := repeated.Columns()
	if c.Kind == schema.List && (len(parts) != 1 || repeated.Name() == "array") {
		parts = []*pq.Column{repeated} // the older form of a list, with two levels
	}
	for i, part := range parts[:min(len(parts), len(c.Children))] {
		if err := m.match(c.Children[i], part, steps); err != nil {
			return err
		}
	}
	return nil
}
