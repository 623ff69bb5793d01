package lake

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"landfall/internal/batch"
	"landfall/internal/fault"
	"landfall/internal/parquet"
	"landfall/internal/schema"
)

const (
	// pageSize is the memory at which a partition's raw rows are encoded.
	pageSize = 1 << 20
	// rowsPerColumn is how many rows a partition must have, per column, before a batch
	// of its own costs little beside the rows in it.
	rowsPerColumn = 8
	// partCost is about the memory of an empty part, or of a piece without its rows.
	partCost, pieceCost = 400, 64
)

// buffer gathers one flush. The rows of a partition value move through three forms as they
// grow in number: pieces of batches that all values share, a batch of their own, and Parquet.
// So memory follows the rows, however many values there are.
type buffer struct {
	table *Table
	raw   atomic.Int64 // bytes outside the writers

	mu      sync.Mutex
	parts   map[string]*part
	order   []*part
	shared  []*sharedBatch
	writers map[*parquet.Writer]bool

	stagedAt time.Time
}

// part is the rows of one partition value, or all that have none.
type part struct {
	values []*string

	mu      sync.Mutex
	rows    int
	pieces  []piece
	own     []*batch.Batch // one per schema
	writers []writer       // likewise
	files   []File         // what has been written, and freed
}

type sharedBatch struct{ *batch.Batch }

// piece is a range of rows.
type piece struct {
	of       *sharedBatch
	from, to int32
}

type writer struct {
	*parquet.Writer
	schema *schema.Schema
}

func newBuffer(t *Table) *buffer {
	return &buffer{table: t, parts: map[string]*part{}, writers: map[*parquet.Writer]bool{}}
}

// Add implements [dest.Buffer].
func (b *buffer) Add(rows *batch.Batch) error {
	if rows.Rows() == 0 {
		return nil
	}
	if len(rows.Schema.PartitionBy) > 0 {
		return b.split(rows)
	}
	b.encode(b.part("", func() []*string { return nil }), rows)
	return nil
}

func (b *buffer) split(rows *batch.Batch) error {
	s, err := newSplitter(rows)
	if err != nil {
		return err
	}
	shared, sharedRows := &sharedBatch{}, []int32(nil)
	groups, enough := s.groups(), rowsPerColumn*countColumns(&rows.Column)
	for _, g := range groups {
		p := b.part(g.key, func() []*string { return s.values(g.rows[0]) })
		if b.table.Limits().NoEmptyPartition && slices.ContainsFunc(p.values, func(v *string) bool { return v != nil && *v == "" }) {
			return fault.Final("a partition value is empty text, which %s cannot tell from null", b.table.store)
		}
		if len(groups) == 1 && len(g.rows) >= enough && rows.Size() >= pageSize/2 {
			b.encode(p, rows)
			return nil
		}
		p.mu.Lock()
		var full *batch.Batch
		if p.rows += len(g.rows); p.rows >= enough {
			full = b.gather(p, rows, g.rows)
		} else {
			p.pieces = append(p.pieces, piece{shared, int32(len(sharedRows)), int32(len(sharedRows) + len(g.rows))})
			sharedRows = append(sharedRows, g.rows...)
			b.raw.Add(pieceCost)
		}
		p.mu.Unlock()
		if full != nil {
			b.encode(p, full)
		}
	}
	if len(sharedRows) > 0 {
		shared.Batch = batch.New(rows.Schema)
		shared.Append(rows, sharedRows)
		b.raw.Add(shared.Size())
		b.mu.Lock()
		defer b.mu.Unlock()
		b.shared = append(b.shared, shared)
	}
	return nil
}

func countColumns(c *batch.Column) int {
	n := 1
	for _, child := range c.Children {
		n += countColumns(child)
	}
	return n
}

func (b *buffer) part(key string, values func() []*string) *part {
	b.mu.Lock()
	defer b.mu.Unlock()
	p := b.parts[key]
	if p == nil {
		p = &part{values: values()}
		b.parts[key], b.order = p, append(b.order, p)
		b.raw.Add(partCost + 2*int64(len(key)))
	}
	return p
}

// gather copies rows to the part's own batch, and gives that up once it makes a page.
func (b *buffer) gather(p *part, from *batch.Batch, rows []int32) (full *batch.Batch) {
	i := slices.IndexFunc(p.own, func(own *batch.Batch) bool { return own.Schema == from.Schema })
	if i < 0 {
		i, p.own = len(p.own), append(p.own, batch.New(from.Schema))
	} else {
		b.raw.Add(-p.own[i].Size())
	}
	own := p.own[i]
	own.Append(from, rows)
	if size := own.Size(); size < pageSize {
		b.raw.Add(size)
		return nil
	}
	p.own = slices.Delete(p.own, i, i+1)
	return own
}

// encode adds rows to the part's file for their schema. It holds no lock while it does.
func (b *buffer) encode(p *part, rows *batch.Batch) {
	p.mu.Lock()
	i := slices.IndexFunc(p.writers, func(w writer) bool { return w.schema == rows.Schema })
	if i < 0 {
		i, p.writers = len(p.writers), append(p.writers, b.newWriter(rows.Schema))
	}
	w := p.writers[i]
	p.mu.Unlock()
	w.Add(rows)
}

func (b *buffer) newWriter(s *schema.Schema) writer {
	var omit []string
	for _, level := range s.PartitionBy {
		if !level.Derived() {
			omit = append(omit, level.Name)
		}
	}
	w := parquet.NewWriter(s, omit...)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.writers[w] = true
	return writer{w, s}
}

func (b *buffer) closeWriter(w writer) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.writers, w.Writer)
	w.Close()
}

// Size implements [dest.Buffer].
func (b *buffer) Size() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	size := b.raw.Load()
	for w := range b.writers {
		size += w.Size()
	}
	return size
}

// Close implements [dest.Buffer].
func (b *buffer) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for w := range b.writers {
		w.Close()
	}
	b.parts, b.order, b.shared, b.writers = nil, nil, nil, nil
	b.raw.Store(0)
}
