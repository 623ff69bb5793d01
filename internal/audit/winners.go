package audit

import (
	"context"
	"errors"
	"slices"

	"landfall/internal/decode"
	"landfall/internal/keyed"
	"landfall/internal/record"
)

// crowd is how many changes of one key are held before those that cannot matter are dropped.
const crowd = 1024

// winners is a worker that compares each key's latest change with its row.
type winners struct {
	*judge
	folder keyed.Folder
	events []keyed.Event

	places    map[string]int
	histories []history
}

// history is all that is known of one key.
type history struct {
	rows, changes []entry
	// thinned means that changes were dropped, and unsettled that some landed during the audit.
	thinned, unsettled bool
}

func (w *winners) compareBucket(ctx context.Context, b *buckets, from *bucket) error {
	clear(w.places)
	w.histories = w.histories[:0]
	err := b.each(ctx, from, func(e *entry) error {
		place, known := w.places[string(e.key)]
		if !known {
			place, w.places[string(e.key)], w.histories = len(w.histories), len(w.histories), append(w.histories, history{})
		}
		h := &w.histories[place]
		if h.unsettled = h.unsettled || e.span >= 0 && w.layout.spans[e.span].kind == recent; e.isRow {
			h.rows = append(h.rows, *e)
		} else if h.changes = append(h.changes, *e); len(h.changes)%crowd == 0 && len(h.changes)&(len(h.changes)-1) == 0 {
			if sole := keyed.Sole(w.eventsOf(h.changes)); sole != nil {
				h.changes, h.thinned = []entry{h.changes[sole.Source]}, true
			}
		}
		return nil
	})
	for i := 0; i < len(w.histories) && err == nil; i++ {
		err = w.compareKey(ctx, &w.histories[i])
	}
	return err
}

func (w *winners) eventsOf(changes []entry) []keyed.Event {
	w.events = w.events[:0]
	for i, e := range changes {
		event := keyed.Event{Key: e.key, Rank: e.rank, Change: keyed.Change{Op: e.op}, Source: int32(i)}
		if e.op == keyed.Patch {
			event.Partial = &keyed.Partial{}
		}
		w.events = append(w.events, event)
	}
	return w.events
}

func (w *winners) note(v verdict, e *entry) {
	if e.span >= 0 {
		w.findings.note(v, w.layout.spans[e.span].line, e.offset)
	}
}

func whole(e entry) bool { return e.op == keyed.Upsert || e.op == keyed.Delete }

func alive(e entry) bool { return e.row != deadLetter }

func (e *entry) from(other *entry) bool {
	return e.span == other.span && e.offset == other.offset && max(0, e.row) == max(0, other.row)
}

func (w *winners) compareKey(ctx context.Context, h *history) error {
	if len(h.rows) > 1 {
		for i := range h.rows {
			if i == 0 || !h.rows[i].from(&h.rows[i-1]) {
				w.note(doubled, &h.rows[i])
			}
		}
		return nil
	}
	if h.unsettled {
		w.findings.Unchecked.Recent += int64(len(h.rows))
		return nil
	}
	out := w.folder.Fold(keyed.Past{}, w.eventsOf(h.changes))
	steps := out.Steps
	var winner *entry
	if len(steps) > 0 {
		winner = &h.changes[steps[len(steps)-1].Source]
	} else if len(h.rows) == 0 && !slices.ContainsFunc(h.changes, whole) {
		// A partial update that is no dead letter had a row to build on, though Kafka has lost its record.
		if i := slices.IndexFunc(out.Baseless, func(e keyed.Event) bool { return alive(h.changes[e.Source]) }); i >= 0 {
			winner = &h.changes[out.Baseless[i].Source]
		}
	}
	switch {
	case len(h.rows) == 0 && winner == nil:
	case len(h.rows) == 0 && w.keys.mayBeDeleted(h.lastProof(steps, winner)):
		w.findings.Unchecked.Absent++
	case len(h.rows) == 0:
		w.note(missing, winner)
	case winner != nil && winner.from(&h.rows[0]):
		return w.compareValues(ctx, h, steps)
	default:
		w.judgeOtherRow(h)
	}
	return nil
}

// lastProof returns the last step which shows that its key had a row: a soft delete or a dead letter does not.
func (h *history) lastProof(steps []keyed.Event, otherwise *entry) *entry {
	for _, step := range slices.Backward(steps) {
		if e := &h.changes[step.Source]; e.op != keyed.SoftDelete && alive(*e) {
			return e
		}
	}
	return otherwise
}

// judgeOtherRow judges a row that is not from the change which wins among those in Kafka. That is
// in order if its own rank is higher, as it may be once Kafka has lost some of the key's history.
func (w *winners) judgeOtherRow(h *history) {
	row := &h.rows[0]
	own := slices.IndexFunc(h.changes, func(e entry) bool { return e.from(row) })
	deletes := own >= 0 && h.changes[own].op == keyed.Delete
	// The row's rank tells of the changes that it is made of, under truer ranks than they get here.
	h.changes = slices.DeleteFunc(h.changes, func(e entry) bool {
		return e.from(row) || !alive(e) || !whole(e) && e.span == row.span && e.offset < row.offset
	})
	out, k := w.folder.Fold(keyed.Past{HasRow: true, Row: row.rank}, w.eventsOf(h.changes)), unknown
	if row.span >= 0 {
		k = w.layout.spans[row.span].kind
	}
	if k == compared && own < 0 && (h.thinned || w.keys.incomplete.Load()) {
		k = expired
	}
	// Of the steps, those that the old row stands for have no key.
	steps := slices.DeleteFunc(out.Steps, func(e keyed.Event) bool { return e.Key == nil })
	switch {
	case out.Removes && len(steps) > 0:
		w.note(missing, &h.changes[steps[len(steps)-1].Source])
	case out.Removes && row.span < 0:
		w.findings.Unchecked.Foreign++
	case out.Removes, deletes, own < 0 && row.span >= 0 && k.forbidsRows(w.layout.spans[row.span].line):
		w.note(unexpected, row)
	case own < 0:
		*w.findings.Unchecked.of(k)++
	default:
		w.countKey(false)
	}
}

func (w *winners) countKey(valuesCompared bool) {
	if w.findings.Keys++; w.Deep && !valuesCompared {
		w.findings.Unchecked.Values++
	}
}

// compareValues compares a key's row with the one that its steps make.
func (w *winners) compareValues(ctx context.Context, h *history, steps []keyed.Event) error {
	row, last := &h.rows[0], &h.changes[steps[len(steps)-1].Source]
	checkable := w.Deep
	for _, step := range steps {
		e := &h.changes[step.Source]
		s := w.layout.spans[e.span]
		// Compaction may have taken a step from among several.
		checkable = checkable && w.shapesAlike(s.settingsAt(e.offset)) && (len(steps) == 1 || !s.line.compacted && e.record != nil)
	}
	same := !checkable || len(steps) == 1 && last.digest == row.digest
	if !same && last.record == nil && row.rescued != 0 {
		checkable, same = false, true
	}
	if !same && last.record != nil {
		for _, lacking := range append([]columnSet{""}, w.rescued.earlier([]mark{row.mark}, []mark{last.mark})...) {
			digest, err := w.digestOf(ctx, h, steps, lacking)
			if err != nil {
				return err
			}
			if same = digest == row.digest; same {
				break
			}
		}
	}
	if same {
		w.countKey(checkable)
	} else {
		w.note(changed, row)
	}
	return nil
}

// digestOf decodes the steps of a key again, and returns the digest of the row that they make.
func (w *winners) digestOf(ctx context.Context, h *history, steps []keyed.Event, lacking columnSet) (uint64, error) {
	full := slices.Clone(steps)
	for i, step := range full {
		e := &h.changes[step.Source]
		s := w.layout.spans[e.span]
		run := record.Run{Partition: s.Partition, Incarnation: s.Incarnation, Records: []record.Record{e.decodeRecord()}}
		made, err := w.decode(ctx, reading{s.settingsAt(e.offset).Note, lacking}, run)
		if err != nil || len(made.Changes) == 0 || made.Changes[0].Op != e.op {
			return 0, err
		}
		full[i].Change, full[i].Rows, full[i].Row = made.Changes[0], made.Rows.Clone(), 0
	}
	built := keyed.NewBuilder(full[0].Rows.Schema).Weigh(decode.Scale(w.Decode.Limits))
	err := built.Add(nil, 0, full, h.rows[0].rank)
	if _, outgrown := errors.AsType[*keyed.OutgrownError](err); outgrown {
		return 0, nil // which is no row's digest
	} else if err != nil {
		return 0, err
	}
	return w.digester.rows(built.Rows, &w.Decode)[0], nil
}
