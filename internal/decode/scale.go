package decode

import (
	"fmt"

	"landfall/internal/batch"
	"landfall/internal/schema"
)

// Scale returns a test of the newest of rows, whose values each fitted when they came, against
// the limits on them together. It is for a row that partial updates have made.
func Scale(limits schema.Limits, rows *batch.Batch) func() error {
	ruleOf := limits.Rule
	limits.Rule = func(schema.Field) schema.Rule { return schema.Rule{} }
	g := newGuard(limits, rows, nil)
	for _, columns := range [][]guarded{g.guarded, g.wide} {
		for i := range columns {
			columns[i].declared = true // so that nothing is taken out of the row
		}
	}
	var rescue batch.Rescue
	var rule schema.Rule
	rescued := g.rescued.Column
	if rescued != nil {
		rule = ruleOf(rescued.Field)
	}
	return func() error {
		if rescue.Reset(nil); rescued != nil && rescued.Filled() {
			last := len(rescued.At) - 1
			if problem := test(rescued, last, rule); problem != "" {
				return fmt.Errorf("%s %s", schema.RescuedColumn, problem)
			}
			rescue.Reset(rescued.BytesAt(last))
		}
		return g.check(&rescue)
	}
}
