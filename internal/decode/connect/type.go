package connect

import (
	"slices"

	"landfall/internal/decode/json"
	"landfall/internal/decode/plan"
	"landfall/internal/expr"
	"landfall/internal/scalar"
	"landfall/internal/schema"
)

// Type is a column's type, and how JSON writes its values. The zero Type leaves values
// as they are, and their column to inference. Many goroutines may share one.
type Type struct {
	column schema.Type
	// convert, if set, tells n a value that is written in another form than its column's.
	// If it is not written as expected, it tells nothing and returns false.
	convert func(w *Walker, v json.Value, n *plan.Node) bool
}

// Field is a field of a struct, or a branch of a union.
type Field struct {
	Name string
	Type Type
}

// Walker is the scratch space of one goroutine. The zero value is ready.
type Walker struct {
	number scalar.Number
	buffer []byte
	clock  [32]byte

	keys *plan.Node
	key  expr.Value
}

// Walk tells n the value v, of type t. One of another type goes on as it is written.
func (w *Walker) Walk(t *Type, v json.Value, n *plan.Node) {
	if t.convert == nil || n.Ignored() || !t.convert(w, v, n) {
		v.Walk(n)
	}
}

// Shape returns what t declares of a whole record, if anything. A record that is an
// object always gives its fields to the table's columns, so it is never a map.
func (t Type) Shape(name string) *plan.Shape {
	if t.column.Kind == 0 || t.column.Kind == schema.Map {
		return nil
	}
	return &plan.Shape{Name: name, Type: t.column}
}

// Like reports whether t and u have the same column.
func (t Type) Like(u Type) bool { return t.column.Equal(u.column) }

// Plain returns the type of values that a column of the given kind takes as they are written.
func Plain(kind schema.Kind) Type { return Type{column: schema.Type{Kind: kind}} }

// Decimal is Plain for numbers of the given digits.
func Decimal(precision, scale int) Type {
	return Type{column: schema.Type{Kind: schema.Decimal, Precision: precision, Scale: scale}}
}

func structOf(fields []Field) schema.Type {
	t := schema.StructOf()
	for _, f := range fields {
		if f.Type.column.Kind != 0 {
			t.Fields = append(t.Fields, schema.NewField(f.Name, f.Type.column))
		}
	}
	return t
}

// Struct returns the type of objects that have the given fields, and perhaps others.
func Struct(fields []Field) Type {
	t := Type{column: structOf(fields)}
	if !slices.ContainsFunc(fields, func(f Field) bool { return f.Type.convert != nil }) {
		return t
	}
	names, index := make([]plan.Name, len(fields)), map[string]int{}
	for i, f := range fields {
		names[i], index[f.Name] = plan.NameOf(f.Name), i
	}
	t.convert = func(w *Walker, v json.Value, n *plan.Node) bool {
		if v.Kind() != json.Object {
			return false
		}
		object, i := n.Object(), 0
		for key, value := range v.Fields() {
			name, known := key.Text(), true
			if i >= len(fields) || string(name) != fields[i].Name {
				i, known = index[string(name)]
			}
			if known {
				w.Walk(&fields[i].Type, value, object.Named(&names[i]))
			} else {
				value.Walk(object.Field(name))
			}
			i++
		}
		object.Close()
		return true
	}
	return t
}

// List returns the type of lists of element.
func List(element Type) (t Type) {
	if element.column.Kind != 0 {
		t.column = schema.ListOf(element.column)
	}
	if element.convert != nil {
		t.convert = eachElement(func(w *Walker, v json.Value, n *plan.Node) { w.Walk(&element, v, n) })
	}
	return t
}

func eachElement(walk func(*Walker, json.Value, *plan.Node)) func(*Walker, json.Value, *plan.Node) bool {
	return func(w *Walker, v json.Value, n *plan.Node) bool {
		if v.Kind() != json.List {
			return false
		}
		list := n.List()
		for element := range v.Elements() {
			walk(w, element, list.Element())
		}
		list.Close()
		return true
	}
}

// whole returns t, or JSON text where t leaves the column to inference, which maps lack.
func (t Type) whole() Type {
	if t.column.Kind == 0 || t.column.Kind == schema.Struct && len(t.column.Fields) == 0 {
		return Plain(schema.JSON)
	}
	return t
}

// Map returns the type of objects whose names are data.
func Map(value Type) Type {
	value = value.whole()
	t := Type{column: schema.MapOf(schema.Type{Kind: schema.String}, value.column)}
	if value.convert == nil {
		return t
	}
	t.convert = func(w *Walker, v json.Value, n *plan.Node) bool {
		if v.Kind() != json.Object {
			return false
		}
		object := n.Object()
		for key, entry := range v.Fields() {
			w.Walk(&value, entry, object.Field(key.Text()))
		}
		object.Close()
		return true
	}
	return t
}

// pairs returns the type of maps with scalar keys, which are written [[key, value], ...].
func pairs(key, value Type) Type {
	value = value.whole()
	return Type{schema.MapOf(key.column, value.column), func(w *Walker, v json.Value, n *plan.Node) bool {
		if w.keys == nil {
			w.keys = plan.NewRow().Renderer(&w.key)
		}
		for pair := range v.Elements() {
			if pair.Element(0).Kind()&(json.Bool|json.Number|json.Text) == 0 || pair.Len() != 2 {
				return false
			}
		}
		if v.Kind() != json.List {
			return false
		}
		object := n.Object()
		for pair := range v.Elements() {
			w.Walk(&key, pair.Element(0), w.keys)
			w.Walk(&value, pair.Element(1), object.Field(w.key.Text))
		}
		object.Close()
		return true
	}}
}

var keyName, valueName = plan.NameOf("key"), plan.NameOf("value")

// entries is pairs for keys that a map column cannot have: it makes a list of structs.
func entries(key, value Type) Type {
	entry := structOf([]Field{{"key", key}, {"value", value}})
	return Type{schema.ListOf(entry), eachElement(func(w *Walker, pair json.Value, n *plan.Node) {
		if pair.Kind() != json.List || pair.Len() != 2 {
			pair.Walk(n)
			return
		}
		object := n.Object()
		w.Walk(&key, pair.Element(0), object.Named(&keyName))
		w.Walk(&value, pair.Element(1), object.Named(&valueName))
		object.Close()
	})}
}

// Union returns the type of a struct with a field for each branch. Branch i takes the
// values of kinds[i].
func Union(kinds []json.Kind, branches []Field) Type {
	names := make([]plan.Name, len(branches))
	for i, b := range branches {
		names[i] = plan.NameOf(b.Name)
	}
	return Type{structOf(branches), func(w *Walker, v json.Value, n *plan.Node) bool {
		i := slices.Index(kinds, v.Kind())
		if i >= 0 {
			object := n.Object()
			w.Walk(&branches[i].Type, v, object.Named(&names[i]))
			object.Close()
		}
		return i >= 0
	}}
}
