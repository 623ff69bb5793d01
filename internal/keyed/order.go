package keyed

import (
	"bytes"
	"cmp"
	"slices"
)

// marks is the last byte of a rank. It says what kind of change had the rank, and has no weight.
type marks byte

const (
	// The change came without that part. A delete has since taken it from the row before.
	lacksOrder marks = 1 << iota
	lacksPosition
	isSoftDelete
	isGap
	isSnapshot
	followsSnapshot

	lacksBoth = lacksOrder | lacksPosition
)

func (r Rank) marks() marks {
	if len(r) == 0 {
		return 0
	}
	return marks(r[len(r)-1])
}

func (r Rank) is(m marks) bool { return r.marks()&m != 0 }

// marked returns a copy of r that has m, and the marks of the parts that it lacks.
func (r Rank) marked(m marks) Rank {
	return slices.Concat(r[:len(r)-1], []byte{byte(m | r.lacks() | r.marks()&(isSnapshot|lacksOrder))})
}

func (r Rank) lacks() (m marks) {
	order, position, _ := r.parts()
	if len(order) <= 1 {
		m |= lacksOrder
	}
	if len(position) <= 1 {
		m |= lacksPosition
	}
	return m
}

// borrowing returns r with the parts that it is marked to lack taken from lender, where higher.
func (r Rank) borrowing(lender Rank) Rank {
	order, position, arrival := r.parts()
	lentOrder, lentPosition, _ := lender.parts()
	if r.is(lacksOrder) && bytes.Compare(lentOrder, order) > 0 {
		order = lentOrder
	}
	if r.is(lacksPosition) && len(lentPosition) > 0 {
		position = lentPosition
	}
	return slices.Concat(order, position, arrival, r[len(r)-1:])
}

// Compare orders ranks. An empty one, as a row that somebody else wrote has, is the lowest.
func (r Rank) Compare(other Rank) int {
	return bytes.Compare(r[:max(0, len(r)-1)], other[:max(0, len(other)-1)])
}

// compareWithout orders ranks as if neither had the parts that skip marks.
func (r Rank) compareWithout(skip marks, other Rank) int {
	if skip&lacksBoth == 0 {
		return r.Compare(other)
	}
	order, position, arrival := r.parts()
	otherOrder, otherPosition, otherArrival := other.parts()
	if skip&lacksOrder != 0 {
		order = otherOrder
	}
	if skip&lacksPosition != 0 {
		position = otherPosition
	}
	return cmp.Or(bytes.Compare(order, otherOrder), bytes.Compare(position, otherPosition), bytes.Compare(arrival, otherArrival))
}

// versus orders r, which is marked, and another rank by the parts that r came with.
func (r Rank) versus(other Rank) int { return r.compareWithout(r.marks(), other) }

// Truncates holds the rank of each topic's latest truncate.
type Truncates map[string]Rank

// Add notes a truncate.
func (t Truncates) Add(r Rank) {
	if r = r.marked(lacksOrder); r.versus(t[string(r.Topic())]) > 0 {
		t[string(r.Topic())] = r
	}
}

// Remove reports whether a truncate came after the change of rank r.
func (t Truncates) Remove(r Rank) bool { return t.after(r) != nil }

func (t Truncates) after(r Rank) Rank {
	if len(t) == 0 {
		return nil
	}
	if truncate := t[string(r.Topic())]; truncate != nil && truncate.versus(r) > 0 {
		return truncate
	}
	return nil
}

// part reports whether a truncate came between two changes. The later one then starts
// afresh, even if its order_by is lower.
func (t Truncates) part(earlier, later Rank) bool {
	truncate := t.after(earlier)
	return truncate != nil && truncate.versus(later) < 0
}

// hides reports whether a change that a table has taken leaves nothing to do for another.
func (t Truncates) hides(taken, other Rank) bool {
	return len(taken) > 0 && !t.part(taken, other) && (taken.Compare(other) >= 0 || taken.versus(other) >= 0 || t.part(other, taken))
}
