package expr

import (
	"bytes"
	"cmp"
	"errors"
	"regexp"
	"strings"
	"unicode/utf8"

	"landfall/internal/scalar"
)

// truth is SQL's three values, in the order that makes AND the least and OR the greatest.
type truth int8

const (
	no truth = iota - 1
	unknown
	yes
)

func truthOf(b bool) truth {
	if b {
		return yes
	}
	return no
}

type test func(values []*Value) truth

func negate(t test) test { return func(values []*Value) truth { return -t(values) } }

func anyOf(tests []test) test { return until(yes, tests) }
func allOf(tests []test) test { return until(no, tests) }

// until returns decisive if any test does, else unknown if any does, else the opposite.
func until(decisive truth, tests []test) test {
	if len(tests) == 1 {
		return tests[0]
	}
	return func(values []*Value) truth {
		result := -decisive
		for _, t := range tests {
			switch t(values) {
			case decisive:
				return decisive
			case unknown:
				result = unknown
			}
		}
		return result
	}
}

// operand is a literal, or else an index into a record's values.
type operand struct {
	literal *Value
	field   int
}

func literal(f Form, text string) operand { return operand{literal: &Value{f, []byte(text)}} }

func (o operand) isNull() bool { return o.literal != nil && o.literal.Form == Null }

func (o operand) value(values []*Value) *Value {
	if o.literal != nil {
		return o.literal
	}
	return values[o.field]
}

// comparisons holds, by sign, whether it is true of less, equal and greater.
var comparisons = map[string][3]truth{
	"=": {no, yes, no}, "==": {no, yes, no}, "!=": {yes, no, yes}, "<>": {yes, no, yes},
	"<": {yes, no, no}, "<=": {yes, yes, no}, ">": {no, no, yes}, ">=": {no, yes, yes},
}

func comparison(left, right operand, holds [3]truth) test {
	return func(values []*Value) truth {
		if order, ok := compare(left.value(values), right.value(values)); ok {
			return holds[order+1]
		}
		return unknown
	}
}

// compare orders two values as their columns would be. Text is read as a number or a
// truth value where it meets one; values that cannot be brought together have no order.
func compare(a, b *Value) (order int, ok bool) {
	either := func(f Form) bool { return a.Form == f || b.Form == f }
	if min(a.Form, b.Form) <= Null || either(Raw) {
		return 0, false
	}
	if either(Bool) {
		x, y := boolOf(a.Text), boolOf(b.Text)
		return cmp.Compare(x, y), x != unknown && y != unknown
	}
	if either(Number) || !either(Text) {
		var x, y scalar.Number
		if ok = x.Parse(a.Text) && y.Parse(b.Text); ok {
			return x.Compare(&y), true
		} else if either(Number) {
			return 0, false
		}
	}
	if x, ok := instant(a.Text); ok {
		if y, ok := instant(b.Text); ok {
			return cmp.Or(cmp.Compare(x.Micros, y.Micros), bytes.Compare(x.Finer, y.Finer)), true
		}
	}
	return bytes.Compare(a.Text, b.Text), true
}

func boolOf(text []byte) truth {
	if is := bytes.EqualFold(text, []byte("true")); is || bytes.EqualFold(text, []byte("false")) {
		return truthOf(is)
	}
	return unknown
}

// moment is a time cut to microseconds, and the digits that were cut.
type moment struct {
	Micros int64
	Finer  []byte
}

// instant reads a date or a time, which is in UTC unless it has a zone.
func instant(text []byte) (moment, bool) {
	if days, ok := scalar.ParseDate(text); ok {
		return moment{Micros: days * scalar.MicrosPerDay}, true
	}
	t := scalar.ParseTime(text)
	m := moment{Micros: t.Micros}
	if t.Fit == scalar.Nearest {
		finer := text[len("2006-01-02T15:04:05.000000"):]
		m.Finer = bytes.TrimRight(finer[:len(finer)-len(bytes.TrimLeft(finer, "0123456789"))], "0")
		if finer[0] >= '5' && t.Micros < scalar.MaxMicros {
			m.Micros--
		}
	}
	return m, t.Fit != scalar.None
}

func like(left operand, pattern, escape string, anyCase bool) (test, error) {
	if utf8.RuneCountInString(escape) > 1 {
		return nil, errors.New("ESCAPE takes one character")
	}
	var re strings.Builder
	escaped := false
	for _, r := range pattern {
		switch {
		case !escaped && string(r) == escape:
			escaped = true
			continue
		case !escaped && r == '%':
			re.WriteString(".*")
		case !escaped && r == '_':
			re.WriteString(".")
		default:
			re.WriteString(regexp.QuoteMeta(string(r)))
		}
		escaped = false
	}
	if escaped {
		return nil, errors.New("the pattern ends in its escape character")
	}
	flags := "(?s)"
	if anyCase {
		flags = "(?si)"
	}
	compiled, err := regexp.Compile(flags + "^" + re.String() + "$")
	return func(values []*Value) truth {
		if v := left.value(values); v.Form > Null && v.Form != Raw {
			return truthOf(compiled.Match(v.Text))
		}
		return unknown
	}, err
}
