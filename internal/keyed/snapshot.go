package keyed

import "slices"

// Start says how a change stands to the snapshot that began its stream.
type Start byte

const (
	// InSnapshot marks a row of the snapshot.
	InSnapshot = Start(isSnapshot)
	// AfterSnapshot marks a change that came after the snapshot, though its position may be
	// lower: a transaction that was open at the time has written part of its log before it.
	AfterSnapshot = Start(followsSnapshot)
)

// placeAfterSnapshot gives each such change the position of its key's snapshot row, if that
// is higher. It then stands for that row, so that the rest of its transaction can follow.
func (f *Folder) placeAfterSnapshot() {
	if !slices.ContainsFunc(f.events, func(e Event) bool { return e.Rank.is(followsSnapshot) }) {
		return
	}
	all := f.lenders()
	slices.SortStableFunc(all, func(a, b lender) int { return a.rank.compareWithout(lacksBoth, b.rank) })
	var snapshot []byte
	for _, l := range all {
		order, position, arrival := l.rank.parts()
		switch {
		case l.rank.is(isSnapshot):
			snapshot = position
		case l.event != nil && l.rank.is(followsSnapshot) && slices.Compare(position, snapshot) < 0:
			l.event.Rank = slices.Concat(order, snapshot, arrival, []byte{byte(isSnapshot | l.rank.marks()&lacksOrder)})
		}
	}
}
