package parts

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"landfall/internal/batch"
	"landfall/internal/fault"
	"landfall/internal/schema"
)

const (
	// parallelFiles is how many files a buffer writes at once. Each mostly waits, for a sync or a reply.
	parallelFiles = 32
	// parallelColumns bounds that for wide tables, as each column of a file holds memory until it is written.
	parallelColumns = 100 * parallelFiles
	// lastPageSize is pageSize for a part's last rows, where one page for them all saves the most.
	lastPageSize = 2 * pageSize
)

// Write hands each file to write, several at once, and frees those that are written.
// After a failure it goes on from there. Rows that are still raw take the schema next, so that they
// make one file per part whatever schemas they came in.
func (b *Buffer[E, F]) Write(ctx context.Context, next *schema.Schema, write func(context.Context, *Part[E]) (F, error)) (files []F, err error) {
	for _, shared := range b.shared {
		rows, err := Convert(shared.Batch, next)
		if err != nil {
			return nil, err
		}
		shared.Batch = rows
	}
	spares := sync.Pool{New: func() any { return batch.New(next) }}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(min(max(parallelColumns/max(next.Type().Columns(), 1), 4), parallelFiles))
	for _, p := range b.order {
		group.Go(func() error {
			if err := groupCtx.Err(); err != nil {
				return err
			}
			if err := b.encodeRest(p, next, &spares); err != nil {
				return err
			}
			return b.writePart(groupCtx, p, write)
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

// Convert returns rows under a later schema of their table.
func Convert(rows *batch.Batch, to *schema.Schema) (*batch.Batch, error) {
	if rows.Schema == to {
		return rows, nil
	}
	rows, err := batch.Convert(rows, to)
	if err != nil {
		return nil, fault.Final("%w", err)
	}
	return rows, nil
}

// encodeRest encodes a part's raw rows, which it gathers in one of the empty batches in spares.
// They mostly make one page, but few of a flush's rows may hold nearly all of its bytes.
func (b *Buffer[E, F]) encodeRest(p *part[E, F], next *schema.Schema, spares *sync.Pool) error {
	pieces, freed := p.pieces, int64(0)
	for _, own := range p.own {
		rows, err := Convert(own, next)
		if err != nil {
			return err
		}
		pieces = append(pieces, piece{&sharedBatch{rows}, 0, rows.Slots, rows.Length()})
		freed += own.Size()
	}
	if len(pieces) == 0 {
		return nil
	}
	if i := slices.IndexFunc(p.writers, func(w *Part[E]) bool { return w.Schema.Equal(next) }); i >= 0 {
		next = p.writers[i].Schema
	}
	encoder, rest := b.encoder(p, next), spares.Get().(*batch.Batch)
	ranges, length := make([]batch.Range, 0, len(pieces)), 0
	for _, piece := range pieces {
		if length >= lastPageSize {
			rest.AppendRanges(ranges...)
			encoder.Add(rest)
			rest.Truncate(0)
			ranges, length = ranges[:0], 0
		}
		ranges, length = append(ranges, piece.of.Range(piece.from, piece.to)), length+piece.length
	}
	rest.AppendRanges(ranges...)
	if encoder.AddLast(rest); rest.Size() < lastPageSize {
		rest.Truncate(0)
		spares.Put(rest)
	}
	p.pieces, p.own = nil, nil
	b.raw.Add(-freed)
	return nil
}

// RowRange lists the rows from one up to, but not including, another.
func RowRange(from, to int32) []int32 {
	rows := make([]int32, to-from)
	for i := range rows {
		rows[i] = from + int32(i)
	}
	return rows
}

func (b *Buffer[E, F]) writePart(ctx context.Context, p *part[E, F], write func(context.Context, *Part[E]) (F, error)) error {
	for ; len(p.writers) > 0; p.writers = p.writers[1:] {
		file, err := write(ctx, p.writers[0])
		if err != nil {
			return err
		}
		p.files = append(p.files, file)
		b.closeWriter(p.writers[0])
	}
	p.writers = nil
	return nil
}
