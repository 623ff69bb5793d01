package plan

import (
	"context"

	"landfall/internal/record"
)

// MaxDepth is how deep a record's values may nest. A format refuses what lies deeper.
const MaxDepth = 256

// Format is one way of writing records. Many goroutines share it.
type Format interface {
	// NewScanner returns a scanner for one goroutine.
	NewScanner() Scanner
}

// Scanner reads records of one format. An error makes the record a dead letter.
type Scanner interface {
	// Start takes the next value, which is not null, and says what it holds.
	// The bytes stay valid until the next Start, and are not to be changed.
	Start(ctx context.Context, value []byte, headers []record.Header) (Contents, error)
	// Walk tells into about one of the value's rows. Rows are walked in order, and each
	// may be walked several times. A walk checks the whole row, wanted or not.
	Walk(row int, into *Node) error
}

// Contents is what a record's value holds.
type Contents struct {
	Rows int
}
