package plan

import (
	"bytes"

	"landfall/internal/expr"
	"landfall/internal/scalar"
	"landfall/internal/schema"
)

// maxSampled bounds a sample of records whose names are data. It is ample for a full table.
const maxSampled = 10 * schema.MaxColumns

// Sampler returns the plan that notes the values of records in s, less the fields in taken.
func (r *Row) Sampler(s *schema.Sample, taken []string) *Node {
	room := maxSampled
	fields := r.node(sampler{s, &room})
	for _, name := range taken {
		fields.fields.add(name, r.ignored)
	}
	return r.whole(fields)
}

// Note adds one value, which is no object or list, to s.
func Note(s *schema.Sample, v expr.Value) { sampler{sample: s}.put(nil, v.Form, v.Text) }

type sampler struct {
	sample *schema.Sample
	room   *int
}

func (s sampler) put(_ *Node, f expr.Form, value []byte) {
	if f == expr.Loose {
		s.sample.Loose()
	}
	var n scalar.Number
	switch {
	case f == expr.Null, f == expr.Loose && len(value) == 0:
	case f == expr.Bool, f == expr.Loose && (bytes.EqualFold(value, trueText) || bytes.EqualFold(value, falseText)):
		s.sample.Bool()
	case f != expr.Text && n.Parse(value):
		s.sample.Number(&n)
	default:
		s.sample.Text(value)
	}
}

func (s sampler) open(n *Node, kind schema.Kind) *Node {
	if kind == schema.Struct {
		s.sample.Object()
	} else {
		s.inner(n, s.sample.List())
	}
	return n
}

func (s sampler) single(n *Node) *Node { return s.inner(n, s.sample.Single()) }

func (s sampler) inner(n *Node, element *schema.Sample) *Node {
	if n.element == nil {
		n.element = n.row.node(sampler{element, s.room})
	}
	return n.element
}

func (s sampler) field(n *Node, name []byte) *Node {
	if *s.room--; *s.room < 0 {
		return n.row.ignored
	}
	return n.fields.add(string(name), n.row.node(sampler{s.sample.Field(string(name)), s.room}))
}

func (s sampler) element(n *Node) *Node { return n.element }
