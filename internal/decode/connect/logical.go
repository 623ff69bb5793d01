package connect

import (
	"encoding/base64"
	"strconv"
	"time"

	"landfall/internal/decode/json"
	"landfall/internal/decode/plan"
	"landfall/internal/schema"
)

const (
	kafka    = "org.apache.kafka.connect.data."
	debezium = "io.debezium.time."
)

// Only its name gives a time's unit. Debezium's timestamps are those of columns with no zone.
var logicalTypes = map[string]Type{
	kafka + "Date":      date,
	kafka + "Time":      timeOfDay(time.Millisecond),
	kafka + "Timestamp": timestamp(time.Millisecond, schema.Timestamp),

	debezium + "Date":           date,
	debezium + "Time":           timeOfDay(time.Millisecond),
	debezium + "MicroTime":      timeOfDay(time.Microsecond),
	debezium + "NanoTime":       timeOfDay(time.Nanosecond),
	debezium + "Timestamp":      timestamp(time.Millisecond, schema.TimestampNTZ),
	debezium + "MicroTimestamp": timestamp(time.Microsecond, schema.TimestampNTZ),
	debezium + "NanoTimestamp":  timestamp(time.Nanosecond, schema.TimestampNTZ),
	debezium + "ZonedTimestamp": Plain(schema.Timestamp),
	debezium + "IsoTimestamp":   Plain(schema.Timestamp),

	"io.debezium.data.VariableScaleDecimal": {schema.Type{Kind: schema.Numeral}, convertVariableDecimal},
}

// Logical returns the logical type of the given name and parameters, if there is one.
func Logical(name string, parameters json.Value) (Type, bool) {
	if name == kafka+"Decimal" {
		return decimal(parameters)
	}
	t, ok := logicalTypes[name]
	return t, ok
}

func decimal(parameters json.Value) (Type, bool) {
	scale, err := strconv.ParseInt(string(parameters.Field("scale").Text()), 10, 32)
	precision, _ := strconv.Atoi(string(parameters.Field("connect.decimal.precision").Text()))
	if precision < max(int(scale), 1) || precision > schema.MaxPrecision || scale < 0 {
		precision = schema.MaxPrecision
	}
	t := Decimal(precision, max(int(scale), 0))
	if scale > schema.MaxPrecision {
		t = Plain(schema.Numeral)
	}
	t.convert = func(w *Walker, v json.Value, n *plan.Node) bool { return w.decimal(v, scale, n) }
	return t, err == nil
}

func convertVariableDecimal(w *Walker, v json.Value, n *plan.Node) bool {
	scale, ok := w.integer(v.Field("scale"))
	return ok && scale == int64(int32(scale)) && v.Len() == 2 && w.decimal(v.Field("value"), scale, n)
}

// decimal converts base64. A number needs no converting.
func (w *Walker) decimal(v json.Value, scale int64, n *plan.Node) bool {
	if v.Kind() != json.Text {
		return false
	}
	var err error
	if w.buffer, err = base64.StdEncoding.AppendDecode(w.buffer[:0], v.Text()); err != nil || len(w.buffer) == 0 {
		return false
	}
	n.Decimal(w.buffer, int(scale))
	return true
}

func (w *Walker) integer(v json.Value) (int64, bool) {
	if v.Kind() != json.Number || !w.number.Parse(v.Raw()) {
		return 0, false
	}
	return w.number.Int()
}

// counted returns a type whose values are written as a count of some unit.
func counted(kind schema.Kind, tell func(w *Walker, count int64, n *plan.Node)) Type {
	return Type{schema.Type{Kind: kind}, func(w *Walker, v json.Value, n *plan.Node) bool {
		count, ok := w.integer(v)
		if ok {
			tell(w, count, n)
		}
		return ok
	}}
}

var date = counted(schema.Date, func(_ *Walker, days int64, n *plan.Node) { n.Date(days) })

func timestamp(unit time.Duration, kind schema.Kind) Type {
	return counted(kind, func(_ *Walker, count int64, n *plan.Node) { n.Time(count, unit, kind) })
}

// timeOfDay writes hours, minutes and seconds. MySQL's may be negative, or beyond a day.
func timeOfDay(unit time.Duration) Type {
	perSecond := uint64(time.Second / unit)
	return counted(schema.String, func(w *Walker, count int64, n *plan.Node) {
		text, size := w.buffer[:0], uint64(count)
		if count < 0 {
			text, size = append(text, '-'), -size
		}
		seconds := size / perSecond
		if seconds < 10*3600 {
			text = append(text, '0')
		}
		text = strconv.AppendUint(text, seconds/3600, 10)
		text = append(text, ':', byte('0'+seconds/600%6), byte('0'+seconds/60%10), ':', byte('0'+seconds/10%6), byte('0'+seconds%10))
		if fraction := size % perSecond; fraction != 0 {
			point := len(text)
			text = strconv.AppendUint(text, perSecond+fraction, 10) // the leading 1 keeps the zeros
			text[point] = '.'
			for text[len(text)-1] == '0' {
				text = text[:len(text)-1]
			}
		}
		w.buffer = text
		n.Text(text)
	})
}
