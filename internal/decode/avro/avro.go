// Package avro walks Avro's binary encoding along a plan.
//
// A record is read with the schema that wrote it and no other, so defaults play no part.
// It must use all its bytes: a wrong schema seldom does.
package avro

import (
	"fmt"
	"slices"

	"landfall/internal/decode/plan"
	"landfall/internal/registry"
	"landfall/internal/schema"
)

// recordField names the record that a row came from, where a topic's schema is a union of records.
var recordField = plan.NameOf("_record")

type format struct {
	name string
	root *node
	// flat means that root is a union of records, whose fields share the row.
	flat  bool
	shape *plan.Shape
}

// Compile returns the format of the bare payloads that a schema describes.
func Compile(doc registry.Document) (plan.Format, error) {
	root, err := parse(doc)
	if err != nil {
		return nil, err
	}
	f := &format{name: fmt.Sprintf("%s (%s)", doc.Name, root.name), root: root}
	f.shape = &plan.Shape{Name: f.name}
	f.flat = root.op == opUnion && !slices.ContainsFunc(root.fields, func(b field) bool { return b.op != opRecord && b.op != opNull })
	s := shaper{room: plan.MaxDeclared, within: map[*node]bool{}}
	if !f.flat {
		f.shape.Type = s.typeOf(root)
	} else {
		f.shape.Type = schema.StructOf(schema.NewField(recordField.String(), schema.Type{Kind: schema.String}))
		for _, branch := range root.fields {
			if branch.op == opRecord {
				branch.symbols = [][]byte{[]byte(branch.name)}
				f.shape.Type = schema.Merge(f.shape.Type, s.fieldsOf(branch.node))
			}
		}
	}
	if f.shape.Type.Kind == 0 {
		f.shape = nil
	}
	return f, nil
}

func (*format) Traits() plan.Traits        { return plan.Traits{} }
func (f *format) NewScanner() plan.Scanner { return &scanner{format: f} }

// shaper spells out the types of columns.
type shaper struct {
	room   int
	within map[*node]bool
}

// typeOf returns the zero type for one that holds only null.
func (s *shaper) typeOf(n *node) schema.Type {
	s.room--
	switch {
	case n.column.Kind != 0 || n.op == opNull:
		return n.column
	case n.op == opOptional:
		if i := slices.IndexFunc(n.fields, func(b field) bool { return b.op != opNull }); i >= 0 {
			return s.typeOf(n.fields[i].node)
		}
		return schema.Type{}
	case s.within[n] || s.room < 0:
		return schema.Type{Kind: schema.JSON}
	case n.op == opRecord || n.op == opUnion:
		return s.fieldsOf(n)
	}
	items := s.typeOf(n.items)
	switch {
	case items.Kind == 0:
		return schema.Type{Kind: schema.JSON}
	case n.op == opArray:
		return schema.ListOf(items)
	}
	return schema.MapOf(schema.Type{Kind: schema.String}, items)
}

func (s *shaper) fieldsOf(n *node) schema.Type {
	s.within[n] = true
	defer delete(s.within, n)
	t := schema.StructOf()
	for _, f := range n.fields {
		if inner := s.typeOf(f.node); inner.Kind != 0 {
			t.Fields = append(t.Fields, schema.NewField(f.String(), inner))
		}
	}
	return t
}
