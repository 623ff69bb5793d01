// Package ledger is the commit rule, as a state machine with no I/O.
//
// A destination stores one [Ledger] per table and pipeline name, and makes the
// result of [Ledger.Apply] durable in the same atomic step as the rows.
package ledger

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"landfall/internal/record"
)

// ErrConflict means that a commit has not landed and cannot.
var ErrConflict = errors.New("the table changed")

// NoEpoch is the Epoch of a position in a log that has no leader epochs.
const NoEpoch = -1

// Position is how far one partition has landed.
type Position struct {
	TopicID     string `json:"topic_id,omitempty"` // empty where the broker gives none
	Offset      int64  `json:"offset"`             // the next one to read
	Epoch       int32  `json:"epoch"`              // of a leader whose log had reached Offset
	Incarnation int32  `json:"incarnation"`        // rises when offsets come to be used again
	// Highest is the highest timestamp of the records so far. Only keyed tables keep it.
	Highest int64 `json:"highest_timestamp,omitempty"`
}

// Positions holds a position per partition.
type Positions map[record.Partition]Position

// Range is the offsets from From up to, but not including, To.
type Range struct {
	record.Partition
	Incarnation int32  `json:"incarnation"`
	From        int64  `json:"from"`
	To          int64  `json:"to"`
	Note        string `json:"note"`
}

// Ledger is one pipeline's progress in one table. It is immutable.
type Ledger struct {
	ClusterID  string
	Generation string // random; replaced to fence every running worker
	Positions  Positions
	// Skipped holds offsets passed over unread, noted with the reason.
	Skipped []Range
	// Covered holds offsets read, noted with the settings that they were read under.
	Covered []Range
}

// Change is one move of a ledger.
type Change struct {
	// Generation is the one expected; empty expects that there is no ledger yet.
	Generation string
	// From holds the positions expected. A partition that is only in To must be new.
	From, To Positions

	// NewGeneration, if set, starts a generation on the cluster ClusterID.
	NewGeneration, ClusterID string
	// Forget drops all that the ledger held before To: its rows are gone.
	Forget bool
	// Skipped and Covered are added to the ledger's.
	Skipped, Covered []Range
	// Settings, if set, names the filter and format that From to To were read under.
	Settings string
}

// Apply returns the ledger after c, or [ErrConflict]. A nil ledger is one not yet created.
func (l *Ledger) Apply(c Change) (*Ledger, error) {
	if l == nil {
		l = &Ledger{}
	}
	if err := l.admit(c); err != nil {
		return nil, err
	}
	next := &Ledger{ClusterID: l.ClusterID, Generation: l.Generation, Positions: Positions{}}
	if c.NewGeneration != "" {
		next.ClusterID, next.Generation = c.ClusterID, c.NewGeneration
	}
	if !c.Forget {
		maps.Copy(next.Positions, l.Positions)
		next.Skipped, next.Covered = l.Skipped, l.Covered
	}
	maps.Copy(next.Positions, c.To)
	next.Skipped = slices.Concat(next.Skipped, c.Skipped)
	next.Covered = cover(slices.Concat(next.Covered, c.Covered), c)
	return next, nil
}

func (l *Ledger) admit(c Change) error {
	if c.Generation != l.Generation {
		return fmt.Errorf("%w: its ledger is of another generation", ErrConflict)
	}
	for p, from := range c.From {
		at, held := l.Positions[p]
		if !held || at.Offset != from.Offset || at.Incarnation != from.Incarnation {
			return fmt.Errorf("%w: %s is at offset %d, not %d", ErrConflict, p, at.Offset, from.Offset)
		}
	}
	for p := range c.To {
		_, expected := c.From[p]
		if _, held := l.Positions[p]; held && !expected {
			return fmt.Errorf("%w: %s already has a position", ErrConflict, p)
		}
	}
	return nil
}

// cover adds what c read to covered, in place, extending a range where it can so that
// the ledger grows with changes of settings and not with commits.
func cover(covered []Range, c Change) []Range {
	if c.Settings == "" {
		return covered
	}
	last := map[record.Partition]int{}
	for i, r := range covered {
		last[r.Partition] = i
	}
	for _, p := range c.To.Partitions() {
		from, to := c.From[p], c.To[p]
		if _, known := c.From[p]; !known || from.Offset >= to.Offset {
			continue
		}
		if i, ok := last[p]; ok && covered[i].Note == c.Settings && covered[i].Incarnation == to.Incarnation && covered[i].To == from.Offset {
			covered[i].To = to.Offset
			continue
		}
		covered = append(covered, Range{p, to.Incarnation, from.Offset, to.Offset, c.Settings})
	}
	return covered
}

// Partitions returns the partitions in order.
func (ps Positions) Partitions() []record.Partition {
	return slices.SortedFunc(maps.Keys(ps), record.Partition.Compare)
}
