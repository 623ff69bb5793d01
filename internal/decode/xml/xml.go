// Package xml walks XML documents along a plan. The root element is the row.
//
// It reads no DTD and knows only XML's own five entities, so a document can neither
// name another file nor grow. It has its own parser: encoding/xml allocates for every token.
package xml

import (
	"bytes"
	"context"
	"fmt"

	"landfall/internal/decode/plan"
	"landfall/internal/decode/text"
	"landfall/internal/expr"
	"landfall/internal/record"
)

// Options are the settings under format.xml.
type Options struct {
	RootField string `yaml:"root_field" example:"kind" doc:"A field to hold the name of the root element, for a topic that has several."`
}

// Format is XML.
type Format struct {
	Options
	// Decoded means that values are UTF-8 already, whatever their declarations say.
	Decoded bool
}

// Traits implements [plan.Format].
func (Format) Traits() plan.Traits { return plan.Traits{Text: true} }

// NewScanner implements [plan.Format].
func (f Format) NewScanner() plan.Scanner {
	return &scanner{Format: f, rootField: plan.NameOf(f.RootField)}
}

// No element or attribute can have these names.
var textField, markupField = plan.NameOf("#text"), plan.NameOf("#xml")

type scanner struct {
	Format
	parser
	rootField plan.Name
	err       error // of the walk

	declared string // the encoding that decoder reads
	decoder  *text.Decoder
}

func (s *scanner) Start(_ context.Context, value []byte, _ []record.Header) (plan.Contents, error) {
	value, err := s.decode(value)
	if err == nil {
		value, err = text.Body(value)
	}
	if err == nil {
		err = s.parse(value)
	}
	return plan.Contents{Rows: 1}, err
}

// decode returns value in UTF-8, going by its byte order mark or its declaration.
func (s *scanner) decode(value []byte) ([]byte, error) {
	name := declaredEncoding(value)
	if s.Decoded || name == nil {
		return value, nil
	}
	if string(name) != s.declared {
		var charset text.Charset
		if err := charset.UnmarshalText(name); err != nil {
			return nil, fmt.Errorf("the XML declaration: %w", err)
		}
		if s.declared, s.decoder = string(name), nil; !charset.IsUTF8() {
			s.decoder = charset.NewDecoder()
		}
	}
	if s.decoder == nil {
		return value, nil
	}
	return s.decoder.Decode(value)
}

var utf16 = []byte("utf-16")

func declaredEncoding(value []byte) []byte {
	if bytes.HasPrefix(value, []byte("\xFF\xFE")) || bytes.HasPrefix(value, []byte("\xFE\xFF")) {
		return utf16
	}
	declaration, ok := bytes.CutPrefix(bytes.TrimLeft(value, spaces), []byte("<?xml "))
	if !ok {
		return nil
	}
	declaration, _, _ = bytes.Cut(declaration, []byte("?>"))
	_, name, _ := bytes.Cut(declaration, []byte("encoding"))
	name = bytes.TrimLeft(name, spaces+`="'`)
	end := bytes.IndexAny(name, `"'`)
	// .NET declares UTF-16 in any string. If this could be read, the bytes are not that.
	if end <= 0 || bytes.EqualFold(name[:end], utf16) {
		return nil
	}
	return name[:end]
}

func (s *scanner) Walk(_ int, into *plan.Node) error {
	root := &s.nodes[0]
	switch s.err = nil; {
	case s.RootField != "":
		object := into.Object()
		object.Named(&s.rootField).Text(root.name.Bytes())
		s.walkFields(root, object)
	case root.first == 0 && root.text.empty():
		into.Null()
	default:
		s.walk(root, into)
	}
	return s.err
}

func (s *scanner) walk(e *node, into *plan.Node) {
	switch {
	case into.Ignored():
	case e.first != 0, into.Structured() && !e.null:
		// Attributes that only some records have must not change what a condition means.
		if s.walkFields(e, into.Object()); into.Compared() && !e.text.empty() && e.markup.empty() {
			into.Loose(e.text.of(s.texts))
		}
	case e.null:
		into.Null()
	default:
		into.Loose(e.text.of(s.texts))
	}
}

func (s *scanner) walkFields(e *node, object *plan.Node) {
	for i := e.first; i != 0; i = s.nodes[i].next {
		child := &s.nodes[i]
		switch {
		case child.repeats:
		case child.attribute:
			object.Named(&child.name.Name).Loose(child.text.of(s.texts))
		case child.again == 0:
			s.walk(child, object.Named(&child.name.Name).Single())
		default:
			s.walkRepeats(i, object.Named(&child.name.Name))
		}
	}
	if !e.text.empty() {
		object.Named(&textField).Loose(e.text.of(s.texts))
	}
	if !e.markup.empty() {
		object.Named(&markupField).Text(e.markup.of(s.data))
	}
	object.Close()
}

// walkRepeats tells the element at i and its namesakes as a list. A path written for a
// lone one would find nothing there, so it fails the record.
func (s *scanner) walkRepeats(i int32, into *plan.Node) {
	if into.Passed() {
		name := expr.Quote(s.nodes[i].name.String())
		s.err = &plan.Misfit{Path: name, Problem: fmt.Sprintf("repeats, and a path in columns or where does not say which is meant; write %s[0] for the first", name)}
	}
	list := into.List()
	for ; i != 0; i = s.nodes[i].again {
		s.walk(&s.nodes[i], list.Element())
	}
	list.Close()
}
