// Package holds says what the columns of the cloud warehouses hold, where they are alike.
// Each test of a value returns a problem as a [schema.Rule]'s does.
package holds

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"landfall/internal/decode/json"
	"landfall/internal/scalar"
	"landfall/internal/schema"
)

// MaxScale is the most digits that a decimal has after its point.
const MaxScale = 37

const maxDepth = 1000

// Times is the rule of a column that keeps dates or microseconds. They have no bytes, so any bound will do.
var Times = schema.Rule{Test: Time, Usual: 1}

// Time tests a date or a timestamp.
func Time(v schema.Value) string {
	first, last := int64(scalar.MinMicros), int64(scalar.MaxMicros)
	if v.Kind == schema.Date {
		first, last = scalar.MinDays, scalar.MaxDays
	}
	if v.Int < first || v.Int > last {
		return "is outside the years 1 to 9999"
	}
	return ""
}

// JSON tests a document for a semi-structured column. A warehouse fails the whole load on a
// repeated name, and rounds a number that is neither a decimal nor a double. text, if set,
// tests each name and string, and must pass those that have no NUL and under 64 KiB.
func JSON(document []byte, text func([]byte) string) string {
	if len(document) < 64<<10 && json.Ordinary(document) {
		return ""
	}
	return examine(document, text)
}

func examine(document []byte, text func([]byte) string) string {
	d := jsontext.NewDecoder(bytes.NewBuffer(document))
	for {
		token, err := d.ReadToken()
		switch {
		case errors.Is(err, io.EOF):
			return ""
		case errors.Is(err, jsontext.ErrDuplicateName):
			return "repeats a name within an object, which the warehouse refuses"
		case err != nil:
			return "is not JSON that the warehouse takes"
		case d.StackDepth() > maxDepth:
			return "is nested more than 1,000 deep"
		case token.Kind() == '0' && !exact([]byte(token.String())):
			return "holds a number that the warehouse would round"
		case token.Kind() == '"' && text != nil:
			if problem := text([]byte(token.String())); problem != "" {
				return problem
			}
		}
	}
}

// exact reports whether a number survives: as a decimal if it has no exponent and fits one, or else as a double.
func exact(number []byte) bool {
	var n scalar.Number
	n.Scan(number)
	if before, after := n.Digits(); before+after <= schema.MaxPrecision && after <= MaxScale && !bytes.ContainsAny(number, "eE") {
		return true
	}
	_, fit := n.Double()
	return fit == scalar.Exact
}
