package lake

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"landfall/internal/batch"
	"landfall/internal/dest"
	"landfall/internal/dest/parts"
	"landfall/internal/keyed"
	"landfall/internal/record"
	"landfall/internal/schema"
)

// eventCost is the memory of a change beside its row, at the peak of its commit.
const eventCost = 3 * keyed.EventSize

// changeBuffer is a buffer that holds keyed rows back until it is staged. Then a key that
// one upsert settles gets that row in a data file, which the commit masks if the table has a
// later one. Every other key's changes are left pending, for the commit to fold.
type changeBuffer struct {
	*buffer
	held atomic.Int64

	mu      sync.Mutex
	chunks  [][]keyed.Event // each of one batch
	pending *pending
	failure error // of sorting, which cannot be done again
}

// Add implements [dest.Buffer].
func (b *changeBuffer) Add(rows *batch.Batch) error {
	if rows.Schema.Keyed() {
		return b.AddChanges(rows, nil)
	}
	return b.buffer.Add(rows)
}

// AddChanges implements [dest.ChangeBuffer].
func (b *changeBuffer) AddChanges(rows *batch.Batch, changes []keyed.Change) error {
	own := rows.Clone()
	events, err := keyed.Events(own, changes)
	if err != nil || len(events) == 0 {
		return err
	}
	size := own.Size()
	for _, e := range events {
		if size += eventCost + 2*int64(len(e.Key)); e.Partial != nil {
			size += 3 * int64(e.Partial.Letter.Record.Size()+256) // it is also written out as text
		}
	}
	b.held.Add(size)
	b.mu.Lock()
	defer b.mu.Unlock()
	for i := range events {
		events[i].Source = int32(len(b.chunks))
	}
	b.chunks = append(b.chunks, events)
	return nil
}

// Size implements [dest.Buffer].
func (b *changeBuffer) Size() int64 { return b.buffer.Size() + b.held.Load() }

// Stage implements [dest.Buffer].
func (b *changeBuffer) Stage(ctx context.Context, base, next *schema.Schema, dead []record.DeadLetter) (dest.Staged, error) {
	if len(b.chunks) > 0 {
		b.failure = b.sort(next)
	}
	if b.failure != nil {
		return nil, b.failure
	}
	s, err := b.buffer.Stage(ctx, base, next, dead)
	if err != nil || b.pending == nil {
		return s, err
	}
	if s.(*staged).pending, err = b.pending.write(ctx, b.table.store); err != nil {
		return nil, fmt.Errorf("write changes: %w", err)
	}
	return s, nil
}

// sort encodes each row that matters, as data or as pending, and lets go of the batches.
func (b *changeBuffer) sort(next *schema.Schema) error {
	keys, waiting := keyed.ByKey(b.chunks...)
	settled := make([][]int32, len(b.chunks))
	for _, events := range keys {
		if sole := keyed.Sole(events); sole != nil {
			settled[sole.Source] = append(settled[sole.Source], sole.Row)
		} else {
			waiting = append(waiting, events...)
		}
	}
	open := make([][]keyed.Event, len(b.chunks))
	for _, e := range waiting {
		open[e.Source] = append(open[e.Source], e)
	}
	if len(waiting) > 0 {
		b.pending = newPending(next)
	}
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, chunk := range b.chunks {
		rows, events := chunk[0].Rows, open[i]
		b.chunks[i], open[i] = nil, nil
		group.Go(func() error { return b.encode(rows, settled[i], events, next) })
	}
	b.chunks = nil
	defer b.held.Store(0)
	return group.Wait()
}

func (b *changeBuffer) encode(rows *batch.Batch, settled []int32, open []keyed.Event, next *schema.Schema) error {
	rows, err := parts.Convert(rows, next)
	if err == nil && len(open) > 0 {
		err = b.pending.add(rows, open)
	}
	if err != nil {
		return err
	}
	if len(settled) < rows.Rows() {
		slices.Sort(settled)
		picked := batch.New(next)
		picked.Append(rows, settled)
		rows = picked
	}
	return b.buffer.Add(rows)
}

// Close implements [dest.Buffer].
func (b *changeBuffer) Close() {
	b.buffer.Close()
	b.chunks, b.pending = nil, nil
	b.held.Store(0)
}
