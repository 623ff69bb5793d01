package batch

import (
	"bytes"
	"slices"

	"landfall/internal/schema"
)

// Lookup returns the column that names lead to through structs, or nil.
func (b *Batch) Lookup(names []string) *Column {
	c := &b.Column
	for _, name := range names {
		if c == nil || c.Kind != schema.Struct {
			return nil
		}
		c = c.Child(name)
	}
	return c
}

// FindRow returns the index of a row's value, and false for null. Only structs may lie above c.
func (c *Column) FindRow(row int32) (int, bool) {
	if c.parent == nil {
		return int(row), true
	}
	slot, ok := c.parent.FindRow(row)
	if !ok {
		return 0, false
	}
	return c.Find(int32(slot))
}

// FillBlanks gives a text column empty text in every slot of its parent where it is null.
func (c *Column) FillBlanks() {
	if len(c.At) == int(c.parent.Slots) {
		return
	}
	// Earlier rows are full already, so only this row's values can be out of place.
	full := len(c.At)
	for full > 0 && c.At[full-1] != int32(full-1) {
		full--
	}
	moved := map[int32][]byte{}
	for i := full; i < len(c.At); i++ {
		moved[c.At[i]] = bytes.Clone(c.BytesAt(i))
	}
	c.Truncate(full)
	for slot := int32(full); slot < c.parent.Slots; slot++ {
		c.At = append(c.At, slot)
		c.AppendBytes(moved[slot])
	}
}

// Append copies the given rows of from, which has the same schema.
func (b *Batch) Append(from *Batch, rows []int32) {
	b.appendSlots(&from.Column, rows, b.Slots)
}

// Pick returns a copy of the given rows, which must never change, and the memory that it holds.
// Columns with no null share one At, which saves a quarter of a usual row.
func (b *Batch) Pick(rows []int32) (picked *Batch, size int64) {
	picked = New(b.Schema)
	picked.At = make([]int32, 0, len(rows)) // each full column writes the same numbers to it
	for i, from := range b.Children {
		if len(from.At) == int(b.Slots) {
			picked.Children[i].At = picked.At
		}
	}
	picked.Append(b, rows)
	size = picked.Size()
	return picked, size - picked.shareAt(picked.At)
}

// shareAt returns the bytes that it frees. all counts up from 0.
func (c *Column) shareAt(all []int32) (freed int64) {
	for _, child := range c.Children {
		if n := len(child.At); n == int(c.Slots) && n <= len(all) {
			freed, child.At = freed+4*int64(cap(child.At)), all[:n:n]
		}
		freed += child.shareAt(all)
	}
	return freed
}

// appendSlots copies the values that from has in slots, to the slots from first on.
func (c *Column) appendSlots(from *Column, slots []int32, first int32) {
	if len(from.At) == 0 {
		return
	}
	if !c.Kind.Nested() && len(from.At) == int(from.parent.Slots) {
		c.appendFull(from, slots, first)
		return
	}
	var inner []int32
	for n, slot := range slots {
		i, ok := from.Find(slot)
		if !ok {
			continue
		}
		c.At = append(c.At, first+int32(n))
		if !c.Kind.Nested() {
			c.appendValue(from, i)
			continue
		}
		if c.Kind != schema.Struct {
			c.Starts = append(c.Starts, c.Slots+int32(len(inner)))
		}
		for s, end := from.SlotsAt(i); s < end; s++ {
			inner = append(inner, s)
		}
	}
	for i, child := range c.Children {
		child.appendSlots(from.Children[i], inner, c.Slots)
	}
	c.Slots += int32(len(inner))
}

// appendFull is appendSlots for a scalar column with no null, whose slots are its indexes.
func (c *Column) appendFull(from *Column, slots []int32, first int32) {
	c.At = slices.Grow(c.At, len(slots))
	for n := range slots {
		c.At = append(c.At, first+int32(n))
	}
	switch {
	case len(from.Ints) > 0:
		c.Ints = pick(c.Ints, from.Ints, slots)
	case len(from.Floats) > 0:
		c.Floats = pick(c.Floats, from.Floats, slots)
	default:
		size := 0 // adding it up also fetches scattered values into the cache, many at once
		for _, i := range slots {
			size += lengthSize + len(from.BytesAt(int(i)))
		}
		c.Starts, c.Bytes = slices.Grow(c.Starts, len(slots)), slices.Grow(c.Bytes, size)
		for _, i := range slots {
			c.AppendBytes(from.BytesAt(int(i)))
		}
	}
}

func pick[T any](to, from []T, indexes []int32) []T {
	to = slices.Grow(to, len(indexes))
	for _, i := range indexes {
		to = append(to, from[i])
	}
	return to
}

func (c *Column) appendValue(from *Column, i int) {
	switch {
	case len(from.Ints) > 0:
		c.Ints = append(c.Ints, from.Ints[i])
	case len(from.Floats) > 0:
		c.Floats = append(c.Floats, from.Floats[i])
	default:
		c.AppendBytes(from.BytesAt(i))
	}
}

// AddFrom adds a copy of value i of from, which has the same type.
func (c *Column) AddFrom(from *Column, i int) { c.appendSlots(from, from.At[i:i+1], c.parent.Slots-1) }

// Clone returns a copy of b that shares no memory with it.
func (b *Batch) Clone() *Batch {
	clone := New(b.Schema)
	clone.copy(&b.Column)
	return clone
}

func (c *Column) copy(from *Column) {
	c.At, c.Starts, c.Slots = slices.Clone(from.At), slices.Clone(from.Starts), from.Slots
	c.Ints, c.Floats, c.Bytes = slices.Clone(from.Ints), slices.Clone(from.Floats), slices.Clone(from.Bytes)
	for i, child := range c.Children {
		child.copy(from.Children[i])
	}
}
