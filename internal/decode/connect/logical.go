package connect

import (
	"cmp"
	"encoding/base64"
	"strconv"
	"strings"

	"landfall/internal/decode/json"
	"landfall/internal/decode/logical"
	"landfall/internal/decode/plan"
	"landfall/internal/schema"
)

// Logical returns the logical type of the given name and parameters, if there is one.
func Logical(name string, parameters json.Value) (Type, bool) {
	switch {
	case name == logical.ConnectDecimal:
		return decimal(parameters)
	case name == logical.VariableDecimal:
		return Type{schema.Type{Kind: schema.Numeral}, convertVariableDecimal}, true
	case logical.IsInstant(name):
		return Plain(schema.Timestamp), true
	}
	// Avro's names, such as "date", have no package, and here might be anybody's.
	count, ok := logical.Counts[name]
	return counted(count), ok && strings.Contains(name, ".")
}

func decimal(parameters json.Value) (Type, bool) {
	scale, err := strconv.ParseInt(string(parameters.Field("scale").Text()), 10, 32)
	precision, _ := strconv.ParseInt(string(parameters.Field("connect.decimal.precision").Text()), 10, 32)
	column := logical.Decimal(cmp.Or(int(precision), schema.MaxPrecision), int(scale))
	return Type{column, func(w *Walker, v json.Value, n *plan.Node) bool { return w.decimal(v, scale, n) }}, err == nil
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

func counted(c logical.Count) Type {
	return Type{schema.Type{Kind: c.Kind}, func(w *Walker, v json.Value, n *plan.Node) bool {
		count, ok := w.integer(v)
		if ok {
			c.Put(n, count, &w.clock)
		}
		return ok
	}}
}
