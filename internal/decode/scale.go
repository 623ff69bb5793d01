package decode

import (
	"fmt"

	"landfall/internal/batch"
	"landfall/internal/keyed"
	"landfall/internal/schema"
)

// Scale holds a row that partial updates have made, of values that each fitted, to the limits on
// them together. As in a row that came whole, it rescues what is too much, where that helps.
func Scale(limits schema.Limits) keyed.Scale {
	ruleOf := limits.Rule
	if ruleOf == nil {
		return nil
	}
	limits.Rule = func(schema.Field) schema.Rule { return schema.Rule{} }
	return func(rows *batch.Batch) func() error {
		g := newGuard(limits, rows, nil)
		rescued := g.rescued.Column
		for _, columns := range [][]guarded{g.guarded, g.wide} {
			for i := range columns {
				c := &columns[i]
				c.declared = c.declared || rescued == nil || c.Field.Required || limits.NotNull[c.Field.Name]
			}
		}
		var rescue batch.Rescue
		if rescued == nil {
			return func() error { return g.check(&rescue) }
		}
		rule := ruleOf(rescued.Field)
		return func() error {
			rescue.Reopen(rescued)
			if err := g.check(&rescue); err != nil || len(rescue.JSON()) == 0 {
				return err
			}
			rescued.AddBytes(rescue.JSON())
			if problem := test(rescued, len(rescued.At)-1, rule); problem != "" {
				return fmt.Errorf("%s %s", schema.RescuedColumn, problem)
			}
			return nil
		}
	}
}
