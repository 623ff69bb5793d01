package lake

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"

	"landfall/internal/batch"
	"landfall/internal/dest/lake/keyindex"
	"landfall/internal/dest/parts"
	"landfall/internal/fault"
	"landfall/internal/keyed"
)

// rowsPerPage and bytesPerPage bound the rows that are built before they are encoded.
const rowsPerPage, bytesPerPage = 8192, 2 << 20

// newRow is a row that a commit must build.
type newRow struct {
	steps []keyed.Event
	rank  keyed.Rank
	base  uint64 // its place in the file that it is listed under
}

// apply folds one flush into the table.
func (m *merge) apply(ctx context.Context, s *staged) error {
	known := len(m.files)
	m.addFiles(s.files, false)
	batches, err := m.events(ctx, s, known)
	if err != nil {
		return err
	}
	keys, truncates := keyed.ByKey(batches...)
	for _, e := range truncates {
		m.folder.Truncates.Add(e.Rank)
		m.truncated = true
	}
	found, err := m.find(ctx, m.files[:known], keys)
	if err != nil {
		return err
	}
	deletes, todo := batch.New(deletesSchema), map[*keyedFile][]newRow{}
	for i, events := range keys {
		old := found.rows[i]
		out := m.folder.Fold(keyed.Past{HasRow: old.file != nil, Row: old.rank, Remembered: found.remembered[i]}, events)
		m.carryOut(out, events[0], old, todo)
		for _, rank := range out.Remember {
			addDelete(deletes, events[0].Key, rank)
		}
	}
	built, err := m.writeRows(ctx, m.build(ctx, todo), m.layout)
	if err != nil {
		return err
	}
	m.addFiles(built, false)
	return m.keys.remember(ctx, m.store, deletes)
}

// events returns a flush's changes. Those of its data files, which are m.files from first
// on, have no Rows, and that file's index for their Source.
func (m *merge) events(ctx context.Context, s *staged, first int) ([][]keyed.Event, error) {
	batches := make([][]keyed.Event, len(s.files)+1)
	err := inParallel(ctx, len(batches), func(ctx context.Context, i int) (err error) {
		if i < len(s.files) {
			batches[i], err = m.upserts(ctx, first+i)
		} else if s.pending != nil {
			batches[i], err = readPending(ctx, m.store, *s.pending, m.layout.Schema)
		}
		return err
	})
	return batches, err
}

func (m *merge) upserts(ctx context.Context, source int) ([]keyed.Event, error) {
	const arenaSize = 64 << 10
	f := m.files[source]
	events := make([]keyed.Event, 0, f.Rows)
	var arena []byte
	_, err := m.index.Scan(m.keysOf(ctx, f.File), func(e keyindex.Entry) {
		if size := len(e.Key) + len(e.Rank); cap(arena) < size {
			arena = make([]byte, 0, max(size, min(arenaSize, size*(cap(events)-len(events)))))
		}
		both := append(append(arena, e.Key...), e.Rank...)
		events = append(events[:e.Row], keyed.Event{Key: both[:len(e.Key)], Rank: both[len(e.Key):], Row: int32(e.Row), Source: int32(source)})
		arena = both[len(both):]
	})
	return events, cmp.Or(err, f.loadDead(ctx, m.store))
}

// carryOut masks the rows that an outcome leaves out, and adds the one to be built to todo,
// under the file of its base.
func (m *merge) carryOut(out *keyed.Outcome, first keyed.Event, old place, todo map[*keyedFile][]newRow) {
	if out.Removes && old.file != nil {
		old.file.mask(old.row)
	}
	for _, e := range out.Baseless {
		m.baseless = append(m.baseless, e.Partial.Letter)
	}
	switch written := first.Rows == nil; { // and so is its key's only event
	case written && len(out.Steps) == 0:
		m.files[first.Source].mask(uint64(first.Row))
	case !written && len(out.Steps) > 0:
		if out.Steps[0].Op == keyed.Upsert {
			old = place{}
		}
		todo[old.file] = append(todo[old.file], newRow{slices.Clone(out.Steps), out.Rank, old.row})
	}
}

// build yields the rows of todo. It reads the files of their bases one at a time.
func (m *merge) build(ctx context.Context, todo map[*keyedFile][]newRow) iter.Seq2[*batch.Batch, error] {
	return func(yield func(*batch.Batch, error) bool) {
		b := keyed.NewBuilder(m.layout.Schema)
		for file := range maps.Keys(todo) {
			wanted := todo[file]
			for base, err := range m.bases(ctx, file, wanted) {
				if err != nil {
					yield(nil, err)
					return
				}
				b.Add(base.rows, base.row, wanted[0].steps, wanted[0].rank)
				if wanted = wanted[1:]; !isPage(b.Rows) {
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

func isPage(rows *batch.Batch) bool {
	return rows.Rows() >= rowsPerPage || rows.Rows()%8 == 0 && textSize(&rows.Column) >= bytesPerPage
}

func textSize(c *batch.Column) int {
	size := len(c.Bytes)
	for _, child := range c.Children {
		size += textSize(child)
	}
	return size
}

type baseRow struct {
	rows *batch.Batch
	row  int32
}

// bases sorts wanted, and yields the base of each in file. With no file, they have none.
func (m *merge) bases(ctx context.Context, file *keyedFile, wanted []newRow) iter.Seq2[baseRow, error] {
	slices.SortStableFunc(wanted, func(a, b newRow) int { return cmp.Compare(a.base, b.base) })
	return func(yield func(baseRow, error) bool) {
		if file == nil {
			for i := 0; i < len(wanted) && yield(baseRow{}, nil); i++ {
			}
			return
		}
		var seen uint64
		for rows, err := range m.read(ctx, []File{file.whole()}) {
			if err == nil {
				rows, err = parts.Convert(rows, m.layout.Schema)
			}
			if err != nil {
				yield(baseRow{}, err)
				return
			}
			for wanted[0].base < seen+uint64(rows.Slots) {
				more := yield(baseRow{rows, int32(wanted[0].base - seen)}, nil)
				if wanted = wanted[1:]; !more || len(wanted) == 0 {
					return
				}
			}
			seen += uint64(rows.Slots)
		}
		yield(baseRow{}, fault.Final("%s has fewer rows than when it was indexed", file.Path))
	}
}
