package dest

import (
	"landfall/internal/batch"
	"landfall/internal/keyed"
	"landfall/internal/record"
)

// ChangeBuffer is the [Buffer] of a table whose limits have Keys. Under a keyed schema,
// Add takes each row for an upsert.
type ChangeBuffer interface {
	Buffer
	// AddChanges is Add for rows of a keyed schema, each with what it does. It may keep a Partial.
	AddChanges(rows *batch.Batch, changes []keyed.Change) error
}

// Settled returns the counts of the commit that returned h, given those that it was made with.
func (h Head) Settled(c record.Counts) record.Counts {
	n := int64(len(h.Baseless))
	c.Add(record.Counts{Loaded: -n, Rows: -n, DeadLetters: n})
	return c
}
