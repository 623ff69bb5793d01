package plan

import (
	"fmt"
	"math"
	"strings"
	"time"

	"landfall/internal/batch"
	"landfall/internal/expr"
	"landfall/internal/scalar"
	"landfall/internal/schema"
)

// addTime adds the times that only a declared column takes: a count of its unit, and a
// time in UTC where the column has no zone.
func (d *Declared) addTime(to *batch.Column, value []byte) scalar.Fit {
	t := scalar.ParseTime(value)
	var count scalar.Number
	switch {
	case d.Unit == Day && count.Parse(value):
		days, whole := count.Int()
		if !whole || days < scalar.MinDays || days > scalar.MaxDays {
			return scalar.None
		}
		t.Micros, t.Fit = days*scalar.MicrosPerDay, scalar.Exact
	case d.Unit != 0 && count.Parse(value):
		scale := int(math.Round(math.Log10(float64(d.Unit) / float64(time.Microsecond))))
		micros, fit := count.Decimal(18, scale)
		t.Micros, _ = micros.Int()
		t.Fit = fit
	case t.Offset != 0 || to.Kind == schema.Timestamp:
		return scalar.None
	}
	if t.Fit != scalar.Exact || t.Micros < scalar.MinMicros || t.Micros > scalar.MaxMicros {
		return scalar.None
	}
	if to.Kind == schema.Date {
		if t.Micros%scalar.MicrosPerDay != 0 {
			return scalar.None
		}
		t.Micros /= scalar.MicrosPerDay
	}
	to.AddInt(t.Micros)
	return scalar.Exact
}

// Misfit is the error of a record whose value at Path the table cannot hold.
type Misfit struct{ Path, Problem string }

func (m *Misfit) Error() string { return m.Path + " " + m.Problem }

// refuse fails the row for a value that n's column cannot hold.
func (d *Declared) refuse(n *Node, f expr.Form, value []byte) {
	const shown = 60
	json := string(n.row.json(f, value))
	if len(json) > shown {
		json = strings.ToValidUTF8(json[:shown], "") + "..."
	}
	var count scalar.Number
	remedy, kind, t := "", n.column.Kind, scalar.ParseTime(value)
	switch {
	case kind.Text() && (!schema.FitsFolder(value) || string(value) == schema.NullFolder) && f == expr.Text:
		remedy = "; as a partition value, a folder's name cannot hold it"
	case kind.Time() && d.Unit == 0 && count.Parse(value):
		remedy = "; a number is a time only with a unit: s, ms, us or ns"
	case kind == schema.Timestamp && t.Fit != scalar.None && t.Zone == scalar.NoZone:
		remedy = "; it has no zone, so declare it as timestamp_ntz"
	case kind.Time() && t.Fit == scalar.Nearest:
		remedy = "; it is finer than microseconds"
	case kind == schema.String && len(value) == 0:
		remedy = "; this table cannot tell an empty partition value from null"
	}
	n.row.fail("%w", &Misfit{d.From.String(), fmt.Sprintf("holds %s, which column %q cannot hold exactly as %s%s", json, d.Column, n.column.Field.Type, remedy)})
}
