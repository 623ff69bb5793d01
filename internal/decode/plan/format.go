package plan

import (
	"context"
	"errors"

	"landfall/internal/record"
	"landfall/internal/schema"
)

// MaxDepth is how deep a record's values may nest. A format refuses what lies deeper.
const MaxDepth = 256

// Format is one way of writing keys or values. Many goroutines share it.
type Format interface {
	Traits() Traits
	// NewScanner returns a scanner for one goroutine.
	NewScanner() Scanner
}

// Traits is what the decoder must know of a format.
type Traits struct {
	// Text means that a value cannot start with byte 0, as those framed for a registry do.
	Text bool
	// ManyRows means that a value may hold several rows.
	ManyRows bool
}

// Scanner reads records of one format. An error makes the record a dead letter, unless
// it is an [Outage] or matches fault.ErrFinal.
type Scanner interface {
	// Start takes the next value, which is not null, and says what it holds.
	// The bytes stay valid until the next Start, and are not to be changed.
	Start(ctx context.Context, value []byte, headers []record.Header) (Contents, error)
	// Walk tells into about one of the value's rows. Each may be walked several times.
	// A walk checks the whole row, wanted or not, and may stop anywhere with an error.
	Walk(row int, into *Node) error
}

// Contents is what a value holds.
type Contents struct {
	Rows int
	// Shape, if set, declares the rows' type. Values of one schema share one pointer.
	Shape *Shape
	// Tombstone means that the value is an envelope around null. Its one row is null.
	Tombstone bool
}

// Shape is the type that a record's schema declares. Fields beyond it are inferred.
type Shape struct {
	// Name says which schema it is in a message, such as "schema 7 (shop.Order)".
	Name string
	Type schema.Type
}

// Outage is a scanner's error that is no fault of the record, such as a registry that is down.
type Outage struct{ Err error }

func (o *Outage) Error() string { return o.Err.Error() }
func (o *Outage) Unwrap() error { return o.Err }

// ErrFramed is the error for a value that a Schema Registry's serializer wrote, under a
// format that is not set up for that.
var ErrFramed = errors.New("the value is framed for a Schema Registry: set format.registry.url, and format.value to avro, protobuf or json_schema")

// Framed reports whether value starts with byte 0 and a likely schema id.
func Framed(value []byte) bool {
	return len(value) > 5 && value[0] == 0 && value[1] == 0 && value[2]|value[3]|value[4] != 0
}
