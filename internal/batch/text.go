package batch

import (
	"encoding/base64"
	"math"
	"strconv"

	"landfall/internal/scalar"
	"landfall/internal/schema"
)

// AppendText appends value i as plain text: Binary as base64, nested values as JSON.
func (c *Column) AppendText(dst []byte, i int) []byte {
	switch c.Kind {
	case schema.Bool:
		return strconv.AppendBool(dst, c.Ints[i] != 0)
	case schema.Byte, schema.Short, schema.Int, schema.Long:
		return strconv.AppendInt(dst, c.Ints[i], 10)
	case schema.Float:
		return scalar.AppendFloat(dst, c.Floats[i], 32)
	case schema.Double:
		return scalar.AppendFloat(dst, c.Floats[i], 64)
	case schema.Decimal:
		return scalar.Decimal(c.BytesAt(i)).Append(dst, c.Field.Type.Scale)
	case schema.Date:
		return scalar.AppendDate(dst, c.Ints[i])
	case schema.Timestamp:
		return scalar.AppendTime(dst, c.Ints[i])
	case schema.TimestampNTZ:
		dst = scalar.AppendTime(dst, c.Ints[i])
		return dst[:len(dst)-len("Z")]
	case schema.String, schema.Numeral, schema.JSON:
		return append(dst, c.BytesAt(i)...)
	case schema.Binary:
		return base64.StdEncoding.AppendEncode(dst, c.BytesAt(i))
	default:
		return c.AppendJSON(dst, i)
	}
}

// AppendJSON appends value i, or row i of a batch, as JSON. Text stays a JSON string
// whatever it holds, as other readers of the table see it.
func (c *Column) AppendJSON(dst []byte, i int) []byte {
	switch {
	case c.Kind.Nested():
		return c.appendNested(dst, i)
	case c.Kind.Text():
		return scalar.AppendQuoted(dst, c.BytesAt(i))
	case c.Kind > schema.Decimal, len(c.Floats) > 0 && (math.IsNaN(c.Floats[i]) || math.IsInf(c.Floats[i], 0)):
		return append(c.AppendText(append(dst, '"'), i), '"')
	default:
		return c.AppendText(dst, i)
	}
}

func (c *Column) appendNested(dst []byte, i int) []byte {
	brackets := "{}"
	if c.Kind == schema.List {
		brackets = "[]"
	}
	dst = append(dst, brackets[0])
	start := len(dst)
	from, to := c.SlotsAt(i)
	for slot := from; slot < to; slot++ {
		switch c.Kind {
		case schema.List:
			dst = append(c.Children[0].appendSlot(dst, slot), ',')
		case schema.Map:
			dst = scalar.AppendQuoted(dst, c.Children[0].AppendText(nil, int(slot)))
			dst = append(c.Children[1].appendSlot(append(dst, ':'), slot), ',')
		default:
			for _, child := range c.Children {
				dst = append(scalar.AppendQuoted(dst, child.Field.Name), ':')
				dst = append(child.appendSlot(dst, slot), ',')
			}
		}
	}
	return append(dst[:max(start, len(dst)-len(","))], brackets[1])
}

func (c *Column) appendSlot(dst []byte, slot int32) []byte {
	if i, ok := c.Find(slot); ok {
		return c.AppendJSON(dst, i)
	}
	return append(dst, "null"...)
}
