package dest

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"landfall/internal/fault"
	"landfall/internal/ledger"
	"landfall/internal/record"
	"landfall/internal/schema"
)

// Head is a table's state at one moment.
type Head struct {
	// TableID is unique to this table, and empty if there is no table yet.
	TableID string
	// Schema is nil if there is no table yet.
	Schema *schema.Schema
	// Ledger is nil if this pipeline has never committed.
	Ledger *ledger.Ledger
	// Others holds the ledgers of the table's other pipelines, by name.
	Others map[string]*ledger.Ledger
	// Totals is all that this pipeline has committed since the table was last overwritten.
	Totals record.Counts
	// Size is the bytes of the table's rows, as stored.
	Size int64
	// Disturbed, if set, says what somebody else did that took rows from behind the
	// ledger, such as a restore. Only a commit that starts a generation lands then.
	Disturbed string
	// Unpublished, where a commit is recorded first and published afterwards, holds offsets that the
	// ledger has passed and whose rows readers may not see yet. HalfDone says the same of an
	// overwrite or a removal, of any pipeline.
	Unpublished ledger.Ranges
	HalfDone    bool
	// Baseless, in the head that Commit returns, holds the records whose partial updates had
	// no row to build on or outgrew it, and which that commit made dead letters. See [Head.Settled].
	Baseless []record.DeadLetter
}

// Settled returns the counts of the commit that returned h, given those that it was made with.
func (h Head) Settled(c record.Counts) record.Counts {
	n := int64(len(h.Baseless))
	c.Add(record.Counts{Loaded: -n, Rows: -n, DeadLetters: n})
	return c
}

// CheckName refuses a pipeline name that has no ledger in a table where others have.
func (h Head) CheckName(pipeline, table string) error {
	if h.Ledger != nil || len(h.Others) == 0 {
		return nil
	}
	return fault.WithHint(fault.Usage("%s has no pipeline named %q", table, pipeline), "Pick one with --name: %s", strings.Join(slices.Sorted(maps.Keys(h.Others)), ", "))
}

// Admit applies the commit rule to a table at h, and returns the ledger after c.
func (h Head) Admit(c Commit, table fmt.Stringer) (*ledger.Ledger, error) {
	moved, err := h.Ledger.Apply(c.Change)
	switch {
	case err != nil:
		return nil, err
	case !c.Base.Equal(h.Schema):
		return nil, fmt.Errorf("%w: it has another schema", ledger.ErrConflict)
	case h.Disturbed != "" && c.Change.NewGeneration == "":
		return nil, fmt.Errorf("%w: %s", ledger.ErrConflict, h.Disturbed)
	case c.Overwrite && len(h.Others) > 0:
		return nil, fault.WithHint(fault.Final("cannot overwrite %s: it also holds the rows of pipelines %q", table, slices.Sorted(maps.Keys(h.Others))),
			"Use strategy: append, or another location.")
	}
	return moved, nil
}
