// Package parts sorts the rows of one flush by partition value, and makes files of them
// in memory. It knows no file format and no store.
package parts

import (
	"slices"
	"sync"
	"sync/atomic"

	"landfall/internal/batch"
	"landfall/internal/fault"
	"landfall/internal/schema"
)

const (
	// pageSize is the memory at which a partition's raw rows are encoded.
	pageSize = 1 << 20
	// rowsPerColumn is how many rows a partition must have, per column, before a batch
	// of its own costs little beside the rows in it.
	rowsPerColumn = 8
	// A partition with less than this share of a batch would not fill a page in one flush.
	leastShare = 1.0 / 64
	// partCost is about the memory of an empty part, or of a piece without its rows.
	partCost, pieceCost = 400, 40
)

// Encoder builds one file in memory, from rows of one schema.
type Encoder interface {
	// Add keeps no reference to rows. Calls may run at once, and beside Size.
	Add(rows *batch.Batch)
	// AddLast is Add for rows that no more will follow.
	AddLast(rows *batch.Batch)
	// Size returns the bytes of memory held.
	Size() int64
	Close()
}

// Buffer gathers one flush. The rows of a partition value move through three forms as they
// grow in number: pieces of batches that all values share, a batch of their own, and an E.
// So memory follows the rows, however many values there are. F is its owner's note of a written file.
type Buffer[E Encoder, F any] struct {
	limits     schema.Limits
	newEncoder func(*schema.Schema) E
	raw        atomic.Int64 // bytes outside the writers

	mu      sync.Mutex
	parts   map[string]*part[E, F]
	order   []*part[E, F]
	shared  []*sharedBatch
	writers map[*Part[E]]bool
}

// part is the rows of one partition value, or all that have none.
type part[E Encoder, F any] struct {
	values []*string
	place  int          // in the buffer's order
	rows   atomic.Int64 // that came in fair shares of their batches

	mu      sync.Mutex
	pieces  []piece
	own     []*batch.Batch // one per schema
	writers []*Part[E]     // likewise
	files   []F            // what has been written, and freed
}

type sharedBatch struct{ *batch.Batch }

// piece is a range of rows.
type piece struct {
	of       *sharedBatch
	from, to int32
	length   int // about the bytes of its values
}

// Part is one file in the making.
type Part[E Encoder] struct {
	Encoder E
	Schema  *schema.Schema
	// Values holds a value per partition level, as batch.Column.AppendText writes it; nil is null.
	Values []*string
}

// New returns an empty buffer.
func New[E Encoder, F any](limits schema.Limits, newEncoder func(*schema.Schema) E) *Buffer[E, F] {
	return &Buffer[E, F]{limits: limits, newEncoder: newEncoder, parts: map[string]*part[E, F]{}, writers: map[*Part[E]]bool{}}
}

// Add does no I/O and keeps no reference to rows. Many goroutines may call it at once.
func (b *Buffer[E, F]) Add(rows *batch.Batch) error {
	if rows.Rows() == 0 {
		return nil
	}
	if len(rows.Schema.PartitionBy) > 0 {
		return b.split(rows)
	}
	b.encode(b.part("", func() []*string { return nil }), rows)
	return nil
}

func (b *Buffer[E, F]) split(rows *batch.Batch) error {
	s, err := newSplitter(rows)
	if err != nil {
		return err
	}
	var few []portion[E, F]
	groups, enough := s.groups(min(b.Partitions(), rows.Rows())), rowsPerColumn*rows.Schema.Type().Columns()
	for _, g := range groups {
		p := b.part(g.key, func() []*string { return s.values(g.rows[0]) })
		if b.limits.NoEmptyPartition && slices.ContainsFunc(p.values, func(v *string) bool { return v != nil && *v == "" }) {
			return fault.Final("a partition value is empty text, which the destination cannot tell from null")
		}
		switch {
		case len(groups) == 1 && len(g.rows) >= enough && rows.Size() >= pageSize/2:
			b.encode(p, rows)
		case float64(len(g.rows)) < leastShare*float64(rows.Rows()) || p.rows.Add(int64(len(g.rows))) < int64(enough):
			few = append(few, portion[E, F]{p, g.rows})
		default:
			if full := b.gather(p, rows, g.rows); full != nil {
				b.encode(p, full)
			}
		}
	}
	if len(few) > 0 {
		b.share(rows, few)
	}
	return nil
}

// portion is a part's rows in one batch.
type portion[E Encoder, F any] struct {
	*part[E, F]
	rows []int32
}

// share copies portions to one batch. They lie in the order in which parts are written, so
// that each part finds its pieces beside those just read.
func (b *Buffer[E, F]) share(from *batch.Batch, portions []portion[E, F]) {
	slices.SortFunc(portions, func(x, y portion[E, F]) int { return x.place - y.place })
	rows := make([]int32, 0, from.Rows())
	for _, p := range portions {
		rows = append(rows, p.rows...)
	}
	picked, size := from.Pick(rows)
	shared, end := &sharedBatch{picked}, int32(0)
	for _, p := range portions {
		start := end
		end += int32(len(p.rows))
		next := piece{shared, start, end, picked.Range(start, end).Length()}
		p.mu.Lock()
		p.pieces = append(p.pieces, next)
		p.mu.Unlock()
	}
	b.raw.Add(size + pieceCost*int64(len(portions)))
	b.mu.Lock()
	defer b.mu.Unlock()
	b.shared = append(b.shared, shared)
}

func (b *Buffer[E, F]) part(key string, values func() []*string) *part[E, F] {
	b.mu.Lock()
	defer b.mu.Unlock()
	p := b.parts[key]
	if p == nil {
		p = &part[E, F]{values: values(), place: len(b.order)}
		b.parts[key], b.order = p, append(b.order, p)
		b.raw.Add(partCost + 2*int64(len(key)))
	}
	return p
}

// gather copies rows to the part's own batch, and gives that up once it makes a page.
func (b *Buffer[E, F]) gather(p *part[E, F], from *batch.Batch, rows []int32) (full *batch.Batch) {
	p.mu.Lock()
	defer p.mu.Unlock()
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
func (b *Buffer[E, F]) encode(p *part[E, F], rows *batch.Batch) { b.encoder(p, rows.Schema).Add(rows) }

func (b *Buffer[E, F]) encoder(p *part[E, F], s *schema.Schema) E {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.writers, func(w *Part[E]) bool { return w.Schema == s })
	if i < 0 {
		i, p.writers = len(p.writers), append(p.writers, b.newWriter(s, p.values))
	}
	return p.writers[i].Encoder
}

func (b *Buffer[E, F]) newWriter(s *schema.Schema, values []*string) *Part[E] {
	w := &Part[E]{b.newEncoder(s), s, values}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.writers[w] = true
	return w
}

func (b *Buffer[E, F]) closeWriter(w *Part[E]) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.writers, w)
	w.Encoder.Close()
}

// Size returns the bytes of memory held. It may run beside Add.
func (b *Buffer[E, F]) Size() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	size := b.raw.Load()
	for w := range b.writers {
		size += w.Encoder.Size()
	}
	return size
}

// Partitions returns how many partition values it has met. It may run beside Add.
func (b *Buffer[E, F]) Partitions() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.order)
}

// Close frees the memory.
func (b *Buffer[E, F]) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for w := range b.writers {
		w.Encoder.Close()
	}
	b.parts, b.order, b.shared, b.writers = nil, nil, nil, nil
	b.raw.Store(0)
}
