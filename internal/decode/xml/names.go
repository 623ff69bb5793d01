package xml

import (
	"bytes"

	"landfall/internal/decode/plan"
)

// name is a field's name or a namespace. Equal ones share a pointer.
type name struct {
	plan.Name
	// group and last say under which element, and at which node, it was last seen.
	group uint64
	last  int32
}

// binding is an xmlns attribute in scope.
type binding struct {
	prefix []byte
	space  *name
}

const (
	maxBindings = 256
	// maxNames bounds what is remembered between records, where names are data.
	maxNames = 10_000
	xsi      = "http://www.w3.org/2001/XMLSchema-instance"
)

func (p *parser) intern(parts ...[]byte) *name {
	p.joined = p.joined[:0]
	for _, part := range parts {
		p.joined = append(p.joined, part...)
	}
	n := p.names[string(p.joined)]
	if n == nil {
		n = &name{Name: plan.NameOf(string(p.joined))}
		p.names[string(p.joined)] = n
	}
	return n
}

func splitName(written []byte) (prefix, local []byte) {
	if i := bytes.IndexByte(written, ':'); i > 0 {
		return written[:i], written[i+1:]
	}
	return nil, written
}

// namespace returns what prefix stands for. A fragment that was cut from a document
// lacks its bindings, and there a prefix stands for itself.
func (p *parser) namespace(prefix []byte) *name {
	for i := len(p.bindings) - 1; i >= 0; i-- {
		if bytes.Equal(p.bindings[i].prefix, prefix) {
			return p.bindings[i].space
		}
	}
	if prefix == nil {
		return p.noSpace
	}
	return p.intern(prefix)
}

// nameElement drops a prefix that only repeats the parent's namespace. Root has no parent.
func (p *parser) nameElement(e *node, written []byte, parent *name) {
	prefix, local := splitName(written)
	if e.space = p.namespace(prefix); parent == nil || e.space == parent {
		written = local
	}
	e.name = p.intern(written)
}

// isNil reports whether an attribute's name is xsi:nil.
func (p *parser) isNil(written []byte) bool {
	prefix, local := splitName(written)
	if prefix == nil || string(local) != "nil" {
		return false
	}
	space := string(p.namespace(prefix).Bytes())
	return space == xsi || space == "xsi"
}

// group links the children of e that share a name. One that shares it across
// namespaces is renamed {namespace}name.
func (p *parser) group(e *node) error {
	p.groups++
	for i := e.first; i != 0; i = p.nodes[i].next {
		child := &p.nodes[i]
		if n := child.name; n.group == p.groups && p.nodes[n.last].space != child.space {
			_, local := splitName(n.Bytes())
			child.name = p.intern([]byte("{"), child.space.Bytes(), []byte("}"), local)
		}
		n := child.name
		if child.repeats = n.group == p.groups; child.repeats {
			if child.attribute {
				return p.fail("the attribute %.60s comes twice", n.Bytes()[1:])
			}
			p.nodes[n.last].again = i
		}
		n.group, n.last = p.groups, i
	}
	return nil
}
