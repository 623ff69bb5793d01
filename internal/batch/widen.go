package batch

import (
	"cmp"
	"slices"
	"strconv"

	"landfall/internal/fault"
	"landfall/internal/scalar"
	"landfall/internal/schema"
)

// Convert returns the rows of b under a later schema, sharing b's memory. An integer
// that its widened column cannot hold leaves the nearest double there, and is rescued.
func Convert(b *Batch, to *schema.Schema) (*Batch, error) {
	converted := New(to)
	var w widener
	if err := w.adopt(&converted.Column, &b.Column); err != nil {
		return nil, err
	}
	if len(w.inexact) == 0 {
		return converted, nil
	}
	rescued := converted.Child(schema.RescuedColumn)
	if rescued == nil || !rescued.Field.Own {
		first := w.inexact[0]
		return nil, fault.Final("widen %s to double: it holds %d, which a double cannot, and the table has no %s column", first.path, first.value, schema.RescuedColumn)
	}
	w.rescue(rescued, converted.Slots)
	return converted, nil
}

type widener struct{ inexact []inexact }

type inexact struct {
	row   int32
	path  string
	value int64
}

func (w *widener) adopt(c, from *Column) error {
	c.At, c.Slots = from.At, from.Slots
	switch {
	case c.Kind == schema.Double && whole(from.Kind):
		w.widen(c, from)
	case c.Kind == from.Kind && c.Field.Type.Scale == from.Field.Type.Scale,
		whole(c.Kind) && whole(from.Kind) && c.Kind > from.Kind, c.Kind == schema.Double && from.Kind == schema.Float:
		c.Ints, c.Floats, c.Bytes, c.Starts = from.Ints, from.Floats, from.Bytes, from.Starts
	case c.Kind != schema.Decimal || !whole(from.Kind) && from.Kind != schema.Decimal || !rescale(c, from):
		return fault.Final("column %q cannot change from %s to %s", from.Field.Name, from.Field.Type, c.Field.Type)
	}
	for i, child := range from.Children {
		j := c.Field.Type.Match(from.Field.Type, i)
		if j < 0 {
			return fault.Final("column %q is missing from the new schema", child.Field.Name)
		}
		if err := w.adopt(c.Children[j], child); err != nil {
			return err
		}
	}
	return nil
}

func whole(k schema.Kind) bool { return k >= schema.Byte && k <= schema.Long }

// rescale gives the Decimal column c the numbers of from, if it holds them all.
func rescale(c, from *Column) bool {
	var n scalar.Number
	for i := range from.At {
		n.Scan(from.AppendText(n.Text[:0], i))
		v, fit := n.Decimal(c.Field.Type.Precision, c.Field.Type.Scale)
		if fit != scalar.Exact {
			return false
		}
		c.AppendBytes(v[:])
	}
	return true
}

func (w *widener) widen(c, from *Column) {
	c.Floats = make([]float64, len(from.Ints))
	for i, v := range from.Ints {
		f := float64(v)
		c.Floats[i] = f
		if f >= 1<<63 || int64(f) != v {
			path, row := from.PathAt(from.At[i])
			w.inexact = append(w.inexact, inexact{row, path, v})
		}
	}
}

func (w *widener) rescue(c *Column, rows int32) {
	slices.SortStableFunc(w.inexact, func(a, b inexact) int { return cmp.Compare(a.row, b.row) })
	earlier, pending := *c, w.inexact
	c.At, c.Starts, c.Bytes = nil, nil, nil
	var r Rescue
	for row := range rows {
		r.Reset(nil)
		if i, ok := earlier.Find(row); ok {
			r.Reset(earlier.BytesAt(i))
		}
		for ; len(pending) > 0 && pending[0].row == row; pending = pending[1:] {
			r.Add(pending[0].path, strconv.AppendInt(nil, pending[0].value, 10))
		}
		if len(r.JSON()) > 0 {
			c.At = append(c.At, row)
			c.AppendBytes(r.JSON())
		}
	}
}
