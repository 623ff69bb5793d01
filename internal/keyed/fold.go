package keyed

import (
	"bytes"
	"slices"
)

// mostStamps limits the patches that a row's rank tells apart. Older ones become part of its base.
const mostStamps = 32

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
	// Steps make its new row, if any, through [Builder.Add] with Rank. The caller may keep Rank.
	Steps []Event
	Rank  Rank
	// Remember is to be stored with the key, and so is what [Builder.Spare] makes of each of
	// Spares: changes that are not in the row, or not whole, and that one yet to come may need.
	Remember []Rank
	Spares   []Event
	// ReadsRow says that Steps or Spares need the values of the key's row.
	ReadsRow bool
	// Baseless holds the patches that become dead letters.
	Baseless []Event
}

// Whole returns the new upsert that is the key's row just as it came, or nil.
func (o *Outcome) Whole() *Event {
	if len(o.Steps) == 1 && o.Steps[0].earlier == nil {
		return &o.Steps[0]
	}
	return nil
}

// ReadsEvents reports whether a [Builder] needs the values of any new event.
func (o *Outcome) ReadsEvents() bool {
	isNew := func(e Event) bool { return e.earlier == nil }
	return o.Whole() == nil && slices.ContainsFunc(o.Steps, isNew) || slices.ContainsFunc(o.Spares, isNew)
}

// Folder works out outcomes, one key at a time.
type Folder struct {
	// Truncates holds all the table's, those in the same commit included.
	Truncates Truncates

	history
	out Outcome
	// row holds the changes that make the key's row, the last to be applied first.
	row []*change
	// stamps holds those of them that its rank tells of.
	stamps []*change
	later  []*Partial
}

// Fold says what events, in any order, do to a key. The outcome is valid until the next call.
//
// The row is the highest whole change, if that is an upsert that no delete came after; then
// the patches that outrank it; and then a soft delete that outranks or follows them. The
// patches that are refused count as gaps.
func (f *Folder) Fold(past Past, events []Event, refused ...*OutgrownError) *Outcome {
	f.out = Outcome{Steps: f.out.Steps[:0], Remember: f.out.Remember[:0], Spares: f.out.Spares[:0], Baseless: f.out.Baseless[:0]}
	f.gather(past, events, f.Truncates)
	for _, e := range refused {
		f.refuse(e.Patch.Rank)
	}
	f.weed(f.Truncates)
	f.place()
	f.block()
	f.judge()
	f.choose()
	f.chooseSoftDelete()
	f.stampRow()
	if f.out.Removes = f.differs(); f.out.Removes && len(f.row) > 0 {
		f.listSteps()
	}
	f.keep()
	return &f.out
}

// choose picks the upsert and patches of the row, and the patches that have nothing to build on.
func (f *Folder) choose() {
	f.row = f.row[:0]
	base := slices.IndexFunc(f.changes, func(c *change) bool { return c.whole() && !c.replaced })
	above, based := f.changes, false
	if base >= 0 {
		above, based = f.changes[:base], !f.changes[base].spent && f.changes[base].hasValues()
	}
	for _, c := range above {
		switch {
		case c.op != Patch || c.spent || !c.hasValues():
		case based && !c.blocked:
			f.row = append(f.row, c)
		case c.event != nil:
			f.out.Baseless = append(f.out.Baseless, *c.event)
		}
	}
	if based {
		f.row = append(f.row, f.changes[base])
	}
}

func (f *Folder) chooseSoftDelete() {
	var latest *change
	for _, c := range f.changes {
		if c.op == SoftDelete && len(f.row) > 0 && !c.spent && c.hasValues() && (byRank(c, f.row[0]) > 0 || c.after(f.row[0])) && c.after(latest) {
			latest = c
		}
	}
	if latest != nil {
		f.row = slices.Insert(f.row, 0, latest)
	}
}

// outlasts reports whether no truncate or delete can undo c and leave other.
func (c *change) outlasts(other *change) bool {
	return c.after(other) && bytes.Equal(c.topic, other.topic)
}

// stampRow picks the changes that the row's rank tells of: those of which something is left.
func (f *Folder) stampRow() {
	f.stamps = f.stamps[:0]
	for _, c := range f.row {
		if len(f.stamps) > mostStamps {
			c.spent, c.forgettable = true, true
		} else if c.op == Patch {
			c.spent, c.forgettable = f.covered(c)
		}
		if c.stamped = !c.spent; c.stamped {
			f.stamps = append(f.stamps, c)
		}
	}
}

// covered reports whether the patches stamped so far leave nothing of c, and whether it can then be forgotten.
func (f *Folder) covered(c *change) (covered, forgettable bool) {
	f.later = f.later[:0]
	for _, later := range f.stamps {
		if later.op == Patch && later.outlasts(c) {
			f.later, forgettable = append(f.later, later.partial), forgettable || later.neverBefore(&c.stamp)
		}
	}
	covered = c.partial.coveredBy(f.later)
	return covered, covered && forgettable
}

// differs reports whether the row is made of other changes than it was.
func (f *Folder) differs() bool {
	return f.oldStamps != len(f.stamps) || !every(f.stamps, func(c *change) bool { return c.inRow })
}

func (f *Folder) listSteps() {
	for _, c := range slices.Backward(f.row) {
		// What went into the old row need not go into it again.
		if step := f.eventOf(c); len(f.out.Steps) != 1 || step.earlier != inOldRow || f.out.Steps[0].earlier != inOldRow {
			f.out.Steps = append(f.out.Steps, step)
		}
	}
	if whole := f.out.Whole(); whole != nil {
		f.out.Rank = whole.Rank
		return
	}
	last := len(f.stamps) - 1
	for _, c := range f.stamps[:last] {
		f.out.Rank = c.appendAs(f.out.Rank, c.op, 0)
	}
	f.out.Rank = f.stamps[last].appendAs(f.out.Rank, Upsert, 0)
}

// eventOf returns c, with the truest copy of its values.
func (f *Folder) eventOf(c *change) Event {
	if c.event != nil {
		return *c.event
	}
	e := Event{Change: Change{c.op, c.partial}, earlier: inOldRow}
	if c.saved != nil {
		e.Rank, e.earlier = c.toRemember(), &earlier{c.saved, !c.inRow}
	} else {
		f.out.ReadsRow = true
	}
	return e
}

// keep lists what must be remembered beside the row.
func (f *Folder) keep() {
	for _, c := range f.changes {
		switch {
		case !c.spent && c.saved == nil && c.hasValues() && !f.safeInRow(c):
			spare := f.eventOf(c)
			spare.Rank = c.toRemember()
			f.out.Spares = append(f.out.Spares, spare)
		case !c.stamped && !c.remembered && (c.pinned || !c.forgettable):
			f.out.Remember = append(f.out.Remember, c.toRemember())
		}
	}
}

// safeInRow reports whether c is in the row, under no change that may have to be taken out again.
// One that was there before, under the same changes, has been seen to already.
func (f *Folder) safeInRow(c *change) bool {
	return c.stamped && every(f.stamps[:slices.Index(f.stamps, c)], func(over *change) bool {
		return over.outlasts(c) || over.inRow && c.inRow
	})
}
