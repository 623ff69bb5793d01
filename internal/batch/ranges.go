package batch

import (
	"slices"

	"landfall/internal/schema"
)

// Range is some rows of a batch. Further down, it is some of a column's values or slots.
type Range struct {
	of         *Column
	start, end int32
}

// Range returns the rows from start up to, but not including, end.
func (b *Batch) Range(start, end int32) Range { return Range{&b.Column, start, end} }

// Length returns about how many bytes the rows' values fill.
func (r Range) Length() (length int) {
	for _, child := range r.of.Children {
		v := r.in(child)
		length += 12 * int(v.end-v.start) // each has its slot, and a number or a start
		switch {
		case child.Kind == schema.Struct:
			length += v.Length()
		case len(child.Starts) == 0, v.start == v.end:
		case child.Kind.Nested():
			length += v.contents(child.Slots).Length()
		default:
			text := v.contents(int32(len(child.Bytes)))
			length += int(text.end - text.start)
		}
	}
	return length
}

// AppendRanges copies rows from batches that have the same schema. It takes one column of all
// ranges at a time, so that the processor fetches many short ones at once.
func (b *Batch) AppendRanges(ranges ...Range) {
	for _, r := range ranges {
		b.At = appendCount(b.At, int32(len(b.At)), r.end-r.start)
	}
	b.appendSlotRanges(ranges)
}

// appendSlotRanges opens slots in c, and fills them as the given ones are.
func (c *Column) appendSlotRanges(slots []Range) {
	values := make([]Range, len(slots))
	for k, child := range c.Children {
		for i, r := range slots {
			values[i] = r.in(r.of.Children[k])
		}
		first := c.Slots
		for i, r := range slots {
			if v := values[i]; v.end-v.start == r.end-r.start {
				child.At = appendCount(child.At, first, r.end-r.start)
			} else {
				child.At = appendShifted(child.At, v.of.At[v.start:v.end], first-r.start)
			}
			first += r.end - r.start
		}
		child.appendValueRanges(slices.DeleteFunc(values, func(v Range) bool { return v.start == v.end }))
	}
	for _, r := range slots {
		c.Slots += r.end - r.start
	}
}

// in returns the values that child has in a range of slots.
func (r Range) in(child *Column) Range {
	if len(child.At) == int(r.of.Slots) {
		return Range{child, r.start, r.end}
	}
	start, _ := child.Find(r.start)
	end, _ := child.Find(r.end)
	return Range{child, int32(start), int32(end)}
}

// appendValueRanges copies ranges that are not empty, and overwrites them.
func (c *Column) appendValueRanges(values []Range) {
	switch {
	case len(values) == 0:
	case c.Kind == schema.Struct:
		c.appendSlotRanges(values)
	case c.Kind.Nested():
		first := c.Slots
		for i, v := range values {
			values[i] = v.contents(v.of.Slots)
			c.Starts = appendShifted(c.Starts, v.of.Starts[v.start:v.end], first-values[i].start)
			first += values[i].end - values[i].start
		}
		c.appendSlotRanges(values)
	case len(values[0].of.Ints) > 0:
		for _, v := range values {
			c.Ints = append(c.Ints, v.of.Ints[v.start:v.end]...)
		}
	case len(values[0].of.Floats) > 0:
		for _, v := range values {
			c.Floats = append(c.Floats, v.of.Floats[v.start:v.end]...)
		}
	default:
		first := int32(len(c.Bytes))
		for i, v := range values {
			values[i] = v.contents(int32(len(v.of.Bytes)))
			c.Starts = appendShifted(c.Starts, v.of.Starts[v.start:v.end], first-values[i].start)
			first += values[i].end - values[i].start
		}
		for _, v := range values {
			c.Bytes = append(c.Bytes, v.of.Bytes[v.start:v.end]...)
		}
	}
}

// contents returns the slots or bytes of a range of values, of which the column has all.
func (r Range) contents(all int32) Range {
	if int(r.end) < len(r.of.Starts) {
		all = r.of.Starts[r.end]
	}
	return Range{r.of, r.of.Starts[r.start], all}
}

func appendCount(to []int32, first, n int32) []int32 {
	for i := range n {
		to = append(to, first+i)
	}
	return to
}

func appendShifted(to, from []int32, by int32) []int32 {
	for _, v := range from {
		to = append(to, v+by)
	}
	return to
}
