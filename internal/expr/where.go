package expr

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	maxWhereLength = 1 << 20
	maxWhereDepth  = 100
)

// Where is a condition in SQL over a record's values. Many goroutines may share it.
type Where struct {
	text   string
	fields []Selector
	test   test
}

// UnmarshalText reads a condition. A mistake is reported with its position.
func (w *Where) UnmarshalText(text []byte) error {
	if len(text) > maxWhereLength {
		return fmt.Errorf("the condition has %d bytes, and the limit is %d", len(text), maxWhereLength)
	}
	p := parser{text: string(text), indexes: map[string]int{}}
	p.next()
	p.accept("WHERE")
	test := p.or()
	if p.token.kind != endToken {
		p.expected("AND, OR or the end")
	}
	*w = Where{strings.TrimSpace(p.text), p.fields, test}
	return p.err
}

func (w *Where) String() string { return w.text }

// Fields returns the values that the condition looks at.
func (w *Where) Fields() []Selector { return w.fields }

// Matches reports whether the condition is true, and not false or unknown, of the values of Fields.
func (w *Where) Matches(values []*Value) bool { return w.test(values) == yes }

// parser reads on after a mistake as if the text had ended, and keeps only the first.
type parser struct {
	text    string
	token   token
	err     error
	depth   int
	fields  []Selector
	indexes map[string]int
}

func (p *parser) next() (taken token) {
	taken, p.token = p.token, tokenAt(p.text, p.token.at+len(p.token.text))
	return taken
}

func (p *parser) accept(word string) bool {
	found := p.token.is(word)
	if found {
		p.next()
	}
	return found
}

func (p *parser) expect(word string) {
	if !p.accept(word) {
		p.expected(word)
	}
}

func (p *parser) fail(t token, format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf("at position %d: %s", utf8.RuneCountInString(p.text[:t.at])+1, fmt.Sprintf(format, args...))
	}
	p.token = token{at: len(p.text)}
}

func (p *parser) expected(what string) {
	switch t := p.token; {
	case t.kind == endToken:
		p.fail(t, "expected %s, but the condition ends", what)
	case t.kind == badToken && (t.text == "'" || t.text == "`"):
		p.fail(t, "this %s is not closed", t.text)
	case t.kind == badToken && strings.ContainsAny(t.text, `"“”‘’`):
		p.fail(t, "put text in plain single quotes, and an odd field name in backticks")
	default:
		p.fail(t, "expected %s, but found %q", what, t.text)
	}
}

func (p *parser) or() test  { return anyOf(p.list("OR", p.and)) }
func (p *parser) and() test { return allOf(p.list("AND", p.not)) }

func (p *parser) list(separator string, item func() test) []test {
	tests := []test{item()}
	for p.accept(separator) {
		tests = append(tests, item())
	}
	return tests
}

func (p *parser) not() test {
	if p.depth++; p.depth > maxWhereDepth {
		p.fail(p.token, "the condition nests deeper than %d levels", maxWhereDepth)
	}
	defer func() { p.depth-- }()
	switch {
	case p.accept("NOT"):
		return negate(p.not())
	case p.accept("("):
		defer p.expect(")")
		return p.or()
	default:
		return p.predicate(p.operand())
	}
}

func (p *parser) predicate(left operand) test {
	if holds, ok := comparisons[p.token.text]; ok {
		sign, right := p.next(), p.operand()
		if left.isNull() || right.isNull() {
			p.fail(sign, "nothing compares with NULL: use IS NULL or IS NOT NULL")
		}
		return comparison(left, right, holds)
	}
	var t test
	is := p.accept("IS")
	negated := p.accept("NOT")
	switch {
	case is:
		t = p.is(left)
	case p.accept("IN"):
		p.expect("(")
		t = anyOf(p.list(",", func() test { return comparison(left, p.operand(), comparisons["="]) }))
		p.expect(")")
	case p.accept("BETWEEN"):
		low := comparison(left, p.operand(), comparisons[">="])
		p.expect("AND")
		t = allOf([]test{low, comparison(left, p.operand(), comparisons["<="])})
	case p.token.is("LIKE") || p.token.is("ILIKE"):
		t = p.like(left, p.next().is("ILIKE"))
	case negated:
		p.expected("IN, BETWEEN or LIKE")
	case left.literal != nil && left.literal.Form != Bool:
		p.expected("a comparison")
	default:
		t = comparison(left, literal(Bool, "true"), comparisons["="])
	}
	if negated {
		return negate(t)
	}
	return t
}

func (p *parser) is(left operand) test {
	switch {
	case p.accept("NULL"):
		return func(values []*Value) truth { return truthOf(left.value(values).Form <= Null) }
	case p.accept("MISSING"):
		return func(values []*Value) truth { return truthOf(left.value(values).Form == Missing) }
	case p.token.is("TRUE") || p.token.is("FALSE"):
		equal := comparison(left, p.operand(), comparisons["="])
		return func(values []*Value) truth { return truthOf(equal(values) == yes) }
	default:
		p.expected("NULL, MISSING, TRUE or FALSE")
		return nil
	}
}

func (p *parser) like(left operand, anyCase bool) test {
	at := p.token
	pattern, escape := p.quoted(), ""
	if p.accept("ESCAPE") {
		escape = p.quoted()
	}
	t, err := like(left, pattern, escape, anyCase)
	if err != nil {
		p.fail(at, "%v", err)
	}
	return t
}

func (p *parser) quoted() string {
	if p.token.kind != textToken {
		p.expected("text in single quotes")
		return ""
	}
	return p.next().unquoted()
}

var keywords = []string{"AND", "OR", "NOT", "IN", "IS", "BETWEEN", "LIKE", "ILIKE"}

func (p *parser) operand() operand {
	t := p.token
	if t.kind == endToken || t.kind >= signToken || slices.ContainsFunc(keywords, t.is) {
		p.expected("a field or a value")
		return operand{}
	}
	switch p.next(); {
	case t.kind == numberToken:
		return literal(Number, t.number())
	case t.kind == textToken:
		return literal(Text, t.unquoted())
	case t.is("TRUE") || t.is("FALSE"):
		return literal(Bool, strings.ToLower(t.text))
	case t.is("NULL"):
		return literal(Null, "")
	case (t.is("DATE") || t.is("TIMESTAMP")) && p.token.kind == textToken:
		at := literal(Text, p.quoted())
		if _, ok := instant(at.literal.Text); !ok {
			p.fail(t, "%q is not a date or time such as 2025-02-03 04:05:06", at.literal.Text)
		}
		return at
	case p.token.is("("):
		p.fail(t, "%s() is not known: there are no functions", t.text)
	}
	return p.field(t)
}

func (p *parser) field(t token) operand {
	selector, err := ParseSelector(t.text)
	if err != nil {
		p.fail(t, "%v", err)
	}
	i, known := p.indexes[selector.String()]
	if !known {
		i = len(p.fields)
		p.indexes[selector.String()], p.fields = i, append(p.fields, selector)
	}
	return operand{field: i}
}
