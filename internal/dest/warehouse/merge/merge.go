// Package merge works out what one flush does to a keyed table in a database. It has no SQL,
// and no rules of its own: those are package keyed's.
//
// Its user sends the database the Keys, fills in the Past from the answer, calls Decide, and
// then removes the rows and adds the new ones. Keys go by their number, so that the
// database's spelling of a key does not matter.
package merge

import (
	"errors"
	"iter"
	"slices"

	"landfall/internal/batch"
	"landfall/internal/keyed"
	"landfall/internal/record"
	"landfall/internal/schema"
)

// The columns that stand beside a key's own.
const (
	// NumberColumn is the key's index in Past.
	NumberColumn = "_landfall_number"
	// KeyColumn is the key in the form under which ranks are remembered.
	KeyColumn = "_landfall_key"
	// BasedColumn says that the key's row may be needed, to build on.
	BasedColumn = "_landfall_based"
)

const (
	keysPerBatch = 1 << 14
	builtSize    = 1 << 20
)

// Merge is one flush's changes.
type Merge struct {
	// Past is what the table holds of each key.
	Past []keyed.Past
	// Truncated says that the flush has a truncate. Once its rows are in, those of the table
	// that the truncates remove must go.
	Truncated bool
	// Scale, if set, holds built rows to the table's limits. A patch that outgrows them becomes a dead letter.
	Scale keyed.Scale
	// Baseless, after Build, holds the patches that became dead letters.
	Baseless []record.DeadLetter
	// Unforeseen, after Decide, says that a key is Based which Keys did not mark so. It does from then on.
	Unforeseen bool

	*Flush
	folder   keyed.Folder
	outcomes []outcome
	memories []memory
}

type outcome struct {
	removes bool
	// A new row is one of a chunk as it stands, or else is built.
	whole  bool
	source int32
	row    int32
	built  *building
	// based says that the old row must be read, for built or for spares.
	based bool
	// waits says that it has not been read yet.
	waits bool
}

type building struct {
	steps []keyed.Event
	rank  keyed.Rank
}

type memory struct{ key, rank []byte }

// New starts the merge of a flush, and adds the flush's truncates to the table's.
func New(flush *Flush, truncates keyed.Truncates) *Merge {
	for _, e := range flush.truncations {
		truncates.Add(e.Rank)
	}
	return &Merge{Flush: flush, folder: keyed.Folder{Truncates: truncates}, Past: make([]keyed.Past, len(flush.keys)), Truncated: len(flush.truncations) > 0}
}

func field(name string, kind schema.Kind) schema.Field {
	return schema.NewField(name, schema.Type{Kind: kind})
}

// KeySchema returns the columns of the key of s, and then the three that stand beside them.
func KeySchema(s *schema.Schema) *schema.Schema {
	return &schema.Schema{Fields: append(s.Key(),
		field(NumberColumn, schema.Long), field(KeyColumn, schema.Binary), field(BasedColumn, schema.Bool))}
}

// BaseSchema returns the columns of s, and then the key's number.
func BaseSchema(s *schema.Schema) *schema.Schema {
	return &schema.Schema{Fields: append(slices.Clip(s.Fields), field(NumberColumn, schema.Long))}
}

// RankSchema returns the columns of what is remembered: a key, and a rank.
func RankSchema() *schema.Schema {
	return &schema.Schema{Fields: []schema.Field{field(KeyColumn, schema.Binary), field(schema.RankColumn, schema.Binary)}}
}

// All picks every key.
func All(int) bool { return true }

// Count returns the number of keys that pick picks.
func (m *Merge) Count(pick func(n int) bool) (count int64) {
	for n := range m.keys {
		if pick(n) {
			count++
		}
	}
	return count
}

// Keys yields the keys that pick picks, as rows of [KeySchema]. A batch is valid until the next.
func (m *Merge) Keys(pick func(n int) bool) iter.Seq2[*batch.Batch, error] {
	return func(yield func(*batch.Batch, error) bool) {
		out := batch.New(KeySchema(m.schema))
		own := len(out.Children) - 3
		var places []int
		for _, f := range m.schema.Key() {
			places = append(places, m.schema.Type().Index(f.Name))
		}
		for n, events := range m.keys {
			if !pick(n) {
				continue
			}
			out.AddRow()
			e := &events[len(events)-1] // the first may be from before the key had columns
			for i, place := range places {
				from := e.Rows.Children[place]
				if at, ok := from.Find(e.Row); ok {
					out.Children[i].AddFrom(from, at)
				}
			}
			out.Children[own].AddInt(int64(n))
			out.Children[own+1].AddBytes(e.Key)
			out.Children[own+2].AddBool(slices.ContainsFunc(events, buildsOnRow) || m.outcomes != nil && m.Based(n))
			if out.Rows() == keysPerBatch && !drain(out, yield) {
				return
			}
		}
		drain(out, yield)
	}
}

func buildsOnRow(e keyed.Event) bool { return e.Op == keyed.Patch || e.Op == keyed.SoftDelete }

// drain yields b unless it is empty, and empties it.
func drain(b *batch.Batch, yield func(*batch.Batch, error) bool) (more bool) {
	defer b.Truncate(0)
	return b.Rows() == 0 || yield(b, nil)
}

// Decide folds each key's changes into its past. What it says of a key that is Based is final only after Build.
func (m *Merge) Decide() error {
	b := keyed.NewBuilder(m.schema).Weigh(m.Scale)
	m.outcomes = make([]outcome, len(m.keys))
	for n, events := range m.keys {
		if err := m.settle(b, nil, 0, n); err != nil {
			return err
		}
		if b.Rows.Rows() > 0 {
			b.Rows.Truncate(0) // it was made only to be weighed
		}
		m.Unforeseen = m.Unforeseen || m.Based(n) && !slices.ContainsFunc(events, buildsOnRow)
	}
	return nil
}

// settle works out a key's outcome, and builds its row. One that needs the old row is left unfinished until bases has that.
func (m *Merge) settle(b *keyed.Builder, bases *batch.Batch, row int32, n int, refused ...*keyed.OutgrownError) error {
	out, o := m.folder.Fold(m.Past[n], m.keys[n], refused...), &m.outcomes[n]
	*o = outcome{removes: out.Removes && m.Past[n].HasRow, based: out.ReadsRow || bases != nil}
	if e := out.Whole(); e != nil {
		o.whole, o.source, o.row = true, e.Source, e.Row
	} else if len(out.Steps) > 0 {
		o.built = &building{slices.Clone(out.Steps), out.Rank}
	}
	if o.waits = out.ReadsRow && bases == nil; o.waits {
		return nil
	}
	if o.built != nil && (o.based || m.Scale != nil) {
		err := b.Add(bases, row, out.Steps, out.Rank)
		if outgrown, ok := errors.AsType[*keyed.OutgrownError](err); ok {
			return m.settle(b, bases, row, n, append(refused, outgrown)...)
		} else if err != nil {
			return err
		}
	}
	for _, e := range refused {
		if letter, isNew := e.Letter(); isNew {
			m.Baseless = append(m.Baseless, letter)
		}
	}
	for _, e := range out.Baseless {
		m.Baseless = append(m.Baseless, e.Partial.Letter)
	}
	for _, e := range out.Spares {
		spare, err := b.Spare(bases, row, e)
		if err != nil {
			return err
		}
		out.Remember = append(out.Remember, spare)
	}
	for _, rank := range out.Remember {
		m.memories = append(m.memories, memory{m.keys[n][0].Key, rank})
	}
	return nil
}

// Removes reports whether the key has a row, which goes.
func (m *Merge) Removes(n int) bool { return m.outcomes[n].removes }

// Writes reports whether the key gets a new row.
func (m *Merge) Writes(n int) bool { return m.outcomes[n].whole || m.outcomes[n].built != nil }

// Based reports whether Build must be given the key's old row.
func (m *Merge) Based(n int) bool { return m.outcomes[n].based }

// Builds reports whether Build yields a new row for the key.
func (m *Merge) Builds(n int) bool { return m.outcomes[n].based && m.outcomes[n].built != nil }

// Rows yields the new rows of the keys that pick picks, less those that Build yields. A batch is valid until the next.
func (m *Merge) Rows(pick func(n int) bool) iter.Seq2[*batch.Batch, error] {
	return func(yield func(*batch.Batch, error) bool) {
		whole, b := newGatherer(m.schema, m.chunks), keyed.NewBuilder(m.schema).Weigh(m.Scale)
		for n, o := range m.outcomes {
			switch {
			case !pick(n):
			case o.whole:
				if whole.add(o.source, o.row); whole.full() && !drain(whole.take(), yield) {
					return
				}
			case o.built != nil && !o.based:
				if err := b.Add(nil, 0, o.built.steps, o.built.rank); err != nil {
					yield(nil, err)
					return
				}
				if full(b.Rows) && !drain(b.Rows, yield) {
					return
				}
			}
		}
		_ = drain(b.Rows, yield) && drain(whole.take(), yield)
	}
}

// full looks now and then whether b's values have come to a good size.
func full(b *batch.Batch) bool { return b.Rows()%8 == 0 && used(&b.Column) >= builtSize }

func used(c *batch.Column) int {
	size := len(c.Bytes) + 12*len(c.At)
	for _, child := range c.Children {
		size += used(child)
	}
	return size
}

// Build yields the new rows of the keys that are Based, a batch for each of old, which holds
// their rows under [BaseSchema] and may hold others. A batch is valid until the next.
func (m *Merge) Build(old iter.Seq2[*batch.Batch, error]) iter.Seq2[*batch.Batch, error] {
	return func(yield func(*batch.Batch, error) bool) {
		b := keyed.NewBuilder(m.schema).Weigh(m.Scale)
		for bases, err := range old {
			if err != nil {
				yield(nil, err)
				return
			}
			bases.MarkAll() // a null that the table holds stays one
			for row, n := range bases.Child(NumberColumn).Ints {
				if !m.outcomes[n].waits {
					continue
				}
				if err := m.settle(b, bases, int32(row), int(n)); err != nil {
					yield(nil, err)
					return
				}
			}
			if !drain(b.Rows, yield) {
				return
			}
		}
	}
}

// Remembered returns, after Build, the ranks that the table must remember, under [RankSchema].
func (m *Merge) Remembered() *batch.Batch {
	out := batch.New(RankSchema())
	for _, r := range m.memories {
		addRank(out, r.key, r.rank)
	}
	return out
}

// Ranks returns those of the new rows under [RankSchema], for a table that has no column for them.
func (m *Merge) Ranks() *batch.Batch {
	out := batch.New(RankSchema())
	for n, o := range m.outcomes {
		if o.whole {
			ranks := m.chunks[o.source].Child(schema.RankColumn)
			i, _ := ranks.Find(o.row)
			addRank(out, m.keys[n][0].Key, ranks.BytesAt(i))
		} else if o.built != nil {
			addRank(out, m.keys[n][0].Key, o.built.rank)
		}
	}
	return out
}

func addRank(to *batch.Batch, key, rank []byte) {
	to.AddRow()
	to.Children[0].AddBytes(key)
	to.Children[1].AddBytes(rank)
}
