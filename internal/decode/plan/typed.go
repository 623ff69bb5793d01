package plan

import (
	"encoding/base64"
	"math"
	"math/big"
	"strconv"
	"time"

	"landfall/internal/expr"
	"landfall/internal/scalar"
	"landfall/internal/schema"
)

// These methods take the values of formats that state their types. One that does not
// suit its column goes on as the text that JSON would give it.

// Int takes a whole number.
func (n *Node) Int(v int64) {
	if n.direct == schema.Long || n.direct == schema.Int && v == int64(int32(v)) {
		n.column.AddInt(v)
	} else if !n.Ignored() {
		n.putText(expr.Number, strconv.AppendInt(n.row.text[:0], v, 10))
	}
}

// Float takes a floating-point number of 32 or 64 bits.
func (n *Node) Float(v float64, bits int) {
	switch {
	case n.direct == schema.Double, n.direct == schema.Float && bits == 32:
		n.column.AddFloat(v)
	case n.Ignored():
	case math.IsNaN(v) || math.IsInf(v, 0):
		n.putText(expr.Text, scalar.AppendFloat(n.row.text[:0], v, bits))
	default:
		n.putText(expr.Number, scalar.AppendFloat(n.row.text[:0], v, bits))
	}
}

// Bytes takes binary data.
func (n *Node) Bytes(v []byte) {
	if n.direct == schema.Binary {
		n.column.AddBytes(v)
	} else if record, ok := n.role.(whole); ok { // or it would go to base64 and back
		record.value().Bytes(v)
	} else if !n.Ignored() {
		n.putText(expr.Text, base64.StdEncoding.AppendEncode(n.row.text[:0], v))
	}
}

// Decimal takes unscaled, which is big-endian two's complement, over ten to the power of scale.
func (n *Node) Decimal(unscaled []byte, scale int) {
	// Writing out a longer one takes time that grows with the square of its length.
	const longest, plainScale = 1024, 100
	d, fits := scalar.DecimalFromBytes(unscaled)
	switch {
	case fits && n.direct == schema.Decimal && n.column.AddDecimal(d, scale), n.Ignored():
	case fits && scale >= 0 && scale <= plainScale:
		n.putText(expr.Number, d.Append(n.row.text[:0], scale))
	case len(unscaled) > longest:
		n.row.fail("a decimal has %d bytes, and the limit is %d", len(unscaled), longest)
	default:
		v := new(big.Int).SetBytes(unscaled)
		if len(unscaled) > 0 && unscaled[0] >= 0x80 {
			v.Sub(v, new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))))
		}
		n.putText(expr.Number, strconv.AppendInt(append(v.Append(n.row.text[:0], 10), 'e'), -int64(scale), 10))
	}
}

// Date takes days since 1970. Beyond the years 1 to 9999 it is rescued.
func (n *Node) Date(days int64) {
	switch inRange := days >= scalar.MinDays && days <= scalar.MaxDays; {
	case inRange && n.direct == schema.Date:
		n.column.AddInt(days)
	case inRange:
		n.putText(expr.Text, scalar.AppendDate(n.row.text[:0], days))
	default:
		n.Int(days)
	}
}

// Time takes count units since 1970, as kind: Timestamp or TimestampNTZ. The unit divides
// a second. Beyond the years 1 to 9999 the count is rescued.
func (n *Node) Time(count int64, unit time.Duration, kind schema.Kind) {
	var seconds, nanos int64
	switch unit { // dividing by a constant is several times faster
	case time.Millisecond:
		seconds, nanos = count/1e3, count%1e3*1e6
	case time.Microsecond:
		seconds, nanos = count/1e6, count%1e6*1e3
	default:
		seconds, nanos = count/int64(time.Second/unit), count%int64(time.Second/unit)*int64(unit)
	}
	if !n.Instant(seconds, nanos, kind) {
		n.Int(count)
	}
}

// Instant is Time for seconds and under a second of nanoseconds. Beyond the years 1 to
// 9999 it takes nothing and returns false.
func (n *Node) Instant(seconds, nanos int64, kind schema.Kind) bool {
	if nanos < 0 {
		seconds, nanos = seconds-1, nanos+1e9
	}
	switch {
	case seconds < scalar.MinMicros/1e6 || seconds > scalar.MaxMicros/1_000_000:
		return false
	case n.direct == kind && nanos%1000 == 0:
		n.column.AddInt(seconds*1e6 + nanos/1000)
	case n.Ignored():
	case kind == schema.TimestampNTZ:
		n.putText(expr.Text, time.Unix(seconds, nanos).UTC().AppendFormat(n.row.text[:0], "2006-01-02T15:04:05.999999999"))
	default:
		n.putText(expr.Text, time.Unix(seconds, nanos).UTC().AppendFormat(n.row.text[:0], time.RFC3339Nano))
	}
	return true
}

// Loose takes valid UTF-8 of no stated type, as in CSV: 12 may be a number or text.
func (n *Node) Loose(v []byte) {
	switch n.direct {
	case schema.String:
		n.column.AddBytes(v)
		return
	case schema.Long, schema.Double:
		if n.row.number.Parse(v) && n.addExact(&n.row.number) {
			return
		}
	case schema.Timestamp:
		if n.addTimestamp(v) {
			return
		}
	case schema.Bool:
		if truth := string(v) == "true"; truth || string(v) == "false" {
			n.column.AddBool(truth)
			return
		}
	}
	n.role.put(n, expr.Loose, v)
}

// Single returns the node for a value that would be a list if it came more than once,
// as an XML element would. Where the column is a list, it is a list of one.
func (n *Node) Single() *Node { return n.role.single(n) }

// Structured reports whether the value's column is a struct, or a path leads on to one of its fields.
func (n *Node) Structured() bool { return n.direct == schema.Struct || n.Passed() }

// Passed reports whether paths lead through the value by name, and so expect no list.
func (n *Node) Passed() bool {
	r, ok := n.role.(*route)
	return ok && len(r.elements) == 0 && len(n.fields.byName) > 0
}

// Compared reports whether a filter looks at the value itself. It may then be told twice,
// and the filter sees the last.
func (n *Node) Compared() bool {
	r, ok := n.role.(*route)
	return ok && r.found != nil
}

func (n *Node) putText(f expr.Form, text []byte) {
	n.row.text = text
	n.role.put(n, f, text)
}
