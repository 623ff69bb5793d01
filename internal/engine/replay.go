package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"landfall/internal/decode"
	"landfall/internal/dest"
	"landfall/internal/fault"
	"landfall/internal/ledger"
	"landfall/internal/record"
)

const (
	// failuresShown is how many of the letters that still fail a replay reports.
	failuresShown = 20
	// retiredMemory is what a letter's id and offset take until its commit.
	retiredMemory = 256
)

// Replayed is what a replay committed. DeadLetters counts the letters that still fail.
type Replayed struct {
	record.Counts
	// Failing holds the first of those, with their new reasons.
	Failing []record.DeadLetter
}

// Replay decodes again the live letters that pick accepts. Each commit retires the letters
// of its rows, and is refused if another has done so, which makes it exactly once.
// c needs no Source. If ctx ends first, it commits what it holds and fails.
func Replay(ctx context.Context, c Config, letters dest.Reader, pick func(record.DeadLetter) bool) (Replayed, error) {
	late, cancel := withGrace(ctx)
	defer cancel()
	r := &replay{run: newRun(c, false), letters: letters, pick: pick}
	r.kafka = r.newOutage("the destination or the registry")
	for {
		err := r.pass(ctx, late)
		if err == nil {
			return r.done, nil
		}
		if err = r.recover(ctx, err); err == nil && ctx.Err() == nil {
			continue
		}
		if errors.Is(err, errStopped) || !errors.Is(err, fault.ErrFinal) {
			err = fault.WithHint(errStopped, "Run it again to replay the rest.")
		}
		return r.done, err
	}
}

// replay goes over the live letters in passes. A lost race or an outage ends one, and the
// next meets only the letters that are still live.
type replay struct {
	*run
	letters dest.Reader
	pick    func(record.DeadLetter) bool
	done    Replayed

	// The rest is the current pass's.
	at      dest.Head
	decoder *decode.Decoder
	worker  *decode.Worker
	chunk   []record.DeadLetter
	open    *flush
	retired []record.LetterID
	// resettled holds the offsets of those that were first read under other settings.
	resettled ledger.Ranges
	failing   []record.DeadLetter
}

func (r *replay) pass(ctx, late context.Context) error {
	if err := r.beginPass(ctx); err != nil {
		return err
	}
	defer func() { r.open.buffer.Close() }()
	weight := 0
	for letter, err := range r.letters.DeadLetters(late) {
		if err != nil {
			return err
		}
		if ctx.Err() != nil {
			return cmp.Or(r.advance(late, true), errStopped)
		}
		if !r.pick(letter) {
			continue
		}
		r.chunk, weight = append(r.chunk, letter), weight+int(letterMemory(letter))
		if weight < r.Options.sampleSize() {
			continue
		}
		if err := r.advance(late, false); err != nil {
			return err
		}
		weight = 0
	}
	return r.advance(late, true)
}

func (r *replay) beginPass(ctx context.Context) (err error) {
	if r.at, err = r.head(ctx); err != nil {
		return err
	}
	if r.at.Ledger == nil {
		return fault.Final("the table has no ledger of pipeline %q", r.Name)
	}
	if err := r.checkUndisturbed(r.at); err != nil {
		return err
	}
	if r.decoder, err = r.newDecoder(r.at); err != nil {
		return err
	}
	r.worker, r.chunk = r.decoder.NewWorker(), nil
	// Letters that failed in an earlier pass are about to be counted again.
	r.done.Read, r.done.DeadLetters, r.done.Failing = r.done.Read-r.done.DeadLetters, 0, nil
	r.openFlush()
	return nil
}

func (r *replay) openFlush() {
	r.open, r.retired, r.resettled, r.failing = &flush{buffer: r.Table.NewBuffer()}, nil, nil, nil
}

// advance decodes the chunk, and commits if the flush is full or the last.
func (r *replay) advance(ctx context.Context, last bool) error {
	if err := r.decodeChunk(ctx); err != nil {
		return err
	}
	if !last && r.open.bytes < r.Options.Flush.size() && r.open.memory() < r.Options.flushMemory() {
		return nil
	}
	if err := r.land(ctx); err != nil {
		return err
	}
	r.done.Add(r.open.counts)
	r.done.Failing = append(r.done.Failing, r.failing...)
	r.open.buffer.Close()
	r.openFlush()
	return nil
}

// decodeChunk retires each letter of the chunk, unless it fails just as it did.
// One that fails in a new way is retired too, and staged again with that reason.
func (r *replay) decodeChunk(ctx context.Context) error {
	f, before := r.open, len(r.open.letters)
	if _, err := f.add(ctx, r.worker, runsOf(r.chunk)); err != nil {
		return err
	}
	failed := f.letters[before:] // in the chunk's order
	f.letters = f.letters[:before]
	now := ledger.Range{Note: r.Decode.Settings(), Columns: r.Decode.Fingerprint()}
	alike := slices.DeleteFunc(slices.Clone(r.at.Ledger.Covered), func(c ledger.Range) bool { return c.Note != now.Note || c.Columns != now.Columns })
	for _, old := range r.chunk {
		f.bytes += int64(old.Record.Size())
		if len(failed) > 0 && samePosition(old, failed[0]) {
			again := failed[0]
			if failed = failed[1:]; len(r.done.Failing)+len(r.failing) < failuresShown {
				r.failing = append(r.failing, again)
			}
			if again.Reason == old.Reason {
				continue
			}
			f.letters = append(f.letters, again)
		} else if !alike.Holds(old.Partition, old.Incarnation, old.Record.Offset) {
			now.Partition, now.Incarnation, now.From, now.To = old.Partition, old.Incarnation, old.Record.Offset, old.Record.Offset+1
			r.resettled = append(r.resettled, now)
		}
		r.retired = append(r.retired, old.ID)
		f.unbuffered.Add(retiredMemory)
	}
	r.chunk = nil
	return nil
}

func samePosition(a, b record.DeadLetter) bool {
	return a.Partition == b.Partition && a.Incarnation == b.Incarnation && a.Record.Offset == b.Record.Offset
}

func runsOf(letters []record.DeadLetter) (runs []record.Run) {
	for _, l := range letters {
		if n := len(runs); n == 0 || runs[n-1].Partition != l.Partition || runs[n-1].Incarnation != l.Incarnation || runs[n-1].Highest != l.Highest {
			runs = append(runs, record.Run{Partition: l.Partition, Incarnation: l.Incarnation, Highest: l.Highest})
		}
		last := &runs[len(runs)-1]
		last.Records = append(last.Records, l.Record)
	}
	return runs
}

func (r *replay) land(ctx context.Context) error {
	if len(r.retired) == 0 {
		return nil
	}
	f := r.open
	if err := f.judgeRescued(r.Options.Rescued.Max); err != nil {
		return err
	}
	commit := dest.Commit{
		Change: ledger.Change{Generation: r.at.Ledger.Generation, Replay: true, Replayed: r.resettled},
		Base:   r.at.Schema, Schema: r.decoder.Schema(), Retire: r.retired, Counts: f.counts,
	}
	// The totals already hold these records, as read and as dead letters.
	commit.Counts.Read, commit.Counts.DeadLetters = 0, -f.counts.Loaded-f.counts.Filtered
	if err := r.stage(ctx, f, &commit); err != nil {
		return err
	}
	head, err := r.commit(ctx, commit)
	if err != nil {
		return err
	}
	f.counts = head.Settled(f.counts)
	r.failing = append(r.failing, head.Baseless[:min(len(head.Baseless), max(0, failuresShown-len(r.done.Failing)-len(r.failing)))]...)
	r.Log.Debug("committed", "letters", len(r.retired), "rows", f.counts.Rows)
	// A repeated commit may return a head that others have built on. The next then
	// conflicts, as it must: the decoder knows only its own schema.
	r.at.Schema, r.conflicts = commit.Schema, 0
	r.decoder.SetTableSize(head.Size)
	r.kafka.end()
	return nil
}
