package decode

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"landfall/internal/decode/plan"
	"landfall/internal/expr"
	"landfall/internal/fault"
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

const loadAnew = "load it anew with strategy: replace, or load into a new location"

// checkKey refuses a table whose rows were not kept by the key that is set now.
func (d *Decoder) checkKey(s *schema.Schema, tableSize int64) error {
	switch keyed := d.config.Keyed(); {
	case !keyed && d.config.OrderBy != nil:
		return fault.Usage("order_by needs primary_key, or is_pk in mappings_file")
	case !keyed && !s.Keyed():
		return nil
	case !keyed:
		return fault.WithHint(fault.Usage("the table holds one row per key (%s), and this pipeline has no primary_key", describe(s.Key())),
			"Set primary_key or cdc as before. To keep every record instead, %s.", loadAnew)
	case !d.config.Limits.Keys:
		return fault.WithHint(fault.Usage("this destination only appends, so it cannot hold one row per primary_key"),
			"Load into a Delta table that is not append-only. Or keep every record: leave primary_key out, and give cdc the mode history.")
	case !s.Keyed() && tableSize > 0:
		return fault.WithHint(fault.Usage("primary_key: the table has rows that were loaded without a key"),
			"Leave primary_key and cdc out. To give the table a key, %s.", loadAnew)
	case !s.Keyed():
		return nil
	}
	var key, order []schema.Field
	for _, p := range d.config.pins() {
		if p.field.Orders {
			order = append(order, p.field)
		} else {
			key = append(key, p.field)
		}
	}
	heldOrder := slices.DeleteFunc(slices.Clone(s.Fields), func(f schema.Field) bool { return !f.Orders })
	hasDeleted := slices.ContainsFunc(s.Fields, func(f schema.Field) bool { return f.Own && f.Name == schema.DeletedColumn })
	switch {
	case len(key) > 0 && len(s.Key()) > 0 && !slices.EqualFunc(key, s.Key(), samePin):
		return fault.WithHint(fault.Usage("primary_key is %s, but the table's is %s", describe(key), describe(s.Key())),
			"Set it as the table has it. To change a table's key, %s.", loadAnew)
	case len(heldOrder) > 0 && !slices.EqualFunc(order, heldOrder, samePin):
		return fault.WithHint(fault.Usage("order_by is %s, but the table's rows are ranked by %s", describe(order), describe(heldOrder)),
			"Set it as the table has it. To rank a table otherwise, %s.", loadAnew)
	case tableSize > 0 && !hasDeleted && d.config.CDC.Soft():
		return fault.WithHint(fault.Usage("cdc.deletes is soft, but the table's rows were loaded with hard deletes"), "Leave it hard, or %s.", loadAnew)
	case hasDeleted && !d.config.CDC.Soft():
		return fault.WithHint(fault.Usage("the table keeps deleted rows, and cdc.deletes is not soft"), "Set it to soft, or %s.", loadAnew)
	}
	return nil
}

func samePin(wanted, held schema.Field) bool {
	return (wanted.Source == held.Source || wanted.Name == held.Name) && (wanted.Type.Kind == 0 || wanted.Type.Equal(held.Type))
}

func describe(fields []schema.Field) string {
	parts := make([]string, len(fields))
	for i, f := range fields {
		if parts[i] = f.Source; f.Type.Kind != 0 {
			parts[i] += ":" + f.Type.String()
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "not set")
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
