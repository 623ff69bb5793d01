package jsonschema

import (
	"bytes"
	"cmp"
	"slices"
	"unicode/utf8"

	"landfall/internal/decode/json"
	"landfall/internal/decode/plan"
	"landfall/internal/scalar"
)

// verdict is what the library would say of a value. In this order, "and" is min and "or" is max.
type verdict int8

const (
	invalid verdict = iota - 1
	unsure
	valid
)

func verdictOf(ok bool) verdict {
	if ok {
		return valid
	}
	return invalid
}

// checker holds values to rules, with no allocation.
type checker struct {
	number scalar.Number
	// depth and fuel end the work where references loop or multiply.
	depth, fuel int
}

func (c *checker) record(r *rule, v json.Value) verdict {
	c.depth, c.fuel = 0, 1000+16*len(v.Raw())
	return c.check(r, v)
}

func (c *checker) check(r *rule, v json.Value) verdict {
	kind := v.Kind()
	switch {
	case r.kinds&kind == 0:
		return invalid
	case r.simple && (kind != json.Number || r.kinds&fraction != 0):
		return valid
	case r.unknown:
		return unsure
	}
	result := valid
	switch kind {
	case json.Number:
		result = c.checkNumber(r, v)
	case json.Text:
		result = checkText(r, v)
	case json.List:
		result = c.checkList(r, v)
	case json.Object:
		result = c.checkObject(r, v)
	}
	for i := range r.choices {
		result = min(result, c.choose(&r.choices[i], v))
	}
	if r.combine && result != invalid {
		if c.fuel--; c.fuel < 0 || c.depth > 4*plan.MaxDepth {
			return unsure
		}
		c.depth++
		result = min(result, c.combine(r, v))
		c.depth--
	}
	return result
}

func (c *checker) combine(r *rule, v json.Value) verdict {
	result := valid
	for _, part := range r.all {
		if result = min(result, c.check(part, v)); result == invalid {
			return invalid
		}
	}
	if r.any != nil {
		best := invalid
		for i := 0; i < len(r.any) && best != valid; i++ {
			best = max(best, c.check(r.any[i], v))
		}
		result = min(result, best)
	}
	if r.one != nil {
		result = min(result, c.exactlyOne(r.one, v))
	}
	if r.not != nil {
		result = min(result, -c.check(r.not, v))
	}
	if r.ifs[0] != nil {
		switch c.check(r.ifs[0], v) {
		case valid:
			result = min(result, c.check(r.ifs[1], v))
		case invalid:
			result = min(result, c.check(r.ifs[2], v))
		default:
			result = min(result, unsure)
		}
	}
	return result
}

func (c *checker) exactlyOne(branches []*rule, v json.Value) verdict {
	matches := 0
	for _, branch := range branches {
		switch c.check(branch, v) {
		case valid:
			matches++
		case unsure:
			return unsure
		}
	}
	return verdictOf(matches == 1)
}

// choose follows checkNumber, which has parsed a number.
func (c *checker) choose(among *choice, v json.Value) verdict {
	switch kind := v.Kind(); {
	case among.kinds&kind == 0:
		return invalid
	case kind == json.Text:
		return verdictOf(holdsText(among.texts, v.Text()))
	case kind == json.Number && !modest(v.Raw()), kind == json.List, kind == json.Object:
		return unsure
	case kind == json.Number:
		return verdictOf(slices.ContainsFunc(among.numbers, func(n scalar.Number) bool { return c.number.Compare(&n) == 0 }))
	default:
		return verdictOf(among.words[string(v.Raw())])
	}
}

// holdsText searches sorted, going through a few in turn since unequal lengths compare fastest.
func holdsText(sorted []string, text []byte) bool {
	const few = 16
	for len(sorted) > few {
		if half := len(sorted) / 2; string(text) < sorted[half] {
			sorted = sorted[:half]
		} else {
			sorted = sorted[half:]
		}
	}
	for _, s := range sorted {
		if s == string(text) {
			return true
		}
	}
	return false
}

func (c *checker) checkNumber(r *rule, v json.Value) verdict {
	n, result := &c.number, valid
	if n.Parse(v.Raw()); !n.Whole && r.kinds&fraction == 0 {
		if _, whole := n.Int(); !whole {
			// One that is no int64 has a fraction, unless it is large or minus zero.
			near, _ := n.Double()
			return min(unsure, verdictOf(near == 0 || near > 1e18 || near < -1e18))
		}
	}
	if r.bounds != nil {
		near, fit := n.Double()
		if fit == scalar.None {
			return unsure
		}
		for i := range r.bounds {
			// Rounding keeps the order of two numbers, unless it makes them equal.
			b := &r.bounds[i]
			order := cmp.Compare(near, b.near)
			if order == 0 {
				order = n.Compare(&b.limit)
			}
			result = min(result, verdictOf(order == b.side || order == 0 && b.inclusive))
		}
	}
	if m := r.multipleOf; m != nil {
		unscaled, ok := unscale(n, m.scale)
		if !ok {
			return min(result, unsure)
		}
		result = min(result, verdictOf(unscaled%m.unscaled == 0))
	}
	return result
}

func checkText(r *rule, v json.Value) verdict {
	text := v.Text()
	// A character takes one to four bytes, which mostly settles it.
	if !r.length.holds(len(text)) || (len(text)+3)/4 < r.length.least {
		if !r.length.holds(utf8.RuneCount(text)) {
			return invalid
		}
	}
	return verdictOf(r.pattern == nil || r.pattern.match(text))
}

func (c *checker) checkList(r *rule, v json.Value) verdict {
	result, count := valid, 0
	for element := range v.Elements() {
		if result = min(result, c.check(r.items, element)); result == invalid {
			return invalid
		}
		count++
	}
	if r.unique {
		result = min(result, distinct(v, count))
	}
	return min(result, verdictOf(r.count.holds(count)))
}

// distinct passes a short list of values that are equal only if they are written alike.
func distinct(list json.Value, count int) verdict {
	const short = 32
	if count > short {
		return unsure
	}
	var seen [short][]byte
	count = 0
	for element := range list.Elements() {
		raw := element.Raw()
		plain := element.Kind() == json.Text && bytes.IndexByte(raw, '\\') < 0 || element.Kind() == json.Number && !bytes.ContainsAny(raw, "-.eE")
		if !plain || slices.ContainsFunc(seen[:count], func(other []byte) bool { return bytes.Equal(raw, other) }) {
			return unsure
		}
		seen[count] = raw
		count++
	}
	return valid
}

func (c *checker) checkObject(r *rule, v json.Value) verdict {
	var seen [maxProperties / 64]uint64
	result, required, i := valid, 0, 0
	for key, value := range v.Fields() {
		known, inner := true, r.others
		if i >= len(r.properties) || !key.Is(r.properties[i].name) {
			i, known = r.index[string(key.Text())]
		}
		if known {
			p, bit := &r.properties[i], uint64(1)<<(i%64)
			if p.required && seen[i/64]&bit == 0 {
				required++
			}
			inner, seen[i/64] = p.rule, seen[i/64]|bit
			i++
		}
		if result = min(result, c.check(inner, value)); result == invalid {
			// Where a name comes twice, the library sees only the last value.
			return min(unsure, verdictOf(v.Field(string(key.Text())) != value))
		}
	}
	return min(result, verdictOf(required == r.required))
}
