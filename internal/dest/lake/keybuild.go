package lake

import (
	"cmp"
	"context"
	"io"
	"iter"
	"slices"

	"landfall/internal/batch"
	"landfall/internal/dest/parts"
	"landfall/internal/keyed"
	"landfall/internal/parquet"
	"landfall/internal/schema"
)

// keyWork is what some keys' outcomes leave to be written.
type keyWork struct {
	remembered *batch.Batch
	// rebuilds are listed under the file of the row that they read, or under nil.
	rebuilds map[*keyedFile][]rebuild
}

func newKeyWork() *keyWork {
	return &keyWork{batch.New(deletesSchema), map[*keyedFile][]rebuild{}}
}

// rebuild is the part of a key's outcome that needs values.
type rebuild struct {
	base  uint64 // a row of the file that it is listed under
	index int    // of the key
	key   []byte

	steps, spares []keyed.Event
	rank          keyed.Rank
}

// carryOut masks the row that an outcome removes, and leaves the rest to w.
func (k *keyedCommit) carryOut(out *keyed.Outcome, key []byte, old place, w *keyWork) {
	if out.Removes && old.file != nil {
		old.file.mask(old.row)
	}
	for _, e := range out.Baseless {
		k.baseless = append(k.baseless, e.Partial.Letter)
	}
	for _, rank := range out.Remember {
		addDelete(w.remembered, key, rank)
	}
	if len(out.Steps)+len(out.Spares) == 0 {
		return
	}
	if !out.ReadsRow {
		old = place{}
	}
	next := rebuild{base: old.row, key: key, steps: slices.Clone(out.Steps), spares: slices.Clone(out.Spares), rank: out.Rank}
	w.rebuilds[old.file] = append(w.rebuilds[old.file], next)
}

// build yields the new rows of w, and adds its spares to what is remembered. It reads one old file at a time.
func (k *keyedCommit) build(ctx context.Context, w *keyWork) iter.Seq2[*batch.Batch, error] {
	return func(yield func(*batch.Batch, error) bool) {
		b := keyed.NewBuilder(k.layout.Schema)
		for file, wanted := range w.rebuilds {
			for base, err := range k.bases(ctx, file, wanted) {
				if err == nil {
					err = wanted[0].run(b, base, w.remembered)
				}
				if err != nil {
					yield(nil, err)
					return
				}
				if wanted = wanted[1:]; b.Rows.Rows()%8 > 0 || b.Rows.Length() < pageSize {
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

func (r *rebuild) run(b *keyed.Builder, base baseRow, remembered *batch.Batch) error {
	for _, e := range r.spares {
		spare, err := b.Spare(base.rows, base.row, e)
		if err != nil {
			return err
		}
		addDelete(remembered, r.key, spare)
	}
	return b.Add(base.rows, base.row, r.steps, r.rank)
}

type baseRow struct {
	rows *batch.Batch
	row  int32
}

// bases sorts wanted, and yields the base of each in file. With no file, they have none.
func (k *keyedCommit) bases(ctx context.Context, file *keyedFile, wanted []rebuild) iter.Seq2[baseRow, error] {
	slices.SortStableFunc(wanted, func(a, b rebuild) int { return cmp.Compare(a.base, b.base) })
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
