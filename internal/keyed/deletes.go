package keyed

import "slices"

// placeDeletes gives each delete that lacks order_by or a position those of the highest
// change before it, so that it removes that row and no later one.
func (f *Folder) placeDeletes() {
	var met [lacksBoth + 1]bool
	for i := range f.events {
		switch e := &f.events[i]; e.Op {
		case Delete:
			e.Rank = e.Rank.marked(0)
			met[e.Rank.marks()&lacksBoth] = true
		case SoftDelete:
			e.Rank = e.Rank.marked(isSoftDelete)
			met[e.Rank.marks()&lacksBoth] = true
		}
	}
	// A tombstone lacks both, and may follow a delete that lacks one, so it comes last.
	for _, lacking := range [...]marks{lacksOrder, lacksPosition, lacksBoth} {
		if met[lacking] {
			f.placeThoseThatLack(lacking)
		}
	}
}

// lender is a change that a delete may follow.
type lender struct {
	rank    Rank
	deletes bool
	event   *Event // nil for one of the past
}

func (f *Folder) lenders() []lender {
	all := []lender{{rank: f.past.Row, deletes: f.past.Row.is(isSoftDelete)}}
	for _, r := range f.past.Remembered {
		all = append(all, lender{rank: r, deletes: !r.is(isGap)})
	}
	for i := range f.events {
		e := &f.events[i]
		all = append(all, lender{e.Rank, e.Op == Delete || e.Op == SoftDelete, e})
	}
	return all
}

func (f *Folder) placeThoseThatLack(lacking marks) {
	all := f.lenders()
	slices.SortStableFunc(all, func(a, b lender) int { return a.rank.compareWithout(lacking, b.rank) })
	var highest Rank
	// A change stream follows each delete with a tombstone, also when it repeats an old
	// delete. That tombstone must not remove the row that was made since.
	echo := false
	for _, l := range all {
		if l.event != nil && l.deletes && l.rank.marks()&lacksBoth == lacking {
			if echo && lacking == lacksBoth {
				l.event.Rank = nil
				continue
			}
			l.rank = l.rank.borrowing(highest)
			l.event.Rank = l.rank
		}
		if !f.Truncates.Remove(l.rank) && l.rank.Compare(highest) > 0 {
			highest, echo = l.rank, echo && l.deletes
		}
		echo = echo || l.deletes && !l.rank.is(lacksPosition)
	}
	f.events = slices.DeleteFunc(f.events, func(e Event) bool { return e.Rank == nil })
}
