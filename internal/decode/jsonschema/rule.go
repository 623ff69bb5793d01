package jsonschema

import (
	stdjson "encoding/json"
	"maps"
	"math"
	"math/big"
	"slices"
	"strconv"

	library "github.com/santhosh-tekuri/jsonschema/v6"

	"landfall/internal/scalar"
)

// rule is a schema compiled for the checker.
type rule struct {
	kinds kinds
	// simple means that a value's kind is all there is to check, and unknown that the
	// schema has a keyword that only the library knows.
	simple, unknown bool
	choices         []choice // enum and const

	bounds     []bound
	multipleOf *multiple

	length  interval
	pattern *pattern

	count  interval
	items  *rule
	unique bool

	properties []property
	index      map[string]int
	required   int
	others     *rule

	all     []*rule // allOf and $ref
	any     []*rule
	one     []*rule
	not     *rule
	ifs     [3]*rule // if, then and else
	combine bool     // it has any of these
}

type interval struct{ least, most int }

func intervalOf(least, most *int) interval {
	i := interval{0, math.MaxInt}
	if least != nil {
		i.least = *least
	}
	if most != nil {
		i.most = *most
	}
	return i
}

func (i interval) holds(n int) bool { return n >= i.least && n <= i.most }

// choice is the values that an enum or a const allows.
type choice struct {
	kinds   kinds
	words   map[string]bool // null, true and false
	texts   []string        // sorted
	numbers []scalar.Number
}

// bound allows the numbers that are on its side of limit, and with inclusive, limit itself.
type bound struct {
	limit     scalar.Number
	near      float64
	side      int
	inclusive bool
}

// multiple is unscaled over ten to the power of scale.
type multiple struct {
	unscaled int64
	scale    int
}

type property struct {
	name     string
	rule     *rule
	required bool
}

// maxProperties is how many named properties the checker keeps track of in one object.
const maxProperties = 512

var anything = &rule{kinds: anyKind, simple: true}

// rules compiles each schema once, so that a rule may refer to itself.
type rules struct {
	docs *documents
	done map[*library.Schema]*rule
}

func (c rules) of(s *library.Schema) *rule {
	switch {
	case s == nil || s.Bool != nil && *s.Bool:
		return anything
	case s.Bool != nil:
		return &rule{simple: true}
	case c.done[s] != nil:
		return c.done[s]
	}
	if s.Ref != nil && s.DraftVersion < 2019 { // the library heeds only these beside it
		return c.compile(s, &library.Schema{Ref: s.Ref, Types: s.Types, Const: s.Const, Enum: s.Enum, Format: s.Format})
	}
	return c.compile(s, s)
}

// compile makes the rule of source from the keywords of s.
func (c rules) compile(source, s *library.Schema) *rule {
	r := &rule{kinds: stated(s), unknown: hasUnknown(s)}
	c.done[source] = r
	if s.Const != nil {
		r.choices = append(r.choices, choiceOf(*s.Const))
	}
	if s.Enum != nil {
		r.choices = append(r.choices, choiceOf(s.Enum.Values...))
	}
	r.addNumbers(s)
	r.length, r.count, r.unique = intervalOf(s.MinLength, s.MaxLength), intervalOf(s.MinItems, s.MaxItems), s.UniqueItems
	if r.pattern, _ = s.Pattern.(*pattern); r.pattern != nil {
		r.pattern.prepare()
	}
	if r.items = c.of(s.Items2020); s.DraftVersion < 2020 {
		items, _ := s.Items.(*library.Schema)
		r.items = c.of(items)
	}
	c.addProperties(r, s)
	c.addCombinations(r, s)
	none := intervalOf(nil, nil)
	bare := !r.unknown && !r.unique && r.choices == nil && r.bounds == nil && r.multipleOf == nil && r.pattern == nil &&
		r.length == none && r.count == none && r.items == anything && r.properties == nil && r.others == anything
	r.simple = bare && !r.combine
	if bare && r.kinds == anyKind && len(r.all) == 1 && r.any == nil && r.one == nil && r.not == nil && r.ifs[0] == nil {
		c.done[source] = r.all[0] // it is only a $ref
	}
	return c.done[source]
}

func hasUnknown(s *library.Schema) bool {
	_, tuple := s.Items.([]*library.Schema)
	return tuple || len(s.PrefixItems) > 0 || s.AdditionalItems != nil || s.Contains != nil || s.UnevaluatedItems != nil ||
		s.MinProperties != nil || s.MaxProperties != nil || s.PropertyNames != nil || len(s.PatternProperties) > 0 ||
		len(s.Dependencies) > 0 || len(s.DependentRequired) > 0 || len(s.DependentSchemas) > 0 || s.UnevaluatedProperties != nil ||
		s.RecursiveRef != nil || s.DynamicRef != nil || s.ContentEncoding != nil || s.ContentMediaType != nil ||
		s.Format != nil && !slices.Contains(formats, s.Format.Name)
}

func choiceOf(values ...any) choice {
	c := choice{words: map[string]bool{}}
	for _, value := range values {
		c.kinds |= kindOf(value)
		switch v := value.(type) {
		case nil:
			c.words["null"] = true
		case bool:
			c.words[strconv.FormatBool(v)] = true
		case string:
			c.texts = append(c.texts, v)
		case stdjson.Number:
			c.numbers = append(c.numbers, numberOf(string(v)))
		}
	}
	slices.Sort(c.texts)
	return c
}

func numberOf(text string) (n scalar.Number) {
	n.Parse([]byte(text))
	return n
}

// written returns a number of the schema in full, and its digits after the point.
func written(r *big.Rat) (scalar.Number, int) {
	scale, _ := r.FloatPrec()
	return numberOf(r.FloatString(scale)), scale
}

func (r *rule) addNumbers(s *library.Schema) {
	add := func(limit *big.Rat, side int, inclusive bool) {
		if limit != nil {
			n, _ := written(limit)
			near, _ := limit.Float64()
			r.bounds = append(r.bounds, bound{n, near, side, inclusive})
		}
	}
	add(s.Minimum, +1, true)
	add(s.ExclusiveMinimum, +1, false)
	add(s.Maximum, -1, true)
	add(s.ExclusiveMaximum, -1, false)
	if s.MultipleOf != nil {
		n, scale := written(s.MultipleOf)
		unscaled, ok := unscale(&n, scale)
		r.multipleOf, r.unknown = &multiple{unscaled, scale}, r.unknown || !ok
	}
}

// unscale returns n times ten to the power of scale, if that is a whole number of 18 digits.
func unscale(n *scalar.Number, scale int) (int64, bool) {
	const digits = 18
	if scale > digits {
		return 0, false
	}
	d, fit := n.Decimal(digits, scale)
	unscaled, _ := d.Int()
	return unscaled, fit == scalar.Exact
}

func (c rules) addProperties(r *rule, s *library.Schema) {
	switch others := s.AdditionalProperties.(type) {
	case bool:
		r.others = c.of(&library.Schema{Bool: &others})
	case *library.Schema:
		r.others = c.of(others)
	default:
		r.others = anything
	}
	r.index = map[string]int{}
	// In the schema's order, which records mostly follow.
	for _, name := range slices.Concat(c.docs.propertyNames(s), slices.Sorted(maps.Keys(s.Properties)), s.Required) {
		if _, known := r.index[name]; known {
			continue
		}
		p := property{name, r.others, slices.Contains(s.Required, name)}
		if declared := s.Properties[name]; declared != nil {
			p.rule = c.of(declared)
		}
		if r.properties, r.index[name] = append(r.properties, p), len(r.properties); p.required {
			r.required++
		}
	}
	r.unknown = r.unknown || len(r.properties) > maxProperties
}

func (c rules) addCombinations(r *rule, s *library.Schema) {
	each := func(schemas []*library.Schema) (all []*rule) {
		for _, s := range schemas {
			all = append(all, c.of(s))
		}
		return all
	}
	r.all, r.any, r.one = each(s.AllOf), each(s.AnyOf), each(s.OneOf)
	if s.Ref != nil {
		r.all = append(r.all, c.of(s.Ref))
	}
	if s.Not != nil {
		r.not = c.of(s.Not)
	}
	if s.If != nil {
		r.ifs = [3]*rule{c.of(s.If), c.of(s.Then), c.of(s.Else)}
	}
	r.combine = r.all != nil || r.any != nil || r.one != nil || r.not != nil || r.ifs[0] != nil
}
