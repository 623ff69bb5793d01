package desttest

import (
	"slices"

	"github.com/google/uuid"

	"landfall/internal/dest"
	"landfall/internal/ledger"
	"landfall/internal/record"
)

var replayCases = []testCase{
	{"ReplayRetiresLettersWithItsRows", replayRetiresLettersWithItsRows},
	{"EachLetterIsRetiredOnce", eachLetterIsRetiredOnce},
	{"ReplayRunsBesideAWorker", replayRunsBesideAWorker},
	{"OverwrittenLettersCannotBeRetired", overwrittenLettersCannotBeRetired},
}

// bury commits a letter at each of the next n offsets of p0.
func (w *writer) bury(n int) {
	w.Helper()
	c := w.move(p0, n)
	var letters []record.DeadLetter
	for offset := c.Change.From[p0].Offset; len(letters) < n; offset++ {
		letters = append(letters, letter(offset))
	}
	c.Staged, c.Counts = []dest.Staged{w.stage(c.Schema, letters)}, record.Counts{Read: int64(n), DeadLetters: int64(n)}
	w.land(c)
}

// replay returns a commit that adds rows, and retires the live letters at the given offsets.
func (w *writer) replay(offsets []int64, rows ...string) dest.Commit {
	w.Helper()
	n := int64(len(rows))
	c := dest.Commit{
		ID: uuid.NewString(), Base: w.head.Schema, Schema: numbers, Change: ledger.Change{Generation: w.head.Ledger.Generation},
		Counts: record.Counts{Loaded: n, Rows: n, DeadLetters: -n},
	}
	if n > 0 {
		c.Staged = []dest.Staged{w.stage(numbers, nil, part{numbers, rows})}
	}
	// Through another handle, in which the ids must hold too.
	for l, err := range w.writer(mainPipeline).table.(dest.Reader).DeadLetters(w.Context()) {
		if w.must(err); slices.Contains(offsets, l.Record.Offset) {
			c.Retire = append(c.Retire, l.ID)
		}
	}
	return c
}

func replayRetiresLettersWithItsRows(s site) {
	w := s.create(mainPipeline)
	w.bury(3)
	w.bury(2)
	c := w.replay([]int64{1, 3, 4}, `{"n":1}`, `{"n":3}`, `{"n":4}`)
	s.expectLetters(mainPipeline, letter(0), letter(1), letter(2), letter(3), letter(4))
	w.land(c)
	w.land(c)
	s.expectRows(`{"n":1}`, `{"n":3}`, `{"n":4}`)
	s.expectLetters(mainPipeline, letter(0), letter(2))
	s.expectOffsets(mainPipeline, 5, 0)
	s.equal("totals", w.refresh().head.Totals, record.Counts{Read: 5, Loaded: 3, Rows: 3, DeadLetters: 2})

	// A letter gets a new reason by being retired and staged again.
	again := letter(0)
	again.Reason = "another reason"
	c = w.replay([]int64{0})
	c.Staged = []dest.Staged{w.stage(numbers, []record.DeadLetter{again})}
	w.land(c)
	s.expectLetters(mainPipeline, letter(2), again)
	w.land(w.replay([]int64{0, 2}))
	s.expectLetters(mainPipeline)
}

func eachLetterIsRetiredOnce(s site) {
	a := s.roundTrip(numbers, `{"n":0}`)
	a.bury(3)
	b := s.writer(mainPipeline)
	overlapping, apart, late := b.replay([]int64{1, 2}, `{"n":1}`, `{"n":2}`), b.replay([]int64{2, 3}, `{"n":2}`, `{"n":3}`), b.replay([]int64{3}, `{"n":3}`)
	a.land(a.replay([]int64{1}, `{"n":1}`))
	b.expectConflict(overlapping)
	s.expectLetters(mainPipeline, letter(2), letter(3))
	b.land(apart)
	b.expectConflict(late)
	s.expectRows(`{"n":0}`, `{"n":1}`, `{"n":2}`, `{"n":3}`)
	s.expectLetters(mainPipeline)
}

func replayRunsBesideAWorker(s site) {
	worker := s.roundTrip(numbers, `{"n":0}`)
	worker.bury(2)
	replayer := s.writer(mainPipeline)
	c := replayer.replay([]int64{1}, `{"n":1}`)
	worker.bury(1)
	replayer.land(c)
	worker.bury(1)
	s.expectRows(`{"n":0}`, `{"n":1}`)
	s.expectLetters(mainPipeline, letter(2), letter(3), letter(4))
}

func overwrittenLettersCannotBeRetired(s site) {
	w := s.create(mainPipeline)
	w.bury(1)
	c := w.replay([]int64{0}, `{"n":0}`)
	w.land(w.overwrite(numbers, w.stage(numbers, []record.DeadLetter{letter(0)})))
	c.Base, c.Change.Generation = w.head.Schema, w.head.Ledger.Generation
	w.expectConflict(c)
	s.expectLetters(mainPipeline, letter(0))
}
