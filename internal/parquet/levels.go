package parquet

import (
	"slices"

	"landfall/internal/batch"
	"landfall/internal/schema"
)

// levels holds Parquet's definition and repetition levels at one depth of a schema.
type levels struct {
	def, rep       []byte  // one per entry; rep is empty outside lists
	entry          []int32 // the entry of each slot that children may fill
	maxDef, maxRep byte

	repBuffer []byte
	deeper    *levels // scratch for the next depth, which siblings use in turn
}

// rows sets l to the levels of a batch's rows.
func (l *levels) rows(n int) *levels {
	l.def, l.entry = resize(l.def, n), resize(l.entry, n)
	clear(l.def)
	for i := range l.entry {
		l.entry[i] = int32(i)
	}
	return l
}

func (l *levels) next() *levels {
	if l.deeper == nil {
		l.deeper = &levels{}
	}
	return l.deeper
}

// descend calls leaf with each leaf column at or under c, a child of l.
func (l *levels) descend(c *batch.Column, leaf func(*batch.Column, *levels)) {
	inner := l.define(c)
	if !c.Kind.Nested() {
		leaf(c, inner)
		return
	}
	inner.entry = resize(inner.entry, len(c.At))
	for i, slot := range c.At {
		inner.entry[i] = l.entry[slot]
	}
	if c.Kind != schema.Struct {
		inner = inner.repeat(c)
	}
	for _, child := range c.Children {
		inner.descend(child, leaf)
	}
}

// define raises the entries where c has a value.
func (l *levels) define(c *batch.Column) *levels {
	inner := l.next()
	inner.rep, inner.maxRep, inner.maxDef = l.rep, l.maxRep, l.maxDef
	if !c.Field.Required {
		inner.maxDef++
	}
	if len(c.At) == len(l.def) {
		inner.def = append(inner.def[:0], inner.maxDef)
		for len(inner.def) < len(l.def) {
			inner.def = append(inner.def, inner.def[:min(len(inner.def), len(l.def)-len(inner.def))]...)
		}
		return inner
	}
	inner.def = append(inner.def[:0], l.def...)
	def, entry, defined := inner.def, l.entry, inner.maxDef
	for _, slot := range c.At {
		def[entry[slot]] = defined
	}
	return inner
}

// repeat gives each element of the list or map c an entry of its own.
func (l *levels) repeat(c *batch.Column) *levels {
	inner := l.next()
	inner.maxDef, inner.maxRep = l.maxDef+1, l.maxRep+1
	most := len(l.def) + int(c.Slots)
	def, rep, entry := resize(inner.def, most), resize(inner.repBuffer, most), resize(inner.entry, int(c.Slots))
	n, list := 0, 0
	for e, level := range l.def {
		def[n], rep[n] = level, 0
		if l.maxRep > 0 {
			rep[n] = l.rep[e]
		}
		var from, to int32
		if level == l.maxDef {
			from, to = c.SlotsAt(list)
			list++
		}
		if from == to {
			n++
		}
		for slot := from; slot < to; slot++ {
			def[n], entry[slot] = inner.maxDef, int32(n)
			if slot > from {
				rep[n] = inner.maxRep
			}
			n++
		}
	}
	inner.def, inner.rep, inner.repBuffer, inner.entry = def[:n], rep[:n], rep, entry
	return inner
}

func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }
