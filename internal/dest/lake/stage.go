package lake

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"landfall/internal/dest"
	"landfall/internal/dest/letters"
	"landfall/internal/dest/parts"
	"landfall/internal/fault"
	"landfall/internal/parquet"
	"landfall/internal/record"
	"landfall/internal/schema"
	"landfall/internal/store"
)

// buffer gathers one flush as Parquet files.
type buffer struct {
	*parts.Buffer[*parquet.Writer, File]
	table    *Table
	stagedAt time.Time
}

func newBuffer(t *Table) *buffer {
	return &buffer{Buffer: parts.New[*parquet.Writer, File](t.Limits(), t.newWriter), table: t}
}

func (t *Table) newWriter(s *schema.Schema) *parquet.Writer {
	return parquet.NewWriter(s, t.format.Omitted(s)...)
}

// laidOut is the layout that a schema was given.
type laidOut struct {
	schema *schema.Schema
	Layout
}

// Upload implements [dest.EarlyBuffer]. Asking the format would wait for the commit under way,
// so it acts only on the schema of the flush before, which that commit asserts or makes.
func (b *buffer) Upload(ctx context.Context, s *schema.Schema) {
	if last := b.table.lastLayout.Load(); last != nil && last.schema == s && !s.Keyed() {
		_, _ = b.write(ctx, s, last.Layout)
	}
}

// Stage implements [dest.Buffer]. After a failure it goes on from the files that it finished.
func (b *buffer) Stage(ctx context.Context, _, next *schema.Schema, dead []record.DeadLetter) (dest.Staged, error) {
	layout, tableID, err := b.table.layout(ctx, next)
	if err != nil {
		return nil, err
	}
	b.table.lastLayout.Store(&laidOut{next, layout})
	s := &staged{tableID: tableID}
	if s.files, err = b.write(ctx, next, layout); err != nil {
		return nil, fmt.Errorf("write rows: %w", err)
	}
	s.at = b.stagedAt
	if len(dead) > 0 {
		name, err := letters.Write(ctx, b.table.store, deadFolder, dead)
		if err != nil {
			return nil, fmt.Errorf("write dead letters: %w", err)
		}
		s.letters = []string{name}
	}
	return s, nil
}

func (b *buffer) write(ctx context.Context, next *schema.Schema, layout Layout) ([]File, error) {
	if b.stagedAt.IsZero() {
		b.stagedAt = now()
	}
	layouts := &layouts{table: layout, known: map[*schema.Schema]*schema.Schema{}}
	return b.Write(ctx, next, func(ctx context.Context, p *parts.Part[*parquet.Writer]) (File, error) {
		f, err := b.table.put(ctx, p, layout)
		f.Schema = layouts.of(p.Schema)
		return f, err
	})
}

// put stores a part under a new name.
func (t *Table) put(ctx context.Context, p *parts.Part[*parquet.Writer], layout Layout) (File, error) {
	file, err := p.Encoder.Finish(layout.Schema)
	if err != nil {
		return File{}, fault.Final("%w", err)
	}
	name, err := layout.Name(ctx, p.Folder())
	if err != nil {
		return File{}, err
	}
	f := File{Path: name, Size: file.Size, Rows: file.Rows, Partition: p.Values,
		Schema: layout.Schema, Entry: layout.Summarize(file)}
	t.written.Add(f.Size)
	return f, t.store.Put(ctx, f.Path, store.Uncommitted{Body: file.Reader()})
}

// layouts gives earlier schemas the ids and names that their fields have in a table's layout.
type layouts struct {
	table Layout
	mu    sync.Mutex
	known map[*schema.Schema]*schema.Schema
}

func (l *layouts) of(s *schema.Schema) *schema.Schema {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.known[s] == nil {
		l.known[s] = &schema.Schema{Fields: namedAs(s.Type(), l.table.Schema.Type()).Fields, PartitionBy: s.PartitionBy}
	}
	return l.known[s]
}

func namedAs(t, names schema.Type) schema.Type {
	fields := slices.Clone(t.Fields)
	for i := range fields {
		if j := names.Match(t, i); j >= 0 {
			f, name := &fields[i], names.Fields[j]
			f.ID, f.Physical, f.Type = name.ID, name.Physical, namedAs(f.Type, name.Type)
		}
	}
	t.Fields = fields
	return t
}
