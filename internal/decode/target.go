package decode

import (
	"fmt"
	"maps"
	"slices"

	"landfall/internal/batch"
	"landfall/internal/decode/plan"
	"landfall/internal/schema"
)

// target is a worker's batch and plans for one schema.
type target struct {
	rows    *batch.Batch
	plans   []*plan.Node
	own     ownColumns
	rescued *batch.Column

	required, blanks   []*batch.Column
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
	t.survey(&t.rows.Column, nil, d.config.BlankNulls)
	return t
}

// survey finds the columns under c that need a look at the end of each row.
func (t *target) survey(c *batch.Column, path []string, blanks bool) {
	for _, child := range c.Children {
		path, blanks := append(slices.Clip(path), child.Field.Name), blanks && !child.Field.Own
		if blanks && child.Kind == schema.String && !t.rows.Schema.Partitions(path) {
			t.blanks = append(t.blanks, child)
		}
		if child.Field.Required {
			t.required = append(t.required, child)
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

// finish completes the newest row, or says why the table cannot hold it.
func (t *target) finish(rescue *batch.Rescue) error {
	if json := rescue.JSON(); len(json) > 0 {
		if t.rescued == nil {
			return fmt.Errorf("%s fits no column, and the table has no %s column", slices.Min(slices.Collect(maps.Keys(rescue.Paths()))), schema.RescuedColumn)
		}
		t.rescued.AddBytes(json)
	}
	for _, c := range t.blanks {
		c.FillBlanks()
	}
	for _, c := range t.required {
		if slots := c.Parent().Slots; len(c.At) < int(slots) {
			path, _ := c.PathAt(slots - 1)
			return fmt.Errorf("%s needs a value of type %s: its column is NOT NULL", path, c.Field.Type)
		}
	}
	return nil
}
