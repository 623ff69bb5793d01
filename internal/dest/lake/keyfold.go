package lake

import (
	"cmp"
	"context"
	"io"
	"iter"
	"slices"

	"landfall/internal/batch"
	"landfall/internal/dest/lake/keyindex"
	"landfall/internal/dest/parts"
	"landfall/internal/keyed"
	"landfall/internal/parquet"
	"landfall/internal/schema"
)

// newRow is a row that a commit must build.
type newRow struct {
	steps []keyed.Event
	rank  keyed.Rank
	base  uint64 // its place in the file that it is listed under
}

// apply folds one flush into the table.
func (k *keyedCommit) apply(ctx context.Context, s *staged) error {
	known := len(k.files)
	k.addFiles(s.files, false)
	batches, err := k.events(ctx, s, known)
	if err != nil {
		return err
	}
	keys, truncates := keyed.ByKey(batches...)
	for _, e := range truncates {
		k.folder.Truncates.Add(e.Rank)
		k.truncated = true
	}
	found, err := k.find(ctx, k.files[:known], keys)
	if err != nil {
		return err
	}
	deletes, todo := batch.New(deletesSchema), map[*keyedFile][]newRow{}
	for i, events := range keys {
		old := found.rows[i]
		out := k.folder.Fold(keyed.Past{HasRow: old.file != nil, Row: old.rank, Remembered: found.remembered[i]}, events)
		k.carryOut(out, events[0], old, todo)
		for _, rank := range out.Remember {
			addDelete(deletes, events[0].Key, rank)
		}
	}
	built, err := k.writeRows(ctx, k.build(ctx, todo), k.layout)
	if err != nil {
		return err
	}
	k.addFiles(built, false)
	return k.keys.remember(ctx, k.store, deletes)
}

// events returns a flush's changes. Those of its data files, which are k.files from first
// on, have no Rows, and that file's index for their Source.
func (k *keyedCommit) events(ctx context.Context, s *staged, first int) ([][]keyed.Event, error) {
	batches := make([][]keyed.Event, len(s.files)+1)
	err := inParallel(ctx, len(batches), func(ctx context.Context, i int) (err error) {
		if i < len(s.files) {
			batches[i], err = k.upserts(ctx, first+i)
		} else if s.pending != nil {
			batches[i], err = readPending(ctx, k.store, *s.pending, k.layout.Schema)
		}
		return err
	})
	return batches, err
}

func (k *keyedCommit) upserts(ctx context.Context, source int) ([]keyed.Event, error) {
	const arenaSize = 64 << 10
	f := k.files[source]
	events := make([]keyed.Event, 0, f.Rows)
	var arena []byte
	_, err := k.index.Scan(k.keysOf(ctx, f.File), func(e keyindex.Entry) {
		if size := len(e.Key) + len(e.Rank); cap(arena) < size {
			arena = make([]byte, 0, max(size, min(arenaSize, size*(cap(events)-len(events)))))
		}
		both := append(append(arena, e.Key...), e.Rank...)
		events = append(events[:e.Row], keyed.Event{Key: both[:len(e.Key)], Rank: both[len(e.Key):], Row: int32(e.Row), Source: int32(source)})
		arena = both[len(both):]
	})
	return events, cmp.Or(err, f.loadDead(ctx, k.store))
}

// carryOut masks the rows that an outcome leaves out, and adds the one to be built to todo,
// under the file of its base.
func (k *keyedCommit) carryOut(out *keyed.Outcome, first keyed.Event, old place, todo map[*keyedFile][]newRow) {
	if out.Removes && old.file != nil {
		old.file.mask(old.row)
	}
	for _, e := range out.Baseless {
		k.baseless = append(k.baseless, e.Partial.Letter)
	}
	switch written := first.Rows == nil; { // and so is its key's only event
	case written && len(out.Steps) == 0:
		k.files[first.Source].mask(uint64(first.Row))
	case !written && len(out.Steps) > 0:
		if out.Steps[0].Op == keyed.Upsert {
			old = place{}
		}
		todo[old.file] = append(todo[old.file], newRow{slices.Clone(out.Steps), out.Rank, old.row})
	}
}

// build yields the rows of todo. It reads the files of their bases one at a time.
func (k *keyedCommit) build(ctx context.Context, todo map[*keyedFile][]newRow) iter.Seq2[*batch.Batch, error] {
	return func(yield func(*batch.Batch, error) bool) {
		b := keyed.NewBuilder(k.layout.Schema)
		for file, wanted := range todo {
			for base, err := range k.bases(ctx, file, wanted) {
				if err != nil {
					yield(nil, err)
					return
				}
				b.Add(base.rows, base.row, wanted[0].steps, wanted[0].rank)
				if wanted = wanted[1:]; b.Rows.Rows()%8 > 0 || held(&b.Rows.Column) < pageSize {
					continue
				}
				if !yield(b.Rows, nil) {
					return
				}
				b.Rows.Truncate(0)
			}
		}
		yield(b.Rows, nil)
	}
}

type baseRow struct {
	rows *batch.Batch
	row  int32
}

// bases sorts wanted, and yields the base of each in file. With no file, they have none.
func (k *keyedCommit) bases(ctx context.Context, file *keyedFile, wanted []newRow) iter.Seq2[baseRow, error] {
	slices.SortStableFunc(wanted, func(a, b newRow) int { return cmp.Compare(a.base, b.base) })
	return func(yield func(baseRow, error) bool) {
		if file == nil {
			for range wanted {
				if !yield(baseRow{}, nil) {
					break
				}
			}
			return
		}
		places := make([]int64, len(wanted))
		for i, row := range wanted {
			places[i] = int64(row.base)
		}
		pick := func(r io.ReaderAt, size int64, s *schema.Schema) iter.Seq2[*batch.Batch, error] {
			return parquet.Pick(r, size, s, places)
		}
		for rows, err := range readWith(ctx, k.store, file.File, pick) {
			if err == nil {
				err = parts.FillPartition(rows, file.Partition)
			}
			if err == nil {
				rows, err = parts.Convert(rows, k.layout.Schema)
			}
			if err != nil {
				yield(baseRow{}, err)
				return
			}
			for row := range rows.Slots {
				if !yield(baseRow{rows, row}, nil) {
					return
				}
			}
		}
	}
}
