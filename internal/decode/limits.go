package decode

import (
	"fmt"
	"slices"
	"strings"

	"landfall/internal/batch"
	"landfall/internal/decode/plan"
	"landfall/internal/expr"
	"landfall/internal/schema"
)

// guard keeps from a destination the values that it would refuse or change. It works on the
// newest row, where such a value is rescued whole, or fails the row if its column was declared.
type guard struct {
	schema.Limits
	guarded []guarded
	// unruled holds the columns of bytes that count only towards the size of a row.
	unruled []*batch.Column
	key     []*batch.Column
	rescued guarded
	// wide holds all the columns, if there are so many that a row could be too wide.
	wide  []guarded
	text  []byte
	rows  *batch.Batch
	marks map[string]*batch.Column
	// bound is no less than the bytes of the values that have been met in this row.
	bound int
	// trusting means that rows go by unchecked until the chunk ends, when each column is checked in one go.
	trusting bool
}

type guarded struct {
	*batch.Column
	rule     schema.Rule
	declared bool
	// misnamed holds the fields within it whose names the destination cannot hold. Each of
	// their values is rescued as it comes, so one that they have is the newest row's.
	misnamed []*batch.Column
}

// newGuard returns nil if the destination holds everything.
func newGuard(limits schema.Limits, rows *batch.Batch, declared []plan.Declared) *guard {
	if limits.Rule == nil {
		return nil
	}
	g := &guard{Limits: limits, rows: rows, marks: rows.Marks()}
	for _, c := range rows.Children {
		isDeclared := slices.ContainsFunc(declared, func(d plan.Declared) bool { return d.Column == c.Field.Name })
		one := guarded{c, limits.Rule(c.Field), isDeclared || c.Field.Key > 0 || c.Field.Orders, nil}
		one.findMisnamed(c, limits)
		switch {
		case c.Field.Own && c.Field.Name == schema.RescuedColumn:
			g.rescued = one
			continue
		case c.Field.Name == schema.NullsColumn && c.Field.Own: // which is never stored
			continue
		case one.rule.Test != nil, one.misnamed != nil, c.Kind.Nested() && limits.MaxNested > 0:
			g.guarded = append(g.guarded, one)
		case limits.MaxBytes > 0 && (c.Kind.Text() || c.Kind == schema.Binary):
			g.unruled = append(g.unruled, c)
		}
		if g.wide = append(g.wide, one); c.Field.Key > 0 && limits.MaxKey > 0 {
			g.key = append(g.key, c)
		}
	}
	if limits.MaxRow == 0 || len(rows.Children)*limits.Width(schema.Value{Kind: schema.Struct}) <= limits.MaxRow {
		g.wide = nil
	}
	g.trusting = g.wide == nil && !rows.Schema.Keyed()
	return g
}

// findMisnamed looks within c. A semi-structured type holds the record's names, and none is trusted with NUL in one.
func (g *guarded) findMisnamed(c *batch.Column, limits schema.Limits) {
	for _, child := range c.Children {
		if limits.WholeNested && strings.Contains(child.Field.Source, "\x00") {
			g.misnamed = append(g.misnamed, child)
		}
		g.findMisnamed(child, limits)
	}
}

func (g *guarded) holdsMisnamed() bool {
	return slices.ContainsFunc(g.misnamed, func(c *batch.Column) bool { return len(c.At) > 0 })
}

// forbids reports whether c must stay null, because of its name.
func (g *guard) forbids(c *batch.Column) bool {
	return g != nil && slices.ContainsFunc(g.guarded, func(top guarded) bool { return slices.Contains(top.misnamed, c) })
}

// confirm reports whether a chunk's rows may stand. If not, they must be decoded again, and
// from then on g checks each row as it comes.
func (g *guard) confirm() bool {
	if g == nil || !g.trusting {
		return true
	}
	g.trusting = g.holdsAll()
	return g.trusting
}

// holdsAll reports whether check would surely have left every row as it is. All of a
// column's bytes stand in for those of its largest value.
func (g *guard) holdsAll() bool {
	bound := scalarBytes * len(g.rows.Children)
	for _, c := range g.unruled {
		bound += len(c.Bytes)
	}
	for _, c := range append(slices.Clip(g.guarded), g.rescued) {
		if c.Column == nil {
			continue
		}
		problem, most := inspect(c.Column, 0, c.rule)
		if !c.Kind.Nested() {
			most = len(c.Bytes)
		} else if g.MaxNested > 0 && most > g.MaxNested {
			return false
		}
		if bound += most; problem != "" || c.holdsMisnamed() {
			return false
		}
	}
	return g.MaxBytes == 0 || bound <= g.MaxBytes
}

// check goes over the newest row, before it is given its _rescued.
func (g *guard) check(rescue *batch.Rescue) error {
	if g == nil || g.trusting {
		return nil
	}
	g.bound = 0
	for _, c := range g.unruled {
		g.bound += len(c.Bytes) // those of all the chunk's rows, which is quicker and seldom too many
	}
	for i := range g.guarded {
		c := &g.guarded[i]
		if !c.Filled() {
			continue
		}
		if problem := g.problem(c); problem != "" {
			if err := g.remove(c, problem, rescue); err != nil {
				return err
			}
		}
	}
	if err := g.narrow(rescue); err != nil {
		return err
	}
	if text := rescue.JSON(); len(text) > 0 && g.rescued.rule.Test != nil {
		if problem := g.rescued.rule.Test(schema.Value{Kind: schema.String, Bytes: text}); problem != "" {
			return &plan.Misfit{Path: firstPath(rescue), Problem: "fits no column, and with it " + schema.RescuedColumn + " " + problem}
		}
	}
	if g.MaxBytes > 0 && g.bound+len(rescue.JSON())+scalarBytes*len(g.rows.Children) > g.MaxBytes {
		return g.weigh(len(rescue.JSON()))
	}
	return nil
}

// scalarBytes is the most that a number or a time takes.
const scalarBytes = 16

// weigh fails the newest row if it has too many bytes, with those of its _rescued, and blames its largest value.
func (g *guard) weigh(total int) error {
	path, largest := schema.RescuedColumn, total
	for _, c := range g.rows.Children {
		if !c.Filled() {
			continue
		}
		size := max(scalarBytes, len(valueAt(c, len(c.At)-1).Bytes))
		if c.Kind.Nested() {
			g.text = c.AppendJSON(g.text[:0], len(c.At)-1)
			size = len(g.text)
		}
		if total += size; size > largest {
			path, largest = expr.Quote(c.Field.Source), size
		}
	}
	if total > g.MaxBytes {
		return &plan.Misfit{Path: path, Problem: fmt.Sprintf("is the largest value in a row of %d bytes, and the destination holds %d", total, g.MaxBytes)}
	}
	return nil
}

// checkKey fails a row whose key the destination cannot hold.
func (g *guard) checkKey() error {
	if g == nil {
		return nil
	}
	for i := range g.guarded {
		if c := &g.guarded[i]; c.Field.Key > 0 && c.Filled() {
			if problem := g.problem(c); problem != "" {
				return g.remove(c, problem, nil)
			}
		}
	}
	size := 0
	for _, c := range g.key {
		if size += 8 + len(valueAt(c, len(c.At)-1).Bytes); size > g.MaxKey {
			return &plan.Misfit{Path: expr.Quote(c.Field.Source), Problem: fmt.Sprintf("takes the primary key past the %d bytes that the destination can index", g.MaxKey)}
		}
	}
	return nil
}

func valueAt(c *batch.Column, i int) schema.Value {
	v := schema.Value{Kind: c.Kind}
	switch {
	case len(c.Ints) > 0:
		v.Int = c.Ints[i]
	case len(c.Floats) > 0:
		v.Float = c.Floats[i]
	case !c.Kind.Nested():
		v.Bytes = c.BytesAt(i)
	}
	return v
}

// problem says why a column cannot hold its newest value.
func (g *guard) problem(c *guarded) string {
	last := len(c.At) - 1
	switch {
	case c.Kind == schema.String: // most columns, and worth a way of their own
		text := c.BytesAt(last)
		g.bound += len(text)
		return c.rule.Test(schema.Value{Kind: c.Kind, Bytes: text})
	case len(c.Ints) > 0:
		return c.rule.Test(schema.Value{Kind: c.Kind, Int: c.Ints[last]})
	case !c.Kind.Nested():
		g.bound += c.BytesFrom(last)
		return test(c.Column, last, c.rule)
	case c.holdsMisnamed():
		return "has the character NUL in a name, which the destination cannot hold"
	}
	problem, most := inspect(c.Column, last, c.rule)
	g.bound += most
	if problem == "" && g.MaxNested > 0 && most > g.MaxNested {
		if g.text = c.AppendJSON(g.text[:0], last); len(g.text) > g.MaxNested {
			return fmt.Sprintf("has %d bytes as JSON, and the destination holds %d", len(g.text), g.MaxNested)
		}
	}
	return problem
}

// test returns the first problem among the values of c, which is not nested, from one on.
func test(c *batch.Column, from int, rule schema.Rule) (problem string) {
	if rule.Test == nil || rule.Usual > 0 && c.Usual(from, rule.Usual) {
		return ""
	}
	for i := from; i < len(c.At) && problem == ""; i++ {
		if !c.Ordinary(i, rule.Usual) {
			problem = rule.Test(valueAt(c, i))
		}
	}
	return problem
}

// inspect tests the values of c from one on, and all within them. It also returns a bound on their size as JSON.
func inspect(c *batch.Column, from int, rule schema.Rule) (problem string, most int) {
	const escaped, longestNumber = 6, 48
	if from == len(c.At) {
		return "", 0
	}
	if !c.Kind.Nested() {
		return test(c, from, rule), longestNumber*(len(c.At)-from) + escaped*c.BytesFrom(from)
	}
	slot, _ := c.SlotsAt(from)
	for _, child := range c.Children {
		first := len(child.At)
		for first > 0 && child.At[first-1] >= slot {
			first--
		}
		problem, size := inspect(child, first, rule)
		if most += size + int(c.Slots-slot+1)*escaped*(len(child.Field.Source)+2); problem != "" {
			return problem, 0
		}
	}
	return "", most
}

// narrow rescues the last values of a row that is too wide.
func (g *guard) narrow(rescue *batch.Rescue) error {
	if g.wide == nil {
		return nil
	}
	width := func(c *batch.Column) int { return g.Width(valueAt(c, len(c.At)-1)) }
	total := g.Width(schema.Value{Kind: schema.Struct}) // for _rescued
	for _, c := range g.wide {
		if c.Filled() {
			total += width(c.Column)
		}
	}
	for _, declared := range []bool{false, true} {
		for i := len(g.wide) - 1; i >= 0 && total > g.MaxRow; i-- {
			if c := &g.wide[i]; c.Filled() && !c.Field.Own && c.declared == declared {
				total -= width(c.Column)
				if err := g.remove(c, "makes the row wider than the destination holds", rescue); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// remove takes a column's newest value out of the row.
func (g *guard) remove(c *guarded, problem string, rescue *batch.Rescue) error {
	last, path := len(c.At)-1, expr.Quote(c.Field.Source)
	if c.declared {
		return &plan.Misfit{Path: path, Problem: problem}
	}
	g.text = c.AppendSource(g.text[:0], last)
	rescue.Add(path, g.text)
	g.marks[c.Field.Name].Mark()
	c.Truncate(last)
	return nil
}
