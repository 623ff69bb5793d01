package decode

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"landfall/internal/decode/cdc"
	"landfall/internal/decode/plan"
	"landfall/internal/expr"
	"landfall/internal/keyed"
	"landfall/internal/record"
	"landfall/internal/schema"
)

var errBaseless = errors.New("the update leaves out values that did not change, and the table has no row to take them from: its earlier events were not read, or were filtered or dead letters")

// Baseless reports whether a dead letter is a partial update that had no row to build on.
func Baseless(l record.DeadLetter) bool { return l.Reason == errBaseless.Error() }

// partial says which columns the current event leaves as they were.
func (c *changer) partial(at place) (*keyed.Partial, error) {
	p, fields := &keyed.Partial{Only: c.event.Partial}, c.event.Unchanged
	if p.Only {
		fields = c.event.Changed
	}
	s := c.target.rows.Schema
	rescues := c.decoder.config.others() != plan.Drop && (!c.decoder.grows(s) || s.Full())
	for _, field := range fields {
		field = c.target.respell(field)
		columns, err := c.target.columnsOf(field, rescues)
		if err != nil {
			return nil, err
		}
		p.Columns, p.Fields = append(p.Columns, columns...), append(p.Fields, field.String())
	}
	p.Letter = c.letter(at, errBaseless)
	return p, nil
}

// keeps reports whether the column at path keeps its old value, at least in part.
func keeps(p *keyed.Partial, path []string) bool {
	covers := func(listed []string) bool {
		return len(listed) <= len(path) && slices.Equal(listed, path[:len(listed)])
	}
	return slices.ContainsFunc(p.Columns, covers) != p.Only
}

// respell returns field as its column and _rescued spell it, if that column takes it in any case.
func (t *target) respell(field expr.Path) expr.Path {
	fields := t.rows.Schema.Fields
	i := slices.IndexFunc(fields, func(f schema.Field) bool { return f.AnyCase && strings.EqualFold(f.Source, field[0]) })
	if i < 0 || slices.ContainsFunc(fields, func(f schema.Field) bool { return f.Source == field[0] }) ||
		slices.ContainsFunc(t.declared, func(d plan.Declared) bool { return d.From[0].Name == field[0] }) {
		return field
	}
	return slices.Concat(expr.Path{fields[i].Source}, field[1:])
}

// columnsOf returns the columns that a record's field fills, or would if it had a value.
// With rescues, an object that has no column is one value in _rescued, and cannot change in part.
func (t *target) columnsOf(field expr.Path, rescues bool) (columns [][]string, _ error) {
	inside := &plan.Misfit{Path: field.String(), Problem: "is changed by a partial update, and lies inside a column that holds one value; " + cdc.NeedsWhole}
	selector, taken := field.Selector(), false
	for _, d := range t.declared {
		switch {
		case !d.From.Overlaps(selector):
		case len(d.From) < len(selector):
			return nil, inside
		default:
			columns, taken = append(columns, []string{d.Column}), taken || len(d.From) == 1
		}
	}
	if taken {
		return columns, nil
	}
	names, parent := slices.Clone(field), t.rows.Schema.Type()
	for depth, name := range field {
		if parent.Kind != schema.Struct {
			return nil, inside
		}
		i := slices.IndexFunc(parent.Fields, func(f schema.Field) bool { return f.Source == name && !f.Own })
		if i < 0 && rescues && depth < len(field)-1 {
			return nil, inside
		}
		if i < 0 && parent.Index(name) >= 0 {
			return columns, nil // the name is another field's
		} else if i < 0 {
			break // another worker may be adding it
		}
		names[depth], parent = parent.Fields[i].Name, parent.Fields[i].Type
	}
	return append(columns, names), nil
}

// settles reports whether where can be judged of the current event's row. If none of its
// fields changed it need not be: the table has the row only if it passed before.
func settles(e *cdc.Event, fields []expr.Selector) (bool, error) {
	var known, unknown expr.Selector
	for _, field := range fields {
		overlaps := func(p expr.Path) bool { return field.Overlaps(p.Selector()) }
		covers := func(p expr.Path) bool { return len(p) <= len(field) && overlaps(p) }
		if slices.ContainsFunc(e.Unchanged, overlaps) || e.Partial && !slices.ContainsFunc(e.Changed, covers) {
			unknown = field
		}
		if !slices.ContainsFunc(e.Unchanged, overlaps) && (!e.Partial || slices.ContainsFunc(e.Changed, overlaps)) {
			known = field
		}
	}
	if known != nil && unknown != nil {
		return false, fmt.Errorf("where needs %s, which this update leaves out because it did not change", unknown)
	}
	return unknown == nil, nil
}
