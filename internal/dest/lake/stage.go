package lake

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"landfall/internal/batch"
	"landfall/internal/dest"
	"landfall/internal/fault"
	"landfall/internal/record"
	"landfall/internal/schema"
)

// parallelFiles is how many files a buffer writes at once.
const parallelFiles = 8

// Stage implements [dest.Buffer]. After a failure it goes on from the files that it finished.
func (b *buffer) Stage(ctx context.Context, _, next *schema.Schema, letters []record.DeadLetter) (dest.Staged, error) {
	layout, tableID, err := b.table.layout(ctx, next)
	if err != nil {
		return nil, err
	}
	if b.stagedAt.IsZero() {
		b.stagedAt = now()
	}
	s := &staged{tableID: tableID, at: b.stagedAt}
	if s.files, err = b.write(ctx, next, layout); err != nil {
		return nil, fmt.Errorf("write rows: %w", err)
	}
	if len(letters) > 0 {
		name, err := writeLetters(ctx, b.table.store, letters)
		if err != nil {
			return nil, fmt.Errorf("write dead letters: %w", err)
		}
		s.letters = []string{name}
	}
	return s, nil
}

// write writes every part. Rows that are still raw take the schema next, so that they
// make one file per part whatever schemas they came in.
func (b *buffer) write(ctx context.Context, next *schema.Schema, layout Layout) (files []File, err error) {
	for _, shared := range b.shared {
		rows, err := convert(shared.Batch, next)
		if err != nil {
			return nil, err
		}
		shared.Batch = rows
	}
	layouts := &layouts{table: layout, known: map[*schema.Schema]*schema.Schema{}}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(parallelFiles)
	for _, p := range b.order {
		group.Go(func() error {
			if err := groupCtx.Err(); err != nil {
				return err
			}
			if err := b.encodeRest(p, next); err != nil {
				return err
			}
			return b.writePart(groupCtx, p, layouts)
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for _, p := range b.order {
		files = append(files, p.files...)
	}
	return files, nil
}

func convert(rows *batch.Batch, to *schema.Schema) (*batch.Batch, error) {
	if rows.Schema == to {
		return rows, nil
	}
	rows, err := batch.Convert(rows, to)
	if err != nil {
		return nil, fault.Final("%w", err)
	}
	return rows, nil
}

// encodeRest encodes a part's raw rows as one page.
func (b *buffer) encodeRest(p *part, next *schema.Schema) error {
	if len(p.pieces)+len(p.own) == 0 {
		return nil
	}
	rest := batch.New(next)
	for _, piece := range p.pieces {
		rest.Append(piece.of.Batch, rowRange(piece.from, piece.to))
	}
	var freed int64
	for _, own := range p.own {
		rows, err := convert(own, next)
		if err != nil {
			return err
		}
		rest.Append(rows, rowRange(0, rows.Slots))
		freed += own.Size()
	}
	if i := slices.IndexFunc(p.writers, func(w writer) bool { return w.schema.Equal(next) }); i >= 0 {
		rest.Schema = p.writers[i].schema
	}
	b.encode(p, rest)
	p.pieces, p.own = nil, nil
	b.raw.Add(-freed)
	return nil
}

func rowRange(from, to int32) []int32 {
	rows := make([]int32, to-from)
	for i := range rows {
		rows[i] = from + int32(i)
	}
	return rows
}

func (b *buffer) writePart(ctx context.Context, p *part, layouts *layouts) error {
	for ; len(p.writers) > 0; p.writers = p.writers[1:] {
		w := p.writers[0]
		file, err := w.Finish(layouts.table.Schema)
		if err != nil {
			return fault.Final("%w", err)
		}
		name := folder(w.schema.PartitionBy, p.values) + "part-" + uuid.NewString() + ".parquet"
		if err := b.table.store.Put(ctx, name, file.Reader()); err != nil {
			return err
		}
		p.files = append(p.files, File{Path: name, Size: file.Size, Partition: p.values,
			Schema: layouts.of(w.schema), Entry: layouts.table.Summarize(file)})
		b.closeWriter(w)
	}
	p.writers = nil
	return nil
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
