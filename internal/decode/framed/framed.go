// Package framed finds each record's schema, and hands the payload to that schema's format.
//
// A Schema Registry's serializers name the schema in a header or, failing that, in a
// prefix: byte 0 and a 4-byte id, or byte 1 and a 16-byte GUID. For Protobuf, the indexes
// of a message follow the id.
package framed

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"landfall/internal/decode/plan"
	"landfall/internal/fault"
	"landfall/internal/record"
	"landfall/internal/registry"
)

// The headers that name a schema.
const (
	ValueHeader = "__value_schema_id"
	KeyHeader   = "__key_schema_id"
)

const idSize, guidSize = 1 + 4, 1 + 16

var (
	errEmpty     = errors.New("it has no bytes, which is neither a framed record nor a tombstone")
	errAmbiguous = errors.New("it can be read both bare and as framed for a Schema Registry: set format.framed to true or false")
)

// Indexed is a scanner of a schema with several messages, one of which the framing picks.
type Indexed interface {
	// Pick makes the next Start read the message whose indexes data starts with,
	// and returns what follows them.
	Pick(data []byte) (rest []byte, err error)
}

// Format reads keys or values by their schemas. Schemas, File or both are set.
type Format struct {
	Header string
	// Type is the language that schemas must have. If it is empty any will do, and records
	// are not expected to be framed.
	Type    registry.Type
	Schemas *Schemas
	// File reads bare records and, without Schemas, framed ones.
	File plan.Format
	// Prefixed, with File, says whether records that no header describes have a prefix.
	// If it is nil, each record must tell.
	Prefixed *bool
}

// Traits implements [plan.Format].
func (Format) Traits() plan.Traits { return plan.Traits{} }

// NewScanner implements [plan.Format].
func (f Format) NewScanner() plan.Scanner {
	s := &scanner{Format: f, byID: map[registry.ID]plan.Scanner{}, discard: plan.Discard()}
	if f.File != nil {
		s.bare, s.last = f.File.NewScanner(), f.File.NewScanner()
	}
	return s
}

type scanner struct {
	Format
	current, bare plan.Scanner
	byID          map[registry.ID]plan.Scanner
	discard       *plan.Node
	// last reads the schema that lastName names. indexed is the same scanner, or nil.
	last     plan.Scanner
	indexed  Indexed
	lastName []byte
	// Without Schemas, named is the current record's id, and fitted the one that File has read.
	named, fitted registry.ID
}

// Walk stops the run once a file has read the Avro of two schemas. At most one is the
// file's, and Avro under a wrong schema may give wrong values and no error.
func (s *scanner) Walk(row int, into *plan.Node) error {
	err := s.current.Walk(row, into)
	if err != nil || s.Schemas != nil || s.named == s.fitted || s.current == s.bare || s.Type != registry.Avro || s.Prefixed != nil {
		return err
	}
	if s.fitted != (registry.ID{}) {
		return fault.WithHint(fault.Final("one record names %s, an earlier one names %s, and the schema file cannot be both", s.named, s.fitted),
			"Set format.registry.url or, if the file describes the bytes of all those schemas, format.framed: true.")
	}
	s.fitted = s.named
	return nil
}

func (s *scanner) Start(ctx context.Context, data []byte, headers []record.Header) (plan.Contents, error) {
	for i := len(headers) - 1; i >= 0; i-- {
		if headers[i].Key == s.Header && headers[i].Value != nil {
			return s.startByHeader(ctx, headers[i].Value, data)
		}
	}
	switch {
	case s.bare == nil, s.Prefixed != nil && *s.Prefixed:
		return s.startByPrefix(ctx, data)
	case s.Prefixed != nil, len(data) < idSize, data[0] != 0, binary.BigEndian.Uint32(data[1:]) == 0:
		return s.startBare(ctx, data)
	case s.Type != registry.Avro: // the others never start with byte 0
		return s.startByPrefix(ctx, data)
	}
	return s.startEither(ctx, data)
}

func (s *scanner) startBare(ctx context.Context, data []byte) (plan.Contents, error) {
	s.current = s.bare
	return s.bare.Start(ctx, data, nil)
}

// startEither reads data in the one way that accounts for all its bytes.
func (s *scanner) startEither(ctx context.Context, data []byte) (plan.Contents, error) {
	if _, err := s.startBare(ctx, data); err != nil || s.current.Walk(0, s.discard) != nil {
		return s.startByPrefix(ctx, data)
	}
	_, err := s.startByPrefix(ctx, data)
	if _, outage := errors.AsType[*plan.Outage](err); outage || errors.Is(err, fault.ErrFinal) {
		return plan.Contents{}, err
	}
	if err == nil && s.current.Walk(0, s.discard) == nil {
		return plan.Contents{}, errAmbiguous
	}
	return s.startBare(ctx, data)
}

func (s *scanner) startByHeader(ctx context.Context, header, data []byte) (plan.Contents, error) {
	name, rest, ok := cutName(header)
	if !ok {
		return plan.Contents{}, fmt.Errorf("its header %s holds no schema id", s.Header)
	}
	if _, err := s.choose(ctx, name, rest, false); err != nil {
		return plan.Contents{}, err
	}
	return s.current.Start(ctx, data, nil)
}

func (s *scanner) startByPrefix(ctx context.Context, data []byte) (plan.Contents, error) {
	name, rest, ok := cutName(data)
	switch {
	case len(data) == 0:
		return plan.Contents{}, errEmpty
	case !ok:
		return plan.Contents{}, plan.ErrUnframed
	}
	payload, err := s.choose(ctx, name, rest, s.Type == "")
	if err != nil {
		return plan.Contents{}, err
	}
	return s.current.Start(ctx, payload, nil)
}

// cutName returns the bytes at the start of data that name a schema.
func cutName(data []byte) (name, rest []byte, ok bool) {
	switch {
	case len(data) >= idSize && data[0] == 0:
		return data[:idSize], data[idSize:], data[1] < 0x80
	case len(data) >= guidSize && data[0] == 1:
		return data[:guidSize], data[guidSize:], true
	}
	return nil, nil, false
}

func idOf(name []byte) registry.ID {
	if len(name) == idSize {
		return registry.ID{Number: binary.BigEndian.Uint32(name[1:])}
	}
	return registry.ID{GUID: uuid.UUID(name[1:])}
}

// choose sets the current scanner by a schema's name and what follows it, and returns what is left of that.
func (s *scanner) choose(ctx context.Context, name, rest []byte, guess bool) ([]byte, error) {
	if string(name) != string(s.lastName) {
		if err := s.switchTo(ctx, name, guess); err != nil {
			return nil, err
		}
	}
	s.current = s.last
	if s.indexed != nil {
		return s.indexed.Pick(rest)
	}
	return rest, nil
}

func (s *scanner) switchTo(ctx context.Context, name []byte, guess bool) error {
	if s.Schemas == nil {
		s.named = idOf(name)
	} else {
		next, err := s.scannerOf(ctx, idOf(name), guess)
		if err != nil {
			return err
		}
		s.last = next
	}
	s.indexed, _ = s.last.(Indexed)
	s.lastName = append(s.lastName[:0], name...)
	return nil
}

func (s *scanner) scannerOf(ctx context.Context, id registry.ID, guess bool) (plan.Scanner, error) {
	if known := s.byID[id]; known != nil {
		return known, nil
	}
	found, err := s.Schemas.get(ctx, id, guess)
	if err != nil {
		return nil, err
	}
	if s.Type != "" && found.language != s.Type {
		return nil, fmt.Errorf("%s is %s, and the format is set to %s", id, found.language, s.Type)
	}
	s.byID[id] = found.format.NewScanner()
	return s.byID[id], nil
}
