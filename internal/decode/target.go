package decode

import (
	"fmt"
	"maps"
	"slices"

	"landfall/internal/batch"
	"landfall/internal/decode/plan"
	"landfall/internal/expr"
	"landfall/internal/keyed"
	"landfall/internal/schema"
)

// target is a worker's batch and plans for one schema.
type target struct {
	rows    *batch.Batch
	plans   []*plan.Node
	own     ownColumns
	rescued *batch.Column
	history *historyColumns // nil unless change events are appended
	keyedTarget
	guard *guard // nil if the destination holds every value

	marked             []marked
	required           []required
	blanks             []*batch.Column
	awaitsPartitioning bool
	// shapes holds the declared types met so far, and is nil if they cannot change the schema.
	shapes    map[*plan.Shape]bool
	lastShape *plan.Shape
}

func newTarget(d *Decoder, s *schema.Schema, row *plan.Row) *target {
	t := &target{rows: batch.New(s), awaitsPartitioning: d.awaitsPartitioning(s)}
	t.plans = row.Columns(t.rows, d.rules(s))
	if d.grows(s) {
		t.shapes = map[*plan.Shape]bool{}
	}
	t.own, t.rescued = newOwnColumns(t.rows, d.config.Headers), ownColumn(t.rows, schema.RescuedColumn)
	if d.config.Keyed() {
		t.keyedTarget = newKeyedTarget(d, t.rows, row)
	} else if d.config.CDC.History() {
		t.history = newHistoryColumns(t.rows)
	}
	t.guard = newGuard(d.config.Limits, t.rows, d.declaredIn(s))
	t.survey(&t.rows.Column, nil, d.config.BlankNulls)
	marks := t.rows.Marks()
	for _, c := range t.rows.Children {
		if mark := marks[c.Field.Name]; mark != nil {
			m := marked{Column: c, mark: mark, notNull: d.config.Limits.NotNull[c.Field.Name]}
			if i := slices.Index(t.blanks, c); i >= 0 && d.config.Limits.Filled[c.Field.Name] {
				t.blanks, m.blanksNull = slices.Delete(t.blanks, i, i+1), true
			}
			t.marked = append(t.marked, m)
		}
	}
	return t
}

// required is a column that takes no null, and the names of the columns that lead to it.
type required struct {
	*batch.Column
	path []string
}

// marked is a column with a mark in [schema.NullsColumn].
type marked struct {
	*batch.Column
	mark    *batch.Column
	notNull bool
	// blanksNull means that only a null becomes empty text, as an absent field gets the column's default.
	blanksNull bool
}

// settleText comes before blanks are filled in. It marks the record's own empty text, which would else pass for one.
func (c marked) settleText(row int32) {
	switch {
	case c.Kind != schema.String:
	case !c.Filled():
		if c.blanksNull && c.mark.Marked(row) {
			c.AddBytes(nil)
		}
	case len(c.BytesAt(len(c.At)-1)) == 0:
		c.mark.Mark()
	}
}

// markUnchanged keeps defaults from the fields that a change event has, though without their values.
func (t *target) markUnchanged(fields []expr.Path) {
	for _, path := range fields {
		if len(path) > 1 || len(t.marked) == 0 {
			continue
		}
		source := t.respell(path)[0]
		for _, c := range t.marked {
			if c.Field.Source == source {
				c.mark.Mark()
			}
		}
	}
}

// survey finds the columns under c that need a look at the end of each row.
func (t *target) survey(c *batch.Column, path []string, blanks bool) {
	for _, child := range c.Children {
		path, blanks := append(slices.Clip(path), child.Field.Name), blanks && !child.Field.Own
		if blanks && child.Kind == schema.String && !t.rows.Schema.Partitions(path) && !t.guard.forbids(child) {
			t.blanks = append(t.blanks, child)
		}
		if child.Field.Required {
			t.required = append(t.required, required{child, path})
		}
		t.survey(child, path, blanks)
	}
}

// meets reports whether shape is met for the first time, and so may change the schema.
func (t *target) meets(shape *plan.Shape) bool {
	if shape == t.lastShape || t.shapes == nil {
		return false
	}
	known := t.shapes[shape]
	t.shapes[shape], t.lastShape = true, shape
	return !known
}

// lacks reports whether c is null anywhere in the newest row.
func (t *target) lacks(c *batch.Column) bool {
	from, to := slotsOfRow(c.Parent(), t.rows.Slots-1)
	first, _ := c.Find(from)
	return len(c.At)-first < int(to-from)
}

// slotsOfRow returns the slots that c has opened from the given row on.
func slotsOfRow(c *batch.Column, row int32) (from, to int32) {
	if c.Parent() == nil {
		return row, c.Slots
	}
	from, _ = slotsOfRow(c.Parent(), row)
	first, _ := c.Find(from)
	if first == len(c.At) {
		return c.Slots, c.Slots
	}
	from, _ = c.SlotsAt(first)
	return from, c.Slots
}

// finish completes the newest row, or says why the table cannot hold it. partial is nil for a whole row.
func (t *target) finish(rescue *batch.Rescue, partial *keyed.Partial) error {
	if err := t.guard.check(rescue); err != nil {
		return err
	}
	if json := rescue.JSON(); len(json) > 0 {
		if t.rescued == nil {
			return &plan.Misfit{Path: firstPath(rescue), Problem: "fits no column, and the table has no " + schema.RescuedColumn + " column"}
		}
		t.rescued.AddBytes(json)
	}
	for _, c := range t.marked {
		c.settleText(t.rows.Slots - 1)
	}
	for _, c := range t.blanks {
		c.FillBlanks()
	}
	for _, c := range t.required {
		if err := t.require(c, partial); err != nil {
			return err
		}
	}
	for _, c := range t.marked {
		if c.notNull && !c.Filled() && c.mark.Marked(t.rows.Slots-1) {
			return needsValue(expr.Quote(c.Field.Source), c.Column)
		}
	}
	return nil
}

// require fails a row that leaves c null. A partial row may lack a value that it takes from the row before it.
func (t *target) require(c required, partial *keyed.Partial) error {
	if partial != nil && keeps(partial, c.path) {
		return nil
	}
	if t.lacks(c.Column) {
		path, _ := c.PathAt(c.Parent().Slots - 1)
		return needsValue(path, c.Column)
	}
	if partial != nil && slices.ContainsFunc(partial.Columns, func(p []string) bool { return slices.Equal(p, c.path) }) {
		// An update that removes a nested field need not hold the object around it.
		if from, to := slotsOfRow(c.Parent(), t.rows.Slots-1); from == to {
			return needsValue(expr.Path(c.path).String(), c.Column)
		}
	}
	return nil
}

func needsValue(path string, c *batch.Column) error {
	return &plan.Misfit{Path: path, Problem: fmt.Sprintf("needs a value of type %s: its column is NOT NULL", c.Field.Type)}
}

func firstPath(rescue *batch.Rescue) string {
	return slices.Min(slices.Collect(maps.Keys(rescue.Paths())))
}
