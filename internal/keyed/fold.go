package keyed

import (
	"slices"
	"time"
)

// Memory is how long a table remembers a delete at least. It does so for longer while any
// dead letter is live, as that may be an update from before the delete.
const Memory = 7 * 24 * time.Hour

// Past is what a table holds of one key.
type Past struct {
	HasRow bool
	Row    Rank
	// Remembered holds what earlier outcomes asked to remember, in any order.
	Remembered []Rank
}

// Outcome is what a key's events do to a table.
type Outcome struct {
	// Removes says that the key's row, if it has one, goes.
	Removes bool
	// Steps make its new row, if any, which has the rank Rank. The first is an Upsert,
	// or else builds on the row that goes.
	Steps []Event
	Rank  Rank
	// Remember holds the ranks of deletes and gaps, to be stored with the key.
	Remember []Rank
	// Baseless holds the patches that become dead letters.
	Baseless []Event
}

// Folder works out outcomes, one key at a time.
type Folder struct {
	// Truncates holds all the table's, those in the same commit included.
	Truncates Truncates

	out     Outcome
	past    Past
	events  []Event
	deletes []Rank // of the past
	gaps    []Rank
	// The key so far: the highest change taken, and whether it left a row.
	rank   Rank
	hasRow bool
}

// Fold applies a key's events in rank order. The outcome is valid until the next call.
func (f *Folder) Fold(past Past, events []Event) *Outcome {
	f.begin(past, events)
	f.placeDeletes()
	if len(f.events) > 1 {
		slices.SortFunc(f.events, func(a, b Event) int { return a.Rank.Compare(b.Rank) })
	}
	var highest, latest Rank
	for _, e := range f.events {
		if e.Op == Gap {
			f.noteGap(e.Rank)
			continue
		}
		taken := !f.hidden(e.Rank)
		if taken {
			f.take(e)
		}
		// Even a delete that loses is remembered, for the tombstone that will follow it.
		if e.Op == Delete || e.Op == SoftDelete && (!taken || !f.hasRow) {
			if highest = e.Rank; latest == nil || e.Rank.compareWithout(lacksBoth, latest) > 0 {
				latest = e.Rank
			}
		}
	}
	f.remember(highest)
	f.remember(latest)
	if f.hasRow && f.Truncates.Remove(f.rank) {
		f.out.Removes, f.out.Steps = true, f.out.Steps[:0]
	}
	f.out.Rank = f.rank
	return &f.out
}

func (f *Folder) begin(past Past, events []Event) {
	f.out = Outcome{Steps: f.out.Steps[:0], Remember: f.out.Remember[:0], Baseless: f.out.Baseless[:0]}
	f.past, f.rank, f.hasRow = past, past.Row, past.HasRow
	f.events, f.deletes, f.gaps = append(f.events[:0], events...), f.deletes[:0], f.gaps[:0]
	for _, r := range past.Remembered {
		if r.is(isGap) {
			f.gaps = append(f.gaps, r)
		} else {
			f.deletes = append(f.deletes, r)
		}
	}
	f.placeAfterSnapshot()
	for _, e := range f.events {
		if e.Op == Gap {
			f.gaps = append(f.gaps, e.Rank.marked(isGap))
		}
	}
}

func (f *Folder) hidden(r Rank) bool {
	return f.Truncates.hides(f.rank, r) || slices.ContainsFunc(f.deletes, func(d Rank) bool { return f.Truncates.hides(d, r) })
}

func (f *Folder) take(e Event) {
	out, based := &f.out, f.hasRow && !f.Truncates.part(f.rank, e.Rank)
	switch {
	case e.Op == Upsert:
		out.Steps, f.hasRow = append(out.Steps[:0], e), true
	case e.Op == SoftDelete && based, e.Op == Patch && based && f.bears(e.Rank):
		out.Steps = append(out.Steps, e)
	case e.Op == Patch && !f.Truncates.Remove(e.Rank):
		out.Baseless, f.gaps = append(out.Baseless, e), append(f.gaps, e.Rank.marked(isGap))
		f.noteGap(e.Rank)
		return
	default:
		out.Steps, f.hasRow = out.Steps[:0], false
	}
	out.Removes, f.rank = true, e.Rank
}

// bears reports whether the row is the one that a patch was made to.
func (f *Folder) bears(patch Rank) bool {
	between := func(gap Rank) bool { return gap.versus(f.rank) > 0 && gap.versus(patch) < 0 }
	return !f.rank.is(isSoftDelete) && !slices.ContainsFunc(f.gaps, between)
}

func (f *Folder) noteGap(r Rank) { f.out.Remember = append(f.out.Remember, r.marked(isGap)) }

func (f *Folder) remember(deletion Rank) {
	same := func(r Rank) bool { return r.Compare(deletion) == 0 }
	if deletion != nil && !slices.ContainsFunc(f.deletes, same) && !slices.ContainsFunc(f.out.Remember, same) {
		f.out.Remember = append(f.out.Remember, deletion)
	}
}
