package keyed

import (
	"slices"

	"landfall/internal/batch"
	"landfall/internal/expr"
	"landfall/internal/record"
	"landfall/internal/schema"
)

// Builder makes the rows of outcomes. Every batch that it is given begins with the columns
// of the one that it builds.
type Builder struct {
	Rows *batch.Batch

	scratch [2]*batch.Batch
	scales  map[*batch.Batch]func() error
	rescue  batch.Rescue
	// emptied holds the objects of which the newest patch may have taken the last rescued value.
	emptied []expr.Path
}

// NewBuilder returns a builder of rows of s.
func NewBuilder(s *schema.Schema) *Builder {
	return &Builder{Rows: batch.New(s), scratch: [2]*batch.Batch{batch.New(s), batch.New(s)}}
}

// Scale returns a function that makes the newest of rows fit a table, or says why it cannot.
type Scale func(rows *batch.Batch) func() error

// Weigh has Add use scale, unless that is nil. It does so after each step from a patch that is
// new to the row, so that it does not matter which come together.
func (b *Builder) Weigh(scale Scale) *Builder {
	if scale != nil {
		b.scales = map[*batch.Batch]func() error{b.Rows: scale(b.Rows), b.scratch[0]: scale(b.scratch[0]), b.scratch[1]: scale(b.scratch[1])}
	}
	return b
}

// OutgrownError is what Add returns, having added nothing, for a patch with which the table cannot hold the row.
type OutgrownError struct {
	Patch Event
	Cause error
}

func (e *OutgrownError) Error() string {
	return "once this update is applied to its row, " + e.Cause.Error()
}

// Letter returns what the patch's record becomes. One that the table remembered is a dead letter already.
func (e *OutgrownError) Letter() (letter record.DeadLetter, isNew bool) {
	letter = e.Patch.Partial.Letter
	letter.Reason = e.Error()
	return letter, e.Patch.earlier == nil
}

// value is one value of a column, or a null if column is nil.
type value struct {
	column *batch.Column
	index  int
}

func (v value) child(i int) value {
	if v.column != nil {
		if index, ok := v.column.Children[i].Find(int32(v.index)); ok {
			return value{v.column.Children[i], index}
		}
	}
	return value{}
}

func (v value) addTo(c *batch.Column) {
	if v.column != nil {
		c.AddFrom(v.column, v.index)
	}
}

// Add adds the row that an outcome's steps make. If the outcome reads the key's row, that is a row of base.
func (b *Builder) Add(base *batch.Batch, row int32, steps []Event, rank Rank) error {
	var built value
	var patch *Event
	for i, step := range steps {
		changed, err := b.valuesOf(step, base, row)
		if err != nil {
			return err
		}
		if i == 0 && len(steps) > 1 {
			built = changed
			continue
		}
		into := b.Rows
		if i < len(steps)-1 {
			into = b.scratch[i%2]
			into.Truncate(0)
		}
		b.apply(into, built, changed, step, rank)
		if built = (value{&into.Column, 0}); step.Op == Patch && (step.earlier == nil || step.earlier.waiting) {
			patch = &steps[i]
		}
		if patch != nil && b.scales != nil {
			if err := b.scales[into](); err != nil {
				into.Truncate(into.Rows() - 1)
				return &OutgrownError{*patch, err}
			}
		}
	}
	return nil
}

// What an upsert and a soft delete are, as patches.
var wholeRow, noColumn = &Partial{}, &Partial{Only: true}

func (b *Builder) apply(into *batch.Batch, old, changed value, step Event, rank Rank) {
	partial := step.Partial
	switch step.Op {
	case Upsert:
		partial = wholeRow
	case SoftDelete:
		partial = noColumn
	}
	listed, others := old, changed
	if partial.Only {
		listed, others = changed, old
	}
	into.AddRow()
	for i, c := range into.Children {
		switch f := &c.Field; {
		case !f.Own:
			overlay(c, listed.child(i), others.child(i), partial.Columns)
		case f.Name == schema.RankColumn:
			c.AddBytes(rank)
		case f.Name == schema.NullsColumn:
			c.AddStruct()
			for j, mark := range c.Children {
				overlay(mark, listed.child(i).child(j), others.child(i).child(j), partial.Columns)
			}
		case f.Name == schema.RescuedColumn && step.Op != Upsert:
			b.joinRescued(c, old.child(i), changed.child(i), partial, step.earlier != nil)
		default:
			changed.child(i).addTo(c)
		}
	}
	b.keepEmptied(into)
}

// overlay fills c from listed at paths, which start beside c, and from others elsewhere.
func overlay(c *batch.Column, listed, others value, paths [][]string) {
	var inner [][]string
	for _, path := range paths {
		if path[0] != c.Field.Name {
			continue
		}
		if len(path) == 1 || c.Kind != schema.Struct {
			listed.addTo(c)
			return
		}
		inner = append(inner, path[1:])
	}
	if inner == nil {
		others.addTo(c)
		return
	}
	c.AddStruct()
	for i, child := range c.Children {
		overlay(child, listed.child(i), others.child(i), inner)
	}
	if others.column == nil && !slices.ContainsFunc(c.Children, (*batch.Column).Filled) {
		c.Truncate(len(c.At) - 1)
	}
}
