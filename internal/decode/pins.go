package decode

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"landfall/internal/decode/plan"
	"landfall/internal/expr"
	"landfall/internal/option"
	"landfall/internal/schema"
)

// KeyField is one field of primary_key, or order_by: a path, and perhaps a type.
type KeyField struct {
	Path expr.Path
	Type schema.Type
}

// UnmarshalText reads PATH or PATH:TYPE.
func (k *KeyField) UnmarshalText(text []byte) (err error) {
	path := string(text)
	if i := strings.LastIndexAny(path, ":`"); i >= 0 && path[i] == ':' {
		if path, err = path[:i], k.Type.UnmarshalText(text[i+1:]); err != nil {
			return err
		}
	}
	if k.Type.Kind.Nested() {
		return fmt.Errorf("its type is %s, and must be one of single values", k.Type)
	}
	k.Path, err = expr.ParsePath(path)
	return err
}

// Keyed reports whether the table holds one row per key.
func (o Options) Keyed() bool { return len(o.primaryKey()) > 0 || o.CDC.Current() }

func (o Options) primaryKey() []KeyField {
	if len(o.PrimaryKey) == 0 && o.MappedKey != "" && !o.CDC.History() {
		return []KeyField{{Path: expr.Path{o.MappedKey}}}
	}
	return o.PrimaryKey
}

func (o Options) validateKey() error {
	switch {
	case o.CDC.History() && len(o.PrimaryKey) > 0:
		return option.Invalid("primary_key", "cdc.mode history keeps every event, so it takes no key")
	case o.OrderBy != nil && !o.Keyed() && o.MappingsFile == "":
		return option.Invalid("order_by", "it picks among the rows of one key, so it needs primary_key")
	case o.OrderBy != nil && strings.HasPrefix(o.OrderBy.Path[0], "_kafka_"):
		return option.Invalid("order_by", "it names a field of the record; leave it out to go by Kafka's own order")
	}
	names := map[string]bool{}
	var mistakes []error
	for _, p := range o.pins() {
		name := strings.ToLower(p.field.Name)
		switch {
		case names[name]:
			mistakes = append(mistakes, option.Invalid(p.setting(), "the column %q is named twice", p.field.Name))
		case slices.ContainsFunc(o.Columns, func(c Column) bool {
			return c.Validate() == nil && strings.EqualFold(c.Name(), name) && !slices.Equal(c.Source(), p.from)
		}):
			mistakes = append(mistakes, option.Invalid(p.setting(), "%s needs the column %q, which columns fills from another field; give it a column of its own there", p.from, p.field.Name))
		case p.field.Type.Kind.Nested():
			mistakes = append(mistakes, option.Invalid(p.setting(), "%s is declared as %s, and must hold single values", p.from, p.field.Type))
		case p.given.Kind != 0 && !p.given.Equal(p.field.Type):
			mistakes = append(mistakes, option.Invalid(p.setting(), "%s is a %s here, and a %s under columns", p.from, p.given, p.field.Type))
		}
		names[name] = true
	}
	return errors.Join(mistakes...)
}

// pin is a field that rows are found or ranked by. It has a top-level column of its own,
// whose type never changes.
type pin struct {
	from expr.Selector
	// field is that column. It has no type if that is left to the table or its first records.
	field schema.Field
	given schema.Type
}

func (p pin) setting() string {
	if p.field.Orders {
		return "order_by"
	}
	return "primary_key"
}

// pins returns the fields of primary_key, and then order_by.
func (o Options) pins() (pins []pin) {
	for i, k := range o.primaryKey() {
		pins = append(pins, o.pin(k, i+1))
	}
	if o.OrderBy != nil {
		pins = append(pins, o.pin(*o.OrderBy, 0))
	}
	return pins
}

// pin returns the field at the given place in the key, or order_by for 0.
func (o Options) pin(k KeyField, place int) pin {
	path := k.Path
	if last := len(path) - 1; o.CDC != nil && last > 0 && path[last] == "$oid" {
		path = path[:last] // events' object ids are unwrapped
	}
	c := Column{SourcePath: path.Selector(), Type: k.Type}
	if len(path) > 1 {
		c.Column = strings.ReplaceAll(strings.Join(path, "_"), "$", "")
	}
	i := slices.IndexFunc(o.Columns, func(d Column) bool { return slices.Equal(d.Source(), c.SourcePath) })
	if named := slices.IndexFunc(o.Columns, func(d Column) bool { return len(path) == 1 && d.Validate() == nil && d.Name() == path[0] }); named >= 0 {
		i = named
	}
	if i >= 0 {
		c = o.Columns[i]
	}
	p := pin{c.Source(), c.field(), k.Type}
	p.field.Key, p.field.Orders = place, place == 0
	return p
}

// column returns the pin's column in s, if it has one yet.
func (p pin) column(s *schema.Schema) (schema.Field, bool) {
	i := slices.IndexFunc(s.Fields, func(f schema.Field) bool { return f.Key == p.field.Key && f.Orders == p.field.Orders })
	if i < 0 {
		return schema.Field{}, false
	}
	return s.Fields[i], true
}

// keyFromKafka reports whether the key's fields are whichever the Kafka keys have.
func (o Options) keyFromKafka() bool { return o.CDC.Current() && len(o.primaryKey()) == 0 }

// pinsOf returns the pins of a table that has the schema s.
func (d *Decoder) pinsOf(s *schema.Schema) []pin {
	var pins []pin
	if d.config.keyFromKafka() {
		for _, f := range s.Key() {
			pins = append(pins, d.config.pin(KeyField{Path: expr.Path{f.Source}}, f.Key))
		}
	}
	return append(pins, d.config.pins()...)
}

// declaration says how the pin's column is filled.
func (d *Decoder) declaration(p pin, column string) plan.Declared {
	if i := slices.IndexFunc(d.declared, func(c plan.Declared) bool { return c.Column == column }); i >= 0 {
		return d.declared[i]
	}
	return d.config.declaration(Column{SourcePath: p.from, Type: p.field.Type}, column)
}

// declaredIn returns the declared columns, and those that pins have in s.
func (d *Decoder) declaredIn(s *schema.Schema) []plan.Declared {
	declared := slices.Clip(d.declared)
	for _, p := range d.pinsOf(s) {
		if f, ok := p.column(s); ok && !slices.ContainsFunc(declared, func(c plan.Declared) bool { return c.Column == f.Name }) {
			declared = append(declared, d.declaration(p, f.Name))
		}
	}
	return declared
}

// pinKnown gives columns to the pins whose types the settings or the table tell. The key
// gets all its columns at once, or none.
func (d *Decoder) pinKnown(s *schema.Schema) (*schema.Schema, error) {
	var key, order []schema.Field
	for _, p := range d.config.pins() {
		if len(p.from) == 1 {
			d.taken = append(d.taken, p.from[0].Name)
		}
		switch _, held := p.column(s); {
		case held:
		case p.field.Orders:
			order = append(order, p.field)
		default:
			key = append(key, p.field)
		}
	}
	var err error
	for _, fields := range [][]schema.Field{key, order} {
		if err == nil && !slices.ContainsFunc(fields, func(f schema.Field) bool { return f.Type.Kind == 0 && s.Holder(f) < 0 }) {
			s, err = s.Pin(fields...)
		}
	}
	return s, err
}
