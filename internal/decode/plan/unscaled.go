package plan

import (
	"bytes"
	"encoding/base64"
	"strconv"

	"landfall/internal/expr"
	"landfall/internal/scalar"
)

// Encoding says how text spells a decimal.
type Encoding string

// The encodings.
const (
	// Digits is a number in quotes.
	Digits Encoding = "digits"
	// Base64 is Kafka Connect's: the unscaled value in big-endian two's complement.
	Base64 Encoding = "base64"
	// Either takes whichever of the two the text can be, and refuses text that can be both.
	Either Encoding = "either"
)

// addUnscaled tells n, a column of decimals, a value in one of Connect's forms. It
// returns false for any other.
func (d *Declared) addUnscaled(n *Node, f expr.Form, value []byte) bool {
	if d.Encoding != Base64 && d.Encoding != Either || f == expr.Number || f == expr.Bool {
		return false
	}
	text, scale := value, n.column.Field.Type.Scale
	if f == expr.Raw {
		text, scale = cutVariableScale(value)
	}
	unscaled, err := base64.StdEncoding.AppendDecode(n.row.buffer[:0], text)
	if n.row.buffer = unscaled; err != nil || len(unscaled) == 0 {
		return false
	}
	var digits scalar.Number
	if d.Encoding == Either && digits.Parse(value) {
		n.row.fail("%w", &Misfit{d.From.String(), "holds " + strconv.Quote(string(value[:min(len(value), 60)])) +
			", which can be a number or base64: under columns, set its encoding to digits or base64"})
	} else {
		n.Decimal(unscaled, scale)
	}
	return true
}

// cutVariableScale takes apart Debezium's {"scale":2,"value":"BNI="}.
func cutVariableScale(json []byte) (text []byte, scale int) {
	rest, opens := bytes.CutPrefix(json, []byte(`{"scale":`))
	digits, rest, _ := bytes.Cut(rest, []byte(`,"value":"`))
	text, closes := bytes.CutSuffix(rest, []byte(`"}`))
	parsed, err := strconv.ParseInt(string(digits), 10, 32)
	if !opens || !closes || err != nil {
		return nil, 0
	}
	return text, int(parsed)
}
