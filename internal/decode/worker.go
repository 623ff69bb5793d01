package decode

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"landfall/internal/batch"
	"landfall/internal/decode/cdc"
	"landfall/internal/decode/plan"
	"landfall/internal/fault"
	"landfall/internal/keyed"
	"landfall/internal/record"
	"landfall/internal/schema"
)

// Result is what became of a chunk of records.
type Result struct {
	// Rows is valid until the worker decodes again.
	Rows *batch.Batch
	// Changes says what each row does to a keyed table, and is valid as long. Counts.Rows
	// leaves out those that only take rows away.
	Changes []keyed.Change
	Letters []record.DeadLetter
	Counts  record.Counts
	// Framed counts the letters that look as a Schema Registry's serializers write them.
	Framed int
	// RescuedPaths counts the rows in which each path was rescued.
	RescuedPaths map[string]int
	// RefusedPaths counts the letters of which each path is the cause.
	RefusedPaths map[string]int
}

// Worker decodes on one goroutine.
type Worker struct {
	decoder *Decoder
	scanner plan.Scanner
	traits  plan.Traits
	keys    keyReader
	row     *plan.Row
	filter  *plan.Finder
	// events is the scanner, under cdc. event is its last, or else stays zero.
	events  *cdc.Reader
	event   *cdc.Event
	changer *changer // nil unless the table is keyed

	// loaded says that the current record has done something to the table.
	loaded bool
	// highest is the highest timestamp of its partition so far, if the table is keyed.
	highest int64
	// patch says what the newest row leaves as it was, and is nil if the row is whole.
	patch *keyed.Partial

	target  *target
	result  Result
	lessons lessons
	sampler *plan.Node
}

// NewWorker returns a worker of d.
func (d *Decoder) NewWorker() *Worker {
	w := &Worker{decoder: d, scanner: d.config.Formats.Value.NewScanner(), traits: d.config.Formats.Value.Traits(), row: plan.NewRow()}
	w.keys.init(d.config.Formats)
	if w.event = &(cdc.Event{}); d.config.CDC != nil {
		w.events = d.config.CDC.NewReader(w.scanner)
		w.scanner, w.event = w.events, &w.events.Event
	}
	if d.config.Keyed() {
		w.keys.prepare(w.events != nil)
		w.changer = newChanger(w)
	}
	if where := d.config.Where; where != nil {
		w.filter = w.row.Finder(where.Fields())
	}
	return w
}

// Decode turns records into rows and dead letters. An error is no record's alone.
func (w *Worker) Decode(ctx context.Context, runs []record.Run) (Result, error) {
	// A table's first chunk is decoded again once it has columns, so it need not be rescued meanwhile.
	for w.row.Rehearsing = w.decoder.Sampling(); ; w.row.Rehearsing = false {
		s := w.decoder.Schema()
		w.begin(s)
		for _, run := range runs {
			if err := w.decodeRun(ctx, run); err != nil {
				return Result{}, err
			}
		}
		w.count()
		if w.lessons.sample == nil && w.target.awaitsPartitioning && w.result.Counts.Rows > 0 {
			w.lessons.sample = &schema.Sample{}
		}
		taught := w.lessons.sample != nil || w.lessons.shapes != nil || w.lessons.pins != nil
		if taught {
			if err := w.decoder.evolve(s, w.lessons); err != nil {
				w.target = nil // it takes this chunk's shapes for adopted
				return Result{}, err
			}
		}
		if !w.row.Rehearsing && (!taught || w.decoder.Schema() == s) && w.target.guard.confirm() {
			return w.result, nil
		}
	}
}

func (w *Worker) begin(s *schema.Schema) {
	if w.target == nil || w.target.rows.Schema != s {
		w.target = newTarget(w.decoder, s, w.row)
	}
	w.target.rows.Truncate(0)
	w.result, w.lessons, w.sampler = Result{Rows: w.target.rows, Changes: w.result.Changes[:0]}, lessons{}, nil
}

// place names a record.
type place struct {
	*record.Run
	*record.Record
}

func (p place) String() string { return fmt.Sprintf("%s at offset %d", p.Partition, p.Offset) }

func (w *Worker) decodeRun(ctx context.Context, run record.Run) error {
	counts, t := &w.result.Counts, w.target
	t.own.topic = append(t.own.topic[:0], run.Partition.Topic...)
	w.highest = run.Highest
	for i := range run.Records {
		at, first := place{&run, &run.Records[i]}, t.rows.Rows()
		if w.loaded = false; w.changer != nil {
			w.highest = max(w.highest, at.Timestamp)
		}
		err := w.decodeRecord(ctx, at)
		switch counts.Read++; {
		case err != nil && halts(err):
			w.target = nil
			return err
		case err != nil:
			t.rows.Truncate(first)
			if w.bury(at, err); w.changer != nil {
				w.changer.markGap(ctx, at)
			}
		case !w.loaded:
			counts.Filtered++
		default:
			counts.Loaded++
		}
	}
	return nil
}

// count counts the chunk's rows.
func (w *Worker) count() {
	counts, t := &w.result.Counts, w.target
	if counts.Rows = int64(t.rows.Rows()); t.rescued != nil {
		counts.Rescued = int64(len(t.rescued.At))
	}
	if w.changer == nil {
		return
	}
	w.result.Changes = w.result.Changes[:t.rows.Rows()]
	for _, change := range w.result.Changes {
		if change.Op != keyed.Upsert && change.Op != keyed.Patch {
			counts.Rows--
		}
	}
}

// halts reports whether err is more than one record's fault.
func halts(err error) bool {
	_, outage := errors.AsType[*plan.Outage](err)
	return outage || errors.Is(err, fault.ErrFinal)
}

func (w *Worker) decodeRecord(ctx context.Context, at place) error {
	if w.events != nil {
		w.events.Forget()
	}
	switch {
	case at.Value == nil:
		return w.decodeTombstone(ctx, at)
	case len(at.Value) > MaxRecordSize:
		return fmt.Errorf("the value has %d bytes, and the limit is %d", len(at.Value), MaxRecordSize)
	case w.traits.Text && plan.Framed(at.Value):
		return plan.ErrFramed
	}
	contents, err := w.scanner.Start(ctx, at.Value, at.Headers)
	if errors.Is(err, fault.ErrFinal) {
		return fmt.Errorf("%s: %w", at, err)
	} else if err != nil {
		return err
	}
	if contents.Tombstone {
		return w.decodeTombstone(ctx, at)
	}
	if w.changer != nil {
		return w.changer.decode(ctx, at, contents)
	}
	return w.decodeRows(ctx, at, contents)
}

func (w *Worker) decodeTombstone(ctx context.Context, at place) error {
	if w.decoder.config.Tombstones == "skip" || w.decoder.config.CDC.SkipsTombstones() {
		return nil
	}
	if err := w.keys.read(ctx, at.Record); err != nil {
		return err
	}
	if w.changer != nil {
		return w.changer.remove(at, w.changer.deletion(), nil)
	}
	w.row.Reset()
	w.target.rows.AddRow()
	return w.finishRow(at, 0)
}

// decodeRows adds the rows of the value just started. If one fails, all do.
func (w *Worker) decodeRows(ctx context.Context, at place, contents plan.Contents) error {
	var novel []int
	var homeless error // a failure that a change of schema might mend
	kept := 0
	for row := range contents.Rows {
		wanted, err := w.wants(row)
		if err == nil && !wanted && w.changer != nil {
			err = w.changer.evict(at, row)
		}
		if err != nil {
			return err
		} else if !wanted {
			continue
		}
		if kept++; kept == 1 && w.changer == nil {
			if err := w.keys.read(ctx, at.Record); err != nil {
				return err
			}
		}
		if err = w.walkRow(row, w.target.plans); err == nil && w.changer != nil {
			err = w.changer.upsert(at, row)
		}
		if err != nil {
			return err
		}
		if w.row.Novel || w.target.awaitsPartitioning {
			novel = append(novel, row)
		}
		if err := w.finishRow(at, row); homeless == nil {
			homeless = err
		}
	}
	if contents.Shape != nil && kept > 0 && w.target.meets(contents.Shape) {
		w.lessons.shapes = append(w.lessons.shapes, shapeSeen{contents.Shape, at.String()})
	}
	if w.row.Rehearsing && w.lessons.shapes != nil && !w.target.awaitsPartitioning {
		w.lessons.sample = nil // all values are sampled once the declared types have their columns
		return homeless
	}
	for _, row := range novel {
		if err := w.learn(at, row); err != nil {
			return err
		}
	}
	return homeless
}

func (w *Worker) wants(row int) (bool, error) {
	if w.filter == nil || w.event.Op == cdc.Delete || w.event.Op == cdc.Truncate {
		return true, nil
	}
	if w.changer != nil && w.event.Incomplete() {
		if judged, err := settles(w.event, w.decoder.config.Where.Fields()); !judged {
			return true, err
		}
	}
	w.row.Reset()
	w.filter.Reset()
	err := w.scanner.Walk(row, w.filter.Plan)
	return err == nil && w.decoder.config.Where.Matches(w.filter.Values), err
}

func (w *Worker) walkRow(row int, plans []*plan.Node) error {
	w.row.Reset()
	w.target.rows.AddRow()
	for _, columns := range plans {
		if err := w.scanner.Walk(row, columns); err != nil {
			return err
		}
	}
	return w.row.Err
}

func (w *Worker) finishRow(at place, row int) error {
	if w.row.Overflowed() {
		return fmt.Errorf("more than %d values fit no column, which is the limit", plan.MaxRescued)
	}
	w.target.own.fill(at, row, &w.keys, &w.row.Rescue)
	if w.target.history != nil {
		w.target.history.fill(w.events)
		w.target.markUnchanged(w.event.Unchanged)
	}
	if err := w.target.finish(&w.row.Rescue, w.patch); err != nil {
		return err
	}
	w.loaded = true
	if len(w.row.Rescue.JSON()) > 0 {
		w.countRescued()
	}
	return nil
}

func (w *Worker) countRescued() {
	// Paths may be data, and only the commonest is ever named.
	const mostPaths = 1000
	if w.result.RescuedPaths == nil {
		w.result.RescuedPaths = map[string]int{}
	}
	for path := range w.row.Rescue.Paths() {
		if _, known := w.result.RescuedPaths[path]; known || len(w.result.RescuedPaths) < mostPaths {
			w.result.RescuedPaths[path]++
		}
	}
}

// learn adds a row of the current record to the chunk's sample.
func (w *Worker) learn(at place, row int) error {
	d, s := w.decoder, w.target.rows.Schema
	if w.lessons.sample == nil || d.stops(s) {
		w.lessons.sample = &schema.Sample{}
		w.sampler = w.row.Sampler(w.lessons.sample, d.taken)
	}
	if err := w.scanner.Walk(row, w.sampler); err != nil || !d.stops(s) || !d.grows(s) {
		return err
	}
	if _, changes := s.Evolve(w.lessons.sample, d.mayWiden()); len(changes) > 0 {
		return refuseChange(at.String(), changes[0])
	}
	return nil
}

func (w *Worker) letter(at place, cause error) record.DeadLetter {
	letter := record.NewDeadLetter(*at.Run, *at.Record, cause.Error())
	letter.Highest = w.highest
	return letter
}

func (w *Worker) bury(at place, cause error) {
	if w.traits.Text && slices.ContainsFunc(at.Headers, func(h record.Header) bool { return h.Key == "__value_schema_id" }) {
		cause = plan.ErrFramed
	}
	if errors.Is(cause, plan.ErrFramed) {
		w.result.Framed++
	}
	if misfit, ok := errors.AsType[*plan.Misfit](cause); ok {
		if w.result.RefusedPaths == nil {
			w.result.RefusedPaths = map[string]int{}
		}
		w.result.RefusedPaths[misfit.Path]++
	}
	w.result.Letters = append(w.result.Letters, w.letter(at, cause))
	w.result.Counts.DeadLetters++
}
