// Package connect reads JSON, and unwraps Kafka Connect's {"schema", "payload"} envelope
// where it finds one. Its types also serve JSON Schema, in which Connect writes the same
// logical types.
package connect

import (
	"bytes"
	"context"

	"landfall/internal/decode/json"
	"landfall/internal/decode/plan"
	"landfall/internal/record"
)

// Options are the settings under format.json.
type Options struct {
	Connect *bool `yaml:"connect" default:"true" doc:"Unwrap a record that is exactly Kafka Connect's schema and payload, and take its column types from that schema."`
}

// Format returns the format that the options ask for.
func (o Options) Format() plan.Format {
	if o.Connect != nil && !*o.Connect {
		return json.Format{}
	}
	return Format{}
}

// Format is JSON in which any record may be an envelope.
type Format struct {
	json.Format
	// Events says that no record has an object named payload of its own, as no change event
	// does. It is then unwrapped even if its schema was left out or cut short.
	Events bool
}

// NewScanner implements [plan.Format].
func (f Format) NewScanner() plan.Scanner { return &scanner{events: f.Events} }

type scanner struct {
	events bool
	plain  json.Scanner
	tape   json.Tape
	walker Walker

	// schemas holds what each schema's bytes declare, or nil where they are no Connect schema.
	schemas     map[string]*declared
	schemaBytes int
	// head is the last envelope up to its payload, and headed what that declared.
	head   []byte
	headed *declared

	current *declared // nil for plain JSON
	payload json.Value
}

type declared struct {
	Type
	shape *plan.Shape
}

var undeclared = &declared{}

func (s *scanner) Start(ctx context.Context, value []byte, headers []record.Header) (plan.Contents, error) {
	if s.current = nil; s.mayBeEnvelope(value) && !s.sameHead(value) {
		s.unwrap(value)
	}
	if s.current == nil {
		return s.plain.Start(ctx, value, headers)
	}
	return plan.Contents{Rows: 1, Shape: s.current.shape, Tombstone: s.payload.Kind() == json.Null}, nil
}

func (s *scanner) Walk(row int, into *plan.Node) error {
	if s.current == nil {
		return s.plain.Walk(row, into)
	}
	s.walker.Walk(&s.current.Type, s.payload, into)
	return nil
}

const spaces = " \t\r\n"

// mayBeEnvelope rules out nearly all plain JSON by its first name.
func (s *scanner) mayBeEnvelope(value []byte) bool {
	quote := 1
	if len(value) < 3 || value[0] != '{' || value[1] != '"' {
		quote = bytes.IndexByte(value, '"')
	}
	name := value[quote+1:]
	return bytes.HasPrefix(name, []byte(`schema"`)) || bytes.HasPrefix(name, []byte(`payload"`)) && (s.events || bytes.Contains(name, []byte(`"schema"`)))
}

// sameHead unwraps an envelope that starts as the last did, which spares reading its schema.
func (s *scanner) sameHead(value []byte) bool {
	if s.headed == nil || !bytes.HasPrefix(value, s.head) {
		return false
	}
	payload, err := s.tape.ReadNext(value, len(s.head))
	if err == nil && string(bytes.Trim(value[payload.End():], spaces)) == "}" {
		s.current, s.payload = s.headed, payload
	}
	return true
}

// unwrap leaves all that is no envelope, broken JSON too, to the plain scanner.
func (s *scanner) unwrap(value []byte) {
	envelope, err := s.tape.Read(value)
	if err != nil || envelope.Len() > 2 {
		return
	}
	schema, payload := envelope.Field("schema"), envelope.Field("payload")
	if s.payload = payload; schema.Kind() != 0 && payload.Kind() != 0 {
		s.current = s.declare(schema)
	}
	switch {
	case s.current != nil && schema.End() < payload.End() && value[0] == '{':
		s.head, s.headed = append(s.head[:0], value[:payload.End()-len(payload.Raw())]...), s.current
	case s.current == nil && s.events && payload.Kind() == json.Object && (schema.Kind() == json.Object || envelope.Len() == 1):
		s.current = undeclared
	}
}

func (s *scanner) declare(schema json.Value) *declared {
	const mostBytes, entryBytes = 4 << 20, 256
	d, known := s.schemas[string(schema.Raw())]
	if known {
		return d
	}
	if schema.Kind() == json.Null { // as Connect wraps a value that has none
		d = undeclared
	} else if t, ok := parse(schema); ok && isConnect(schema) {
		name := "a Connect schema"
		if given := schema.Field("name"); given.Kind() == json.Text {
			name = "the Connect schema " + string(given.Raw())
		}
		d = &declared{t, t.Shape(name)}
	}
	if s.schemas == nil || s.schemaBytes > mostBytes {
		s.schemas, s.schemaBytes = map[string]*declared{}, 0
	}
	s.schemas[string(schema.Raw())] = d
	s.schemaBytes += len(schema.Raw()) + entryBytes
	return d
}
