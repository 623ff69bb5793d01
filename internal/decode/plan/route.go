package plan

import (
	"landfall/internal/expr"
	"landfall/internal/schema"
)

// route stands for an object or list on the way to selected values, and has no column.
type route struct {
	// found, if set, notes the route's own value for a filter.
	found *expr.Value
	// rest takes the fields and elements that nothing selects.
	rest     *Node
	elements map[int]*Node
	next     int
}

// newRoute returns a route to the value at path, which rescues or drops the rest.
func (r *Row) newRoute(path string, rescue bool) *Node {
	role := &route{rest: r.ignored, elements: map[int]*Node{}}
	n := r.node(role)
	if n.staticPath = path; rescue {
		role.rest = r.node(&unknown{parent: n})
	}
	return n
}

// reach makes the routes from n to a selector's value, and returns the node for it:
// the one already there, or else what leaf returns.
func (n *Node) reach(selector expr.Selector, leaf func() *Node) *Node {
	for i, step := range selector {
		r := n.role.(*route)
		next := n.fields.byName[step.Name]
		if step.InList {
			next = r.elements[step.Index]
		}
		if next == nil && i == len(selector)-1 {
			next = leaf()
		} else if next == nil {
			next = n.row.newRoute(selector[:i+1].String(), !r.rest.Ignored())
		}
		if step.InList {
			r.elements[step.Index] = next
		} else {
			n.fields.add(step.Name, next)
		}
		n = next
	}
	return n
}

func (r *route) put(n *Node, f expr.Form, value []byte) {
	if r.found != nil {
		r.found.Form, r.found.Text = f, append(r.found.Text[:0], value...)
	}
	if f != expr.Null && !r.rest.Ignored() {
		n.row.rescue(n.staticPath, f, value)
	}
}

func (r *route) open(n *Node, kind schema.Kind) *Node {
	if r.found != nil {
		r.found.Form, r.found.Text = expr.Raw, r.found.Text[:0]
	}
	if kind == schema.List && len(r.elements) == 0 && !r.rest.Ignored() {
		return spill(n, kind)
	}
	// Selected columns hold one value a row, however often their object comes.
	n.objects, r.next = n.row.serial-1, 0
	return n
}

func (r *route) field(_ *Node, name []byte) *Node { return r.rest.named(name, -1) }

func (r *route) element(*Node) *Node {
	r.next++
	if next := r.elements[r.next-1]; next != nil {
		if next.column != nil && next.column.Filled() {
			next.supersede()
		}
		return next
	}
	return r.rest.named(nil, r.next-1)
}

func (r *route) single(n *Node) *Node {
	if len(r.elements) == 0 {
		return n
	}
	return n.List().Element()
}

// Finder picks values out of records.
type Finder struct {
	// Plan is what to walk, after Reset.
	Plan *Node
	// Values holds what each selector found, until the next walk.
	Values []*expr.Value
}

// Finder returns a finder of the selectors' values.
func (r *Row) Finder(selectors []expr.Selector) *Finder {
	root := r.newRoute("", false)
	f := &Finder{Plan: r.whole(root)}
	for _, selector := range selectors {
		role := root.reach(selector, func() *Node { return r.newRoute("", false) }).role.(*route)
		if role.found == nil {
			role.found = &expr.Value{}
		}
		f.Values = append(f.Values, role.found)
	}
	root.index()
	return f
}

// Reset makes every value missing.
func (f *Finder) Reset() {
	for _, v := range f.Values {
		v.Form = expr.Missing
	}
}

// Renderer returns a plan that leaves a whole record in v, objects and lists as JSON text.
func (r *Row) Renderer(v *expr.Value) *Node { return r.node(render{to: v}) }

type render struct {
	ignore
	to *expr.Value
}

func (r render) put(_ *Node, f expr.Form, value []byte) {
	r.to.Form, r.to.Text = f, append(r.to.Text[:0], value...)
}

func (render) open(n *Node, kind schema.Kind) *Node { return spill(n, kind) }
