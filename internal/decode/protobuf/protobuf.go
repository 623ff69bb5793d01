// Package protobuf walks Protocol Buffers along a plan.
//
// A field may come anywhere in its message and many times, and a plan takes each once.
// So a message is first indexed, which settles what wins and what merges, and then told
// field by field. Bytes that the schema does not explain are kept, as _unknown_fields.
package protobuf

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/reflect/protoreflect"

	"landfall/internal/decode/plan"
	"landfall/internal/option"
	"landfall/internal/record"
	"landfall/internal/registry"
	"landfall/internal/schema"
)

// ErrWhichMessage is matched by the error for a message that is not named, or not found.
var ErrWhichMessage = errors.New("name the message")

// choice is a file, or one of its messages, with the messages declared in it.
type choice struct {
	*message
	shape  func() *plan.Shape
	nested []*choice
}

type format struct {
	name string
	file choice
	// only, if set, is the one message that is read.
	only *choice
}

// Compile returns the format of a registered schema. The framing picks each record's message.
func Compile(doc registry.Document) (plan.Format, error) {
	f, err := compile(doc)
	if err != nil {
		return nil, err
	}
	return f, nil
}

// CompileMessage returns the format of one message, named in full or in part. With no
// name, it is the only one at the top of the file that no other there holds.
func CompileMessage(doc registry.Document, name string) (plan.Format, error) {
	f, err := compile(doc)
	if err != nil {
		return nil, err
	}
	all, name := f.file.all(), strings.TrimPrefix(name, ".")
	found := slices.DeleteFunc(slices.Clone(all), func(c *choice) bool { return !strings.HasSuffix("."+c.name, "."+name) })
	if i := slices.IndexFunc(found, func(c *choice) bool { return c.name == name }); i >= 0 {
		found = found[i : i+1]
	}
	if name == "" {
		found = slices.DeleteFunc(slices.Clone(f.file.nested), func(c *choice) bool { return c.heldBy(f.file.nested) })
	}
	if len(found) != 1 {
		var names []string
		for _, c := range all {
			names = append(names, c.name)
		}
		return nil, fmt.Errorf("%w, as one of [%s]%s", ErrWhichMessage, strings.Join(names, ", "), option.Suggest(name, names))
	}
	f.only = found[0]
	return f, nil
}

func compile(doc registry.Document) (*format, error) {
	file, err := link(doc)
	if err != nil {
		return nil, err
	}
	if file.Messages().Len() == 0 {
		return nil, errors.New("it declares no message")
	}
	b := builder{map[protoreflect.FullName]*message{}, map[protoreflect.FullName]map[int32][]byte{}}
	return &format{name: doc.Name, file: choice{nested: b.choices(doc.Name, file.Messages())}}, nil
}

func (b builder) choices(file string, messages protoreflect.MessageDescriptors) []*choice {
	choices := make([]*choice, messages.Len())
	for i := range choices {
		if d := messages.Get(i); !d.IsMapEntry() {
			m := b.message(d)
			choices[i] = &choice{m, sync.OnceValue(func() *plan.Shape { return shapeOf(file, m) }), b.choices(file, d.Messages())}
		}
	}
	return choices
}

func shapeOf(file string, m *message) *plan.Shape {
	s := shaper{room: plan.MaxDeclared, within: map[*message]bool{}}
	if t := s.message(m, nil); t.Kind != schema.JSON {
		return &plan.Shape{Name: fmt.Sprintf("%s (%s)", file, m.name), Type: t}
	}
	return nil
}

func (c *choice) all() (all []*choice) {
	for _, inner := range c.nested {
		if inner != nil {
			all = append(append(all, inner), inner.all()...)
		}
	}
	return all
}

// heldBy reports whether c is the type of a field in one of the others, or in a message declared there.
func (c *choice) heldBy(others []*choice) bool {
	holds := func(f field) bool {
		return f.message == c.message || f.isMap && f.message.fields[1].message == c.message
	}
	return c == nil || slices.ContainsFunc(others, func(other *choice) bool {
		return other != nil && other != c && (slices.ContainsFunc(other.fields, holds) || c.heldBy(other.nested))
	})
}

func (*format) Traits() plan.Traits { return plan.Traits{} }

func (f *format) NewScanner() plan.Scanner { return &scanner{format: f, chosen: f.only} }

var errIndexes = errors.New("its framing has no valid message indexes")

// Pick implements framed.Indexed. The indexes follow their count, and a count of 0 stands for [0].
func (s *scanner) Pick(data []byte) ([]byte, error) {
	count, size := binary.Varint(data)
	if size <= 0 || count < 0 {
		return nil, errIndexes
	}
	c, data := &s.file, data[size:]
	for range max(count, 1) {
		var index int64
		if count > 0 {
			if index, size = binary.Varint(data); size <= 0 {
				return nil, errIndexes
			}
			data = data[size:]
		}
		if uint64(index) >= uint64(len(c.nested)) || c.nested[index] == nil {
			return nil, fmt.Errorf("its framing names a message that %s lacks", s.name)
		}
		c = c.nested[index]
	}
	if s.only != nil && c != s.only {
		return nil, fmt.Errorf("its framing names the message %s, not %s", c.name, s.only.name)
	}
	s.chosen = c
	return data, nil
}

func (s *scanner) Start(_ context.Context, value []byte, _ []record.Header) (plan.Contents, error) {
	if s.chosen == nil {
		return plan.Contents{}, errIndexes
	}
	s.data = value
	return plan.Contents{Rows: 1, Shape: s.chosen.shape()}, nil
}
