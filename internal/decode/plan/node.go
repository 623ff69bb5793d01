// Package plan is the tree of paths along which a format walks a record.
//
// A format tells each [Node] the value that it found there and handles no failures:
// the node converts the value, rescues it, or fails the row. A value that suits its
// column takes a short way with no allocation or interface call. All others go to the
// node's role, as one of JSON's values.
package plan

import (
	"landfall/internal/batch"
	"landfall/internal/scalar"
	"landfall/internal/schema"
)

// Node is the place of one value. It keeps none of the bytes that it is given.
type Node struct {
	direct schema.Kind // the kind of column, where values may go straight in
	column *batch.Column
	role   role
	row    *Row
	name   string

	element *Node
	fields  []*Node
	byName  map[string]int32
	// Records mostly repeat an order of fields. after[i] is the field that last followed
	// fields[i-1], after[0] the one that last came first, and at indexes it.
	after []int32
	at    int32
}

// form says what a value's text is.
type form uint8

const (
	null form = iota
	boolean
	number
	text
	loose // text of no stated type
	raw   // JSON text
)

// role is what a node does with values that do not go straight into a column.
type role interface {
	put(n *Node, f form, value []byte)
	// open returns the node that takes the contents of an object or list.
	open(n *Node, kind schema.Kind) *Node
	// field returns the node for a name that n does not know.
	field(n *Node, name []byte) *Node
	element(n *Node) *Node
}

// Null takes an explicit null.
func (n *Node) Null() {
	if n.direct == 0 {
		n.role.put(n, null, nil)
	}
}

// Bool takes true or false.
func (n *Node) Bool(v bool) {
	switch {
	case n.direct == schema.Bool:
		n.column.AddBool(v)
	case v:
		n.role.put(n, boolean, trueText)
	default:
		n.role.put(n, boolean, falseText)
	}
}

var trueText, falseText = []byte("true"), []byte("false")

// Number takes a number.
func (n *Node) Number(v *scalar.Number) {
	switch n.direct {
	case schema.Long:
		if whole, ok := v.Int(); ok {
			n.column.AddInt(whole)
			return
		}
	case schema.Double:
		if f, fit := v.Double(); fit == scalar.Exact {
			n.column.AddFloat(f)
			return
		}
	}
	n.role.put(n, number, v.Text)
}

// Text takes valid UTF-8.
func (n *Node) Text(v []byte) {
	switch n.direct {
	case schema.String:
		n.column.AddBytes(v)
		return
	case schema.Timestamp:
		if t := scalar.ParseTime(v); t.Fit == scalar.Exact && t.Zone != scalar.NoZone {
			n.column.AddInt(t.Micros)
			return
		}
	}
	n.role.put(n, text, v)
}

// Raw takes a value that only JSON text can hold, such as a string that is not Unicode.
func (n *Node) Raw(json []byte) { n.role.put(n, raw, json) }

// Object starts an object. Call Field on the result for each field, then Close.
func (n *Node) Object() *Node {
	if n.direct == schema.Struct {
		n.column.AddStruct()
	} else {
		n = n.role.open(n, schema.Struct)
	}
	n.at = 0
	return n
}

// Field returns the node for a field of the object, whose name is valid UTF-8.
// Tell it its value before asking for another.
func (n *Node) Field(name []byte) *Node {
	if expected := n.Expected(); expected != nil && expected.name == string(name) {
		return n.Advance()
	}
	i, ok := n.byName[string(name)]
	if !ok {
		return n.role.field(n, name)
	}
	n.after[n.at] = i
	return n.Advance()
}

// Expected returns the field that will likely come next, or nil. A format that finds
// its name there saves a look-up by calling Advance in place of Field.
func (n *Node) Expected() *Node {
	if int(n.at) < len(n.after) {
		return n.fields[n.after[n.at]]
	}
	return nil
}

// Name returns the name of the field that n stands for.
func (n *Node) Name() string { return n.name }

// Advance is Field for the expected field.
func (n *Node) Advance() *Node {
	i := n.after[n.at]
	n.at = i + 1
	field := n.fields[i]
	if c := field.column; c != nil && c.Filled() {
		field.supersede()
	}
	return field
}

// List starts a list. Call Element on the result for each element, then Close.
func (n *Node) List() *Node {
	if n.direct != schema.List {
		return n.role.open(n, schema.List)
	}
	n.column.AddList()
	return n
}

// Element returns the node for the list's next element.
func (n *Node) Element() *Node {
	if n.direct != schema.List {
		return n.role.element(n)
	}
	if !n.row.countElement() {
		return n.row.ignored
	}
	n.column.AddElement()
	return n.element
}

// Close ends an object or list.
func (n *Node) Close() {
	if n == &n.row.writer.node {
		n.row.writer.close()
	}
}

// Ignored reports whether nobody wants the value, so that a format may skip it.
func (n *Node) Ignored() bool { return n == n.row.ignored }

func (n *Node) addField(name string, field *Node) *Node {
	field.name = name
	if i, ok := n.byName[name]; ok {
		n.fields[i] = field
		return field
	}
	if n.byName == nil {
		n.byName, n.after = map[string]int32{}, []int32{0}
	}
	i := int32(len(n.fields))
	n.byName[name], n.after[i] = i, i
	n.fields, n.after = append(n.fields, field), append(n.after, 0)
	return field
}
