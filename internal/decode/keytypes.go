package decode

import (
	"cmp"
	"errors"
	"slices"

	"landfall/internal/decode/cdc"
	"landfall/internal/decode/plan"
	"landfall/internal/expr"
	"landfall/internal/fault"
	"landfall/internal/scalar"
	"landfall/internal/schema"
)

// pinSeen is what a chunk's records tell of a pin that has no column yet.
type pinSeen struct {
	field schema.Field
	// Kafka keys often spell a number as text, so they tell the type only if no value does.
	values, keys *schema.Sample
}

// sighting is one record's value for a pin, and the type that its schema declares, if any.
type sighting struct {
	pin
	value    expr.Value
	declared schema.Type
	inKey    bool
}

// learnKey notes the key of a record that came before the table had its key's columns.
// It always fails the record, which is decoded again once they are there.
func (c *changer) learnKey(at place, row int) error {
	pins, err := c.keyPins(at)
	if err != nil {
		return err
	}
	// A record with half a key teaches nothing.
	seen := make([]sighting, len(pins))
	for i, p := range pins {
		if seen[i], err = c.sight(p, row, len(pins) == 1); err != nil {
			return err
		}
	}
	for _, s := range seen {
		c.lessons.notePin(s)
	}
	return errors.New("the table has no columns for its key yet")
}

func (c *changer) keyPins(at place) (pins []pin, _ error) {
	config := c.decoder.config
	if !config.keyFromKafka() {
		return slices.DeleteFunc(config.pins(), func(p pin) bool { return p.field.Orders }), nil
	}
	names := []string{cdc.DocumentKey}
	if !c.event.Document {
		names = c.keys.names()
	}
	if len(names) == 0 {
		return nil, errKeyless(at)
	}
	for i, name := range names {
		pins = append(pins, config.pin(KeyField{Path: expr.Path{name}}, i+1))
	}
	return pins, nil
}

func errKeyless(at place) error {
	return fault.WithHint(fault.Final("the change event of %s has no Kafka key with fields, so its table seems to have no primary key", at),
		"Name the fields that identify a row in primary_key, or keep every event with cdc: {type: debezium, mode: history}. If keys are Avro or Protobuf, check format.key.")
}

func (c *changer) sight(p pin, row int, alone bool) (sighting, error) {
	v, err := c.find(p, row)
	if err != nil {
		return sighting{}, err
	}
	s := sighting{pin: p, declared: declaredAt(c.shape, p.from)}
	if v.Form == expr.Missing || v.Form == expr.Null && c.event.Op == cdc.Delete {
		v, s.inKey = c.keys.find(p, alone), true
		if s.declared.Kind == 0 {
			s.declared = c.keys.declared(p)
		}
	}
	switch s.value = (expr.Value{Form: v.Form, Text: slices.Clone(v.Text)}); {
	case v.Form == expr.Missing || v.Form == expr.Null:
		return s, lacksKey(p, v.Form)
	case v.Form == expr.Raw && c.event.Document:
		s.declared = schema.Type{Kind: schema.JSON}
	case v.Form == expr.Raw && p.field.Type.Kind == 0:
		return s, notSingle(p)
	}
	return s, nil
}

func notSingle(p pin) error {
	return &plan.Misfit{Path: p.from.String(), Problem: "is in " + p.setting() + ", and holds an object or a list"}
}

// declaredAt returns the type of single values that a schema declares for a field, if any.
// A pin never widens, so it is as wide as the source's column may become.
func declaredAt(shape *plan.Shape, path expr.Selector) schema.Type {
	if shape == nil {
		return schema.Type{}
	}
	t := shape.Type
	for _, step := range path {
		i := t.Index(step.Name)
		if i < 0 {
			return schema.Type{}
		}
		t = t.Fields[i].Type
	}
	switch t.Kind {
	case schema.Struct, schema.List, schema.Map:
		return schema.Type{}
	case schema.Int:
		t.Kind = schema.Long
	case schema.Decimal:
		t.Precision = schema.MaxPrecision
	}
	return t
}

func (l *lessons) notePin(s sighting) {
	i := slices.IndexFunc(l.pins, func(seen *pinSeen) bool { return seen.field.Key == s.field.Key })
	if i < 0 {
		if s.field.Type.Kind == 0 {
			s.field.Type = s.declared
		}
		i, l.pins = len(l.pins), append(l.pins, &pinSeen{field: s.field})
	}
	sample := &l.pins[i].values
	if s.inKey {
		sample = &l.pins[i].keys
	}
	var number scalar.Number
	if *sample == nil {
		*sample = &schema.Sample{}
	} else if s.field.Key > 0 && s.value.Form == expr.Number && number.Parse(s.value.Text) && !number.Whole {
		return // one stray fraction must not make every key a double
	}
	plan.Note(*sample, s.value)
}

// pinAll returns s with columns for the pins that were seen.
func pinAll(s *schema.Schema, seen []*pinSeen) (*schema.Schema, error) {
	fields := make([]schema.Field, len(seen))
	for i, p := range seen {
		if fields[i] = p.field; p.field.Type.Kind == 0 {
			fields[i].Type, fields[i].Inferred = cmp.Or(p.values, p.keys).PinType(p.field.Key > 0), true
		}
		if s.Holder(p.field) >= 0 {
			fields[i].Type = schema.Type{}
		}
	}
	return s.Pin(fields...)
}
