package plan

import (
	"bytes"

	"landfall/internal/scalar"
	"landfall/internal/schema"
)

// maxSampled bounds a sample of records whose names are data. It is ample for a full table.
const maxSampled = 10 * schema.MaxColumns

// Sampler returns the plan that notes the values of records in s.
func (r *Row) Sampler(s *schema.Sample) *Node {
	room := maxSampled
	return r.node(whole{fields: r.node(sampler{s, &room})})
}

type sampler struct {
	sample *schema.Sample
	room   *int
}

func (s sampler) put(_ *Node, f form, value []byte) {
	if f == loose {
		s.sample.Loose()
	}
	var n scalar.Number
	switch {
	case f == null:
	case f == boolean, f == loose && (bytes.EqualFold(value, trueText) || bytes.EqualFold(value, falseText)):
		s.sample.Bool()
	case f != text && n.Parse(value):
		s.sample.Number(&n)
	default:
		s.sample.Text(value)
	}
}

func (s sampler) open(n *Node, kind schema.Kind) *Node {
	if kind == schema.Struct {
		s.sample.Object()
	} else if element := s.sample.List(); n.element == nil {
		n.element = n.row.node(sampler{element, s.room})
	}
	return n
}

func (s sampler) field(n *Node, name []byte) *Node {
	if *s.room--; *s.room < 0 {
		return n.row.ignored
	}
	return n.fields.add(string(name), n.row.node(sampler{s.sample.Field(string(name)), s.room}))
}

func (s sampler) element(n *Node) *Node { return n.element }
