package merge

import (
	"errors"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"landfall/internal/batch"
	"landfall/internal/dest/warehouse/held"
	"landfall/internal/keyed"
	"landfall/internal/record"
	"landfall/internal/schema"
)

const heaviest = 10

// change makes a row of three weights, or else sets one of them.
type change struct {
	whole  bool
	column int
	weight int64
}

// oneKey is a table of one key, whose row may weigh up to heaviest.
type oneKey struct {
	schema  *schema.Schema
	past    keyed.Past
	row     *batch.Batch
	letters []int64
}

func newOneKey() *oneKey {
	id := field("id", schema.Long)
	id.Key = 1
	return &oneKey{schema: &schema.Schema{Fields: []schema.Field{field("a", schema.Long), field("b", schema.Long), field("c", schema.Long), id, schema.KeyedFields()[0]}}}
}

func weights(rows *batch.Batch) (all [3]int64) {
	for i := range all {
		all[i] = rows.Children[i].Ints[rows.Rows()-1]
	}
	return all
}

func tooHeavy(w [3]int64) bool { return w[0]+w[1]+w[2] > heaviest }

func (k *oneKey) flush(first int, changes []change) *held.Rows {
	flush := &held.Rows{}
	for i, c := range changes {
		rows, offset := batch.New(k.schema), int64(first+i)
		rows.AddRow()
		var weights [3]int64
		weights[c.column] = c.weight
		for j, v := range append(weights[:], 1) {
			rows.Children[j].AddInt(v)
		}
		rows.Child(schema.RankColumn).AddBytes(keyed.AppendRank(nil, &keyed.Place{Offset: offset, Captured: true}))
		var does keyed.Change
		if name := []string{k.schema.Fields[c.column].Name}; !c.whole {
			letter := record.DeadLetter{Record: record.Record{Offset: offset}}
			does = keyed.Change{Op: keyed.Patch, Partial: &keyed.Partial{Columns: [][]string{name}, Fields: name, Only: true, Letter: letter}}
		}
		flush.Add(rows, []keyed.Change{does})
	}
	return flush
}

func (k *oneKey) commit(t *rapid.T, rows *held.Rows) {
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	flush, err := Read(rows, k.schema)
	must(err)
	m := New(flush, keyed.Truncates{})
	m.Past[0], m.Scale = k.past, func(rows *batch.Batch) func() error {
		return func() error {
			if tooHeavy(weights(rows)) {
				return errors.New("it is too heavy")
			}
			return nil
		}
	}
	must(m.Decide())
	sources := []batch.Seq{m.Rows(All)}
	if m.Based(0) {
		base, err := batch.Convert(k.row, BaseSchema(k.schema))
		must(err)
		base.Child(NumberColumn).AddInt(0)
		sources = slices.Insert(sources, 0, m.Build(batch.One(base)))
	}
	for row, err := range batch.Chain(sources...) {
		must(err)
		k.row = row.Clone()
		k.past.HasRow, k.past.Row = true, keyed.ColumnsOf(k.row).Rank(0)
	}
	remembered := m.Remembered()
	for i := range remembered.Rows() {
		k.past.Remembered = append(k.past.Remembered, remembered.Children[1].BytesAt(i))
	}
	for _, letter := range m.Baseless {
		k.letters = append(k.letters, letter.Record.Offset)
	}
}

func TestPatchesThatOutgrowARowAreDeadLettersInAnyBatches(t *testing.T) {
	changes := rapid.Custom(func(t *rapid.T) change {
		return change{rapid.IntRange(0, 4).Draw(t, "kind") == 4, rapid.IntRange(0, 2).Draw(t, "column"), rapid.Int64Range(0, heaviest).Draw(t, "weight")}
	})
	rapid.Check(t, func(t *rapid.T) {
		all, table := append([]change{{whole: true}}, rapid.SliceOfN(changes, 1, 12).Draw(t, "changes")...), newOneKey()
		for first, size := 0, 0; first < len(all); first += size {
			size = rapid.IntRange(1, len(all)-first).Draw(t, "size")
			table.commit(t, table.flush(first, all[first:first+size]))
		}
		var want [3]int64
		var letters []int64
		var lastWhole int64
		for i, c := range all {
			next := want
			if c.whole {
				next, letters, lastWhole = [3]int64{}, nil, int64(i)
			}
			if next[c.column] = c.weight; letters != nil || tooHeavy(next) {
				letters = append(letters, int64(i))
			} else {
				want = next
			}
		}
		// A patch that a whole row replaces within its flush needs no letter.
		got := slices.Sorted(slices.Values(slices.DeleteFunc(table.letters, func(offset int64) bool { return offset < lastWhole })))
		if weights(table.row) != want || !slices.Equal(got, letters) {
			t.Fatalf("the row is %v and the letters %v; want %v and %v", weights(table.row), got, want, letters)
		}
	})
}
