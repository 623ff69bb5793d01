package jsonschema

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"landfall/internal/registry"
)

// maker makes schemas and values from so few parts that they often meet.
type maker struct{ *rand.Rand }

func (m maker) pick(from ...string) string { return from[m.IntN(len(from))] }

func (m maker) several(most int, one func() string) string {
	parts := make([]string, m.IntN(most+1))
	for i := range parts {
		parts[i] = one()
	}
	return strings.Join(parts, ",")
}

func (m maker) name() string { return m.pick(`"a"`, `"b"`, `"c"`, `"\u0061"`) }

func (m maker) number() string {
	return m.pick("0", "-0", "-0.0", "1", "1.0", "2", "-3", "0.1", "0.3", "1.5", "15e-1", "1e2", "0.10000000000000000001", "1e-400", "1e400",
		"9007199254740992", "9007199254740993", "1e19", "10000000000000000000.5", "-9223372036854775808")
}

func (m maker) value(depth int) string {
	switch choice := m.IntN(7); {
	case choice == 0:
		return m.pick("null", "true", "false")
	case choice == 1 && depth > 0:
		return "[" + m.several(3, func() string { return m.value(depth - 1) }) + "]"
	case choice <= 3 && depth > 0:
		return "{" + m.several(3, func() string { return m.name() + ":" + m.value(depth-1) }) + "}"
	case choice%2 == 0:
		return m.number()
	default:
		return m.pick(`""`, `"a"`, `"\u0061"`, `"ab"`, `"é"`, `"😀😀"`, `"a\n"`, `"\ud800"`, `"1"`, `"null"`)
	}
}

func (m maker) schema(depth int) string {
	if depth == 0 {
		return m.pick("true", "false", `{"$ref":"#"}`, `{"type":"integer"}`, `{"type":"string"}`, "{}")
	}
	return "{" + m.several(3, func() string { return m.keyword(depth - 1) }) + "}"
}

func (m maker) keyword(depth int) string {
	inner := func() string { return m.schema(depth) }
	kind := func() string {
		return m.pick(`"null"`, `"boolean"`, `"integer"`, `"number"`, `"string"`, `"array"`, `"object"`)
	}
	keywords := []func() string{
		func() string { return `"type":` + m.pick(kind(), "["+kind()+","+kind()+"]") },
		func() string { return m.pick(`"const":`+m.value(1), `"enum":[`+m.value(1)+","+m.value(0)+"]") },
		func() string {
			return m.pick(`"minimum":`, `"maximum":`, `"exclusiveMinimum":`, `"exclusiveMaximum":`, `"multipleOf":`) + m.number()
		},
		func() string {
			return m.pick(`"minLength":`, `"maxLength":`, `"minItems":`, `"maxItems":`, `"minProperties":`) + m.pick("0", "1", "2")
		},
		func() string {
			return m.pick(`"pattern":"^a$"`, `"pattern":"b|é"`, `"pattern":"^(?!a)"`, `"uniqueItems":true`, `"format":"date"`, `"format":"regex"`)
		},
		func() string { return `"required":[` + m.name() + "]" },
		func() string {
			return `"properties":{` + m.several(2, func() string { return m.name() + ":" + inner() }) + "}"
		},
		func() string { return m.pick(`"additionalProperties":`, `"items":`, `"not":`, `"contains":`) + inner() },
		func() string { return m.pick(`"allOf":[`, `"anyOf":[`, `"oneOf":[`) + inner() + "," + inner() + "]" },
		func() string { return `"if":` + inner() + m.pick(`,"then":`, `,"else":`) + inner() },
		func() string { return `"$ref":"#/$defs/d"` },
	}
	return keywords[m.IntN(len(keywords))]()
}

// compare checks that the checker, where it is sure, says what the library says, and counts its verdicts.
func compare(t *testing.T, seed uint64, verdicts map[verdict]int) {
	m := maker{rand.New(rand.NewPCG(seed, 0))}
	draft := m.pick("http://json-schema.org/draft-06/schema#", "http://json-schema.org/draft-07/schema#", "https://json-schema.org/draft/2019-09/schema", "https://json-schema.org/draft/2020-12/schema")
	text := fmt.Sprintf(`{"$schema":%q,"$defs":{"d":%s},%s,%s}`, draft, m.schema(1), m.keyword(2), m.keyword(1))
	f, err := Compile(registry.Document{Text: text})
	if err != nil {
		return // such as a negative multipleOf
	}
	s := f.NewScanner().(*scanner)
	for range 40 {
		if s.value, err = s.tape.Read([]byte(m.value(2))); err != nil {
			t.Fatal(err)
		}
		got := s.checker.record(s.rule, s.value)
		verdicts[got]++
		if err := s.validate(); got != unsure && got != verdictOf(err == nil) {
			t.Fatalf("seed %d: under %s, %s got %d, and the library says %v", seed, text, s.value.Raw(), got, err)
		}
	}
}

func TestCheckerAgreesWithTheLibrary(t *testing.T) {
	verdicts := map[verdict]int{}
	for seed := range uint64(1500) {
		compare(t, seed, verdicts)
	}
	if min(verdicts[valid], verdicts[invalid]) < 2*verdicts[unsure] || verdicts[unsure] == 0 {
		t.Errorf("too few of some verdict to prove anything: %v", verdicts)
	}
}

func FuzzChecker(f *testing.F) {
	f.Add(uint64(1099511627532)) // "if" beside a $ref of draft 7
	f.Fuzz(func(t *testing.T, seed uint64) { compare(t, seed, map[verdict]int{}) })
}

func TestLongEnumsAreSearched(t *testing.T) {
	var sorted []string
	for i := 100; i < 300; i += 2 {
		sorted = append(sorted, fmt.Sprint(i))
	}
	for i := 90; i < 310; i++ {
		if got := holdsText(sorted, fmt.Append(nil, i)); got != (i >= 100 && i < 300 && i%2 == 0) {
			t.Errorf("%d: got %v", i, got)
		}
	}
}

func FuzzPatternStates(f *testing.F) {
	for _, source := range []string{`^[A-Z]{2}$`, `a+b|c$`, `^$`, ``, `(?i)k.*\d$`, `^a|b$|^(c*)*$`, `\bx`, `(?m)^a$`, `$^`} {
		for _, text := range []string{"", "DE", "aab", "xK\n1", "k1", "é c", "ccc", "b\na"} {
			f.Add(source, text)
		}
	}
	f.Fuzz(func(t *testing.T, source, text string) {
		linear, err := regexp.Compile(source)
		if err != nil {
			return
		}
		p := &pattern{source: source, linear: linear}
		if p.prepare(); p.match([]byte(text)) != linear.MatchString(text) {
			t.Errorf("%q on %q: want %v", source, text, linear.MatchString(text))
		}
	})
}
