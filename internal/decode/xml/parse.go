package xml

import (
	"bytes"
	"errors"
	"fmt"

	"landfall/internal/decode/plan"
)

// node is an element or an attribute. Links are indexes, and 0, the root's, means none.
type node struct {
	name, space *name
	first, next int32 // its first child, and the child of its parent that follows it
	again       int32 // the next of those that has its name
	text        span  // in texts
	markup      span  // in data: its content, if that mixes text and elements

	attribute, null bool
	repeats         bool // an earlier sibling has its name
}

type span struct{ start, end int32 }

func (s span) empty() bool           { return s.start == s.end }
func (s span) of(data []byte) []byte { return data[s.start:s.end] }

// maxNodes keeps a document's tree within about 60 MiB.
const maxNodes = 1 << 20

// parser turns a document into a tree.
type parser struct {
	data []byte
	at   int

	nodes []node
	texts []byte

	pending    []byte // the text so far of the elements that are open
	attributes []attribute
	bindings   []binding
	names      map[string]*name
	noSpace    *name
	joined     []byte
	groups     uint64
}

type attribute struct {
	written []byte
	value   span
}

func (p *parser) parse(data []byte) error {
	if len(data) == 0 {
		return errors.New("the value is empty, which is neither XML nor a tombstone")
	}
	if p.names == nil || len(p.names) > maxNames {
		p.names = map[string]*name{}
		p.noSpace = p.intern()
	}
	p.data, p.at, p.nodes, p.texts, p.pending, p.bindings = data, 0, p.nodes[:0], p.texts[:0], p.pending[:0], p.bindings[:0]
	for p.skipSpace(); p.at < len(data); p.skipSpace() {
		skipped, err := p.skipAside()
		switch {
		case skipped:
		case len(p.nodes) > 0:
			err = p.fail("more follows the root element, and a message holds one document")
		case p.take("<!DOCTYPE"):
			err = p.skipDoctype()
		case p.take("<"):
			err = p.element(nil, 1)
		default:
			err = p.unexpected("'<'")
		}
		if err != nil {
			return err
		}
	}
	if len(p.nodes) == 0 {
		return p.unexpected("an element")
	}
	return nil
}

// element reads one from after its '<', and adds it and all within it to nodes.
func (p *parser) element(parent *name, depth int) error {
	if depth > plan.MaxDepth {
		return fmt.Errorf("the record nests deeper than %d levels, which is the limit", plan.MaxDepth)
	}
	written, bound := p.name(), len(p.bindings)
	if len(written) == 0 {
		return p.unexpected("a name")
	}
	closed, err := p.startTag()
	if err != nil {
		return err
	}
	self := int32(len(p.nodes))
	p.nodes = append(p.nodes, node{})
	p.nameElement(&p.nodes[self], written, parent)
	last := p.addAttributes(self)
	if !closed {
		if err := p.content(self, last, depth); err != nil {
			return err
		}
		if !bytes.Equal(p.name(), written) {
			return p.fail("<%.60s> is closed by another name", written)
		}
		if p.skipSpace(); !p.take(">") {
			return p.unexpected("'>'")
		}
	}
	p.bindings = p.bindings[:bound]
	return p.group(&p.nodes[self])
}

// startTag reads attributes up to the tag's end, and reports whether that is "/>".
func (p *parser) startTag() (closed bool, err error) {
	for p.attributes = p.attributes[:0]; len(p.nodes)+len(p.attributes) < maxNodes; {
		if p.skipSpace(); p.take(">") {
			return false, nil
		} else if p.take("/>") {
			return true, nil
		}
		a := attribute{written: p.name()}
		if p.skipSpace(); len(a.written) == 0 || !p.take("=") {
			return false, p.unexpected("an attribute or '>'")
		}
		if a.value, err = p.attributeValue(); err != nil {
			return false, err
		}
		switch prefix, local := splitName(a.written); {
		case string(a.written) == "xmlns":
			p.bindings = append(p.bindings, binding{nil, p.intern(a.value.of(p.texts))})
		case string(prefix) == "xmlns":
			p.bindings = append(p.bindings, binding{local, p.intern(a.value.of(p.texts))})
		default:
			p.attributes = append(p.attributes, a)
		}
		if len(p.bindings) > maxBindings {
			return false, fmt.Errorf("the record has more than %d namespaces in scope, which is the limit", maxBindings)
		}
	}
	return false, fmt.Errorf("the record has more than %d elements and attributes, which is the limit", maxNodes)
}

// addAttributes makes the last tag's attributes children of self, and returns the last.
func (p *parser) addAttributes(self int32) (last int32) {
	for _, a := range p.attributes {
		if p.isNil(a.written) {
			value := string(bytes.Trim(a.value.of(p.texts), spaces))
			p.nodes[self].null = value == "true" || value == "1"
			continue
		}
		last = p.link(self, last)
		p.nodes = append(p.nodes, node{name: p.intern([]byte("@"), a.written), text: a.value, attribute: true})
	}
	return last
}

// link makes the node to come a child of self, after last, and returns its index.
func (p *parser) link(self, last int32) int32 {
	child := int32(len(p.nodes))
	if last == 0 {
		p.nodes[self].first = child
	} else {
		p.nodes[last].next = child
	}
	return child
}

// content reads what is within self, up to and including "</".
func (p *parser) content(self, last int32, depth int) (err error) {
	start, mark, nested := p.at, len(p.pending), false
	for {
		n := bytes.IndexByte(p.data[p.at:], '<')
		if n < 0 {
			p.at = len(p.data)
			return p.unexpected("a closing tag")
		}
		if p.pending, err = p.appendText(p.pending, n, false); err != nil {
			return err
		}
		if p.take("</") {
			p.keepText(&p.nodes[self], mark, nested, span{int32(start), int32(p.at - len("</"))})
			return nil
		}
		var skipped bool
		if p.take("<![CDATA[") {
			err = p.cdata()
		} else if skipped, err = p.skipAside(); !skipped {
			p.at++
			nested, last = true, p.link(self, last)
			err = p.element(p.nodes[self].space, depth+1)
		}
		if err != nil {
			return err
		}
	}
}

// keepText gives e the pending text from mark on, unless that only indents its children.
func (p *parser) keepText(e *node, mark int, nested bool, content span) {
	text := p.pending[mark:]
	if p.pending = p.pending[:mark]; (nested || e.null) && len(bytes.TrimLeft(text, spaces)) == 0 {
		return
	}
	e.text.start, p.texts = int32(len(p.texts)), append(p.texts, text...)
	if e.text.end, e.null = int32(len(p.texts)), false; nested {
		e.markup = content
	}
}
