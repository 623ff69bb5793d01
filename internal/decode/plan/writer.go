package plan

import (
	"landfall/internal/expr"
	"landfall/internal/scalar"
	"landfall/internal/schema"
)

// writer turns an object or list that its node cannot take into JSON text, and then
// gives the node that. So no format needs a way of its own to write JSON.
type writer struct {
	node    Node
	target  *Node
	json    []byte
	closers []byte
}

// spill starts the text of an object or list for n.
func spill(n *Node, kind schema.Kind) *Node {
	w := &n.row.writer
	w.target, w.json, w.closers = n, w.json[:0], w.closers[:0]
	return w.open(nil, kind)
}

func (w *writer) put(_ *Node, f expr.Form, value []byte) { w.json = appendJSON(w.json, f, value) }

func (w *writer) open(_ *Node, kind schema.Kind) *Node {
	brackets := "{}"
	if kind == schema.List {
		brackets = "[]"
	}
	w.json, w.closers = append(w.json, brackets[0]), append(w.closers, brackets[1])
	return &w.node
}

func (w *writer) field(_ *Node, name []byte) *Node {
	w.element(nil)
	w.json = append(scalar.AppendQuoted(w.json, name), ':')
	return &w.node
}

func (w *writer) element(*Node) *Node {
	if last := w.json[len(w.json)-1]; last != '{' && last != '[' {
		w.json = append(w.json, ',')
	}
	return &w.node
}

func (w *writer) single(*Node) *Node { return &w.node }

func (w *writer) close() {
	last := len(w.closers) - 1
	w.json, w.closers = append(w.json, w.closers[last]), w.closers[:last]
	if last == 0 {
		w.target.Raw(w.json)
	}
}

func appendJSON(dst []byte, f expr.Form, value []byte) []byte {
	switch f {
	case expr.Null:
		return append(dst, "null"...)
	case expr.Text, expr.Loose:
		return scalar.AppendQuoted(dst, value)
	default:
		return append(dst, value...)
	}
}
