package keyed

import (
	"bytes"
	"cmp"
	"slices"
)

// change is one change of the key that is being folded, new or from the table.
type change struct {
	stamp
	// place is its position or, if it continues a change that has a higher one, that change's.
	place []byte

	// Where it is, and so its values.
	event             *Event
	inRow, remembered bool
	saved             []byte

	// spent says that its values can never be needed again, and forgettable that nor can its stamp.
	spent, forgettable bool
	// replaced says that a change which outranks it does all that it does, and will last as long.
	replaced bool
	// undone says that a truncate came after it.
	undone bool
	// pinned says that the fate of another change depends on its stamp.
	pinned bool
	// blocked marks a patch that follows a gap or a soft delete.
	blocked bool
	// stamped says that the rank of the key's new row tells of it.
	stamped bool
}

func (c *change) hasValues() bool { return c.event != nil || c.inRow || c.saved != nil }

// after reports whether c was made after other, which may be nil.
func (c *change) after(other *change) bool { return other == nil || bySource(c, other) > 0 }

func byArrival(a, b *change) int { return bytes.Compare(a.arrival, b.arrival) }

func bySource(a, b *change) int {
	if order := bytes.Compare(a.place, b.place); order != 0 {
		return order
	}
	return byArrival(a, b)
}

func byRank(a, b *change) int {
	if order := bytes.Compare(a.order, b.order); order != 0 {
		return order
	}
	return bySource(a, b)
}

// history is all that is known of one key.
type history struct {
	changes []*change
	store   []change
	// oldStamps counts those in the rank of the key's row.
	oldStamps int
	// sweep is the latest delete that removes all before it.
	sweep  *change
	topics []topic
	blocks []*change
}

// topic is the part of a history that one truncate would cut short. A change is replaced only
// within it, since a truncate of another topic could bring the change back.
type topic struct {
	name      []byte
	lastWhole *change
	// Of the changes that outrank the one being judged:
	wholes, sweeps, softDeletes rivals
}

func (h *history) topicOf(c *change) *topic {
	name := c.topic
	if !c.is(isCaptured) {
		name = nil
	}
	for i := range h.topics {
		if bytes.Equal(h.topics[i].name, name) {
			return &h.topics[i]
		}
	}
	h.topics = append(h.topics, topic{name: name})
	return &h.topics[len(h.topics)-1]
}

// rivals stands for changes met in falling rank, by the latest and the last. To miss a
// rival that lets a change be forgotten costs only room.
type rivals struct{ latest, last *change }

func (r *rivals) add(c *change) {
	if r.last = c; c.after(r.latest) {
		r.latest = c
	}
}

// judge reports whether a rival was made after c, and whether c can then be forgotten.
func (r *rivals) judge(c *change) (replaced, forgettable bool) {
	if r.latest == nil || c.after(r.latest) {
		return false, false
	}
	return true, r.latest.neverBefore(&c.stamp) || r.last.after(c) && r.last.neverBefore(&c.stamp)
}

// gather fills h, in the order of arrival.
func (h *history) gather(past Past, events []Event, truncates Truncates) {
	h.store = slices.Grow(h.store[:0], 1+len(past.Remembered)+len(events))
	h.changes, h.topics, h.blocks, h.sweep = h.changes[:0], h.topics[:0], h.blocks[:0], nil
	add := func(stored []byte) (*change, []byte) {
		h.store = append(h.store, change{})
		c := &h.store[len(h.store)-1]
		return c, c.read(stored)
	}
	for rest, more := []byte(past.Row), past.HasRow; more; more = len(rest) > 0 {
		var c *change
		c, rest = add(rest)
		c.inRow = true
	}
	h.oldStamps = len(h.store)
	for _, r := range past.Remembered {
		c, saved := add(r)
		if c.remembered = true; len(saved) > 0 {
			c.saved = saved
		}
	}
	for i := range events {
		if e := &events[i]; e.Op != Revisit {
			c, _ := add(e.Rank)
			c.event, c.op, c.partial = e, e.Op, e.Partial
		}
	}
	// A truncate stands for the changes that it undid, whose positions later ones may have to take.
	for name, r := range truncates {
		if slices.ContainsFunc(h.store, func(c change) bool { return string(c.topic) == name }) {
			c, _ := add(r)
			c.op, c.remembered = Truncate, true
		}
	}
	for i := range h.store {
		h.changes = append(h.changes, &h.store[i])
	}
	slices.SortFunc(h.changes, func(a, b *change) int {
		if order := byArrival(a, b); order != 0 {
			return order
		}
		return cmp.Compare(a.op, b.op)
	})
}

// refuse makes a gap of each copy of a patch.
func (h *history) refuse(patch Rank) {
	var s stamp
	s.read(patch)
	for _, c := range h.changes {
		if bytes.Equal(c.arrival, s.arrival) {
			c.op = Gap
		}
	}
}

// weed leaves each change once, leaves out those that count for nothing, and marks the undone.
func (h *history) weed(truncates Truncates) {
	kept := h.changes[:0]
	for _, c := range h.changes {
		var twin *change
		if len(kept) > 0 && byArrival(c, kept[len(kept)-1]) == 0 {
			twin = kept[len(kept)-1]
		}
		switch {
		case twin != nil && twin.op == c.op && bytes.Equal(twin.rank[:twin.marksAt], c.rank[:c.marksAt]):
			twin.absorb(c)
		case twin != nil && c.op == Gap: // its letter has been replayed
			twin.pinned = true
		case !echoes(c, kept):
			c.undone, kept = c.op == Truncate || len(truncates) > 0 && truncates.undo(&c.stamp), append(kept, c)
		}
	}
	h.changes = kept
}

func (c *change) absorb(twin *change) {
	if c.inRow, c.remembered = c.inRow || twin.inRow, c.remembered || twin.remembered; twin.saved != nil {
		c.saved = twin.saved
	}
	if twin.event != nil {
		c.event, c.partial = twin.event, twin.partial
	}
}

// echoes reports whether c is the tombstone that a change stream sends after each delete. If
// that delete was sent again, its tombstone must not remove the row that was made since.
func echoes(c *change, before []*change) bool {
	removes := func(c *change) bool { return c.op == Delete || c.op == SoftDelete }
	if c.event == nil || !c.is(isCaptured) || !removes(c) || len(c.order)+len(c.position) > 0 || c.is(atLeast) {
		return false
	}
	for _, earlier := range slices.Backward(before) {
		if earlier.op != Truncate && bytes.Equal(earlier.partition, c.partition) {
			return removes(earlier) && len(earlier.position) > 0
		}
	}
	return false
}

// first is below every position, and above the place of a change that was sent again with none.
var first = []byte{1}

// place puts each change in its source's order, given their order of arrival.
func (h *history) place() {
	// renewed is the latest change from a log that began anew, below highest.
	var highest, renewed *change
	var lent []byte
	for _, c := range h.changes {
		switch c.place = c.position; {
		case bytes.Compare(c.position, lent) > 0:
			highest, renewed, lent = c, nil, c.position
		case highest == nil:
			c.place = first
		case bytes.Equal(c.position, highest.position) && c.made == highest.made:
		case !c.continues(&highest.stamp):
			highest.pinned = true
		case len(c.position) == 0: // it stays above highest, even if that is sent again
			lent = append(slices.Clip(highest.position), 0xff)
			c.place, highest.pinned = lent, true
		case renewed != nil && !c.continues(&renewed.stamp):
			renewed.pinned = true
		default:
			c.place, highest.pinned, renewed = lent, true, c
		}
		if c.sweeps() && c.after(h.sweep) {
			h.sweep = c
		}
		if t := h.topicOf(c); c.whole() && c.after(t.lastWhole) {
			t.lastWhole = c
		}
	}
}

// block marks the patches that follow a gap or a soft delete with no whole row since. Only
// one in their own partition counts, as only that is sure to have been read first.
func (h *history) block() {
	for _, c := range h.changes {
		if c.whole() || c.undone {
			continue
		}
		i := slices.IndexFunc(h.blocks, func(b *change) bool { return bytes.Equal(b.partition, c.partition) })
		if c.op == Patch {
			c.blocked = !c.inRow && i >= 0 && c.after(h.blocks[i])
		} else if c.after(h.topicOf(c).lastWhole) {
			if c.pinned = true; i < 0 {
				h.blocks = append(h.blocks, c)
			} else if h.blocks[i].after(c) {
				h.blocks[i] = c
			}
		}
	}
}

// judge sorts the changes by falling rank, and marks those that others have made needless.
func (h *history) judge() {
	slices.SortFunc(h.changes, func(a, b *change) int { return byRank(b, a) })
	for _, c := range h.changes {
		t := h.topicOf(c)
		replaced, forgettable := t.wholes.judge(c)
		switch {
		case c.op == SoftDelete:
			replaced, forgettable = t.softDeletes.judge(c)
			t.softDeletes.add(c)
		case c.sweeps():
			// No upsert lets it be forgotten: one from before it may yet come, and outrank both.
			_, forgettable = t.sweeps.judge(c)
			t.sweeps.add(c)
		case !c.is(isCaptured) && t.wholes.last != nil:
			replaced, forgettable = true, true
		}
		if c.whole() {
			t.wholes.add(c)
		}
		c.replaced, c.forgettable = c.undone || replaced, forgettable
		// A delete that is undone still removes other topics' rows, and its tombstone is still to come.
		c.forgettable = c.forgettable || c.undone && !c.sweeps() && c.op != SoftDelete
		c.spent = c.replaced || c.op == Delete || c.op == Gap || c.op != SoftDelete && !c.after(h.sweep)
	}
}
