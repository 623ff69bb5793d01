package decode

import (
	"context"
	"errors"
	"fmt"

	"landfall/internal/batch"
	"landfall/internal/decode/plan"
	"landfall/internal/fault"
	"landfall/internal/record"
	"landfall/internal/schema"
)

// Result is what became of a chunk of records.
type Result struct {
	// Rows is valid until the worker decodes again.
	Rows    *batch.Batch
	Letters []record.DeadLetter
	Counts  record.Counts
	// Framed counts the letters that look as a Schema Registry's serializers write them.
	Framed int
	// RescuedPaths counts the rows in which each path was rescued.
	RescuedPaths map[string]int
}

// Worker decodes on one goroutine.
type Worker struct {
	decoder *Decoder
	scanner plan.Scanner
	row     *plan.Row
	target  *target
	result  Result

	sample  *schema.Sample
	sampler *plan.Node
}

// NewWorker returns a worker of d.
func (d *Decoder) NewWorker() *Worker {
	return &Worker{decoder: d, scanner: d.config.Format.NewScanner(), row: plan.NewRow()}
}

// Decode turns records into rows and dead letters. An error is no record's alone.
func (w *Worker) Decode(ctx context.Context, runs []record.Run) (Result, error) {
	for {
		s := w.decoder.Schema()
		w.begin(s)
		for _, run := range runs {
			if err := w.decodeRun(ctx, run); err != nil {
				return Result{}, err
			}
		}
		if w.sample == nil && w.target.awaitsPartitioning && w.result.Counts.Rows > 0 {
			w.sample = &schema.Sample{}
		}
		if w.sample == nil {
			return w.result, nil
		}
		if err := w.decoder.evolve(s, w.sample); err != nil || w.decoder.Schema() == s {
			return w.result, err
		}
	}
}

func (w *Worker) begin(s *schema.Schema) {
	// Buffers that a huge record stretched are not worth keeping.
	const mostKept = 16 << 20
	if w.target == nil || w.target.rows.Schema != s || w.target.rows.Size() > mostKept {
		w.row = plan.NewRow()
		w.target = newTarget(w.decoder, s, w.row)
	}
	w.target.rows.Truncate(0)
	w.result, w.sample, w.sampler = Result{Rows: w.target.rows}, nil, nil
}

// place names a record.
type place struct {
	*record.Run
	*record.Record
}

func (p place) String() string { return fmt.Sprintf("%s at offset %d", p.Partition, p.Offset) }

func (w *Worker) decodeRun(ctx context.Context, run record.Run) error {
	counts := &w.result.Counts
	w.target.own.topic = []byte(run.Partition.Topic)
	for i := range run.Records {
		at, first := place{&run, &run.Records[i]}, w.target.rows.Rows()
		err := w.decodeRecord(ctx, at)
		rows := w.target.rows.Rows() - first
		switch counts.Read++; {
		case errors.Is(err, fault.ErrFinal):
			return err
		case err != nil:
			w.target.rows.Truncate(first)
			w.bury(at, err)
		case rows == 0:
			counts.Filtered++
		default:
			counts.Loaded++
			counts.Rows += int64(rows)
		}
	}
	return nil
}

func (w *Worker) decodeRecord(ctx context.Context, at place) error {
	if at.Value == nil {
		if w.decoder.config.Tombstones == "skip" {
			return nil
		}
		w.startRow()
		return w.finishRow(at)
	}
	if len(at.Value) > MaxRecordSize {
		return fmt.Errorf("the value has %d bytes, and the limit is %d", len(at.Value), MaxRecordSize)
	}
	if _, err := w.scanner.Start(ctx, at.Value, at.Headers); err != nil {
		return err
	}
	w.startRow()
	if err := w.scanner.Walk(0, w.target.columns); err != nil {
		return err
	}
	if w.row.Err != nil {
		return w.row.Err
	}
	if w.row.Novel || w.target.awaitsPartitioning {
		if err := w.learn(at); err != nil {
			return err
		}
	}
	return w.finishRow(at)
}

func (w *Worker) startRow() {
	w.row.Reset()
	w.target.rows.AddRow()
}

func (w *Worker) finishRow(at place) error {
	if err := w.target.finish(at, &w.row.Rescue); err != nil {
		return err
	}
	if len(w.row.Rescue.JSON()) > 0 {
		w.countRescued()
	}
	return nil
}

func (w *Worker) countRescued() {
	// Paths may be data, and only the commonest is ever named.
	const mostPaths = 1000
	if w.result.Counts.Rescued++; w.result.RescuedPaths == nil {
		w.result.RescuedPaths = map[string]int{}
	}
	for path := range w.row.Rescue.Paths() {
		if _, known := w.result.RescuedPaths[path]; known || len(w.result.RescuedPaths) < mostPaths {
			w.result.RescuedPaths[path]++
		}
	}
}

// learn adds the current record to the chunk's sample.
func (w *Worker) learn(at place) error {
	s := w.target.rows.Schema
	stops := w.decoder.config.SchemaChanges == "stop" && s.HasData()
	if w.sample == nil || stops {
		w.sample = &schema.Sample{}
		w.sampler = w.row.Sampler(w.sample)
	}
	if err := w.scanner.Walk(0, w.sampler); err != nil || !stops {
		return err
	}
	return w.decoder.refuseChange(s, w.sample, at)
}

func (w *Worker) bury(at place, cause error) {
	reason := cause.Error()
	if framed(at.Record) {
		w.result.Framed++
		reason = "the value is framed for a Schema Registry: set format.value to avro, protobuf or json_schema, and format.registry.url"
	}
	w.result.Letters = append(w.result.Letters, record.NewDeadLetter(*at.Run, *at.Record, reason))
	w.result.Counts.DeadLetters++
}

// framed reports whether r starts with byte 0 and a likely schema id, or has one in a header.
func framed(r *record.Record) bool {
	for _, h := range r.Headers {
		if h.Key == "__value_schema_id" {
			return true
		}
	}
	return len(r.Value) > 5 && r.Value[0] == 0 && r.Value[1] == 0 && r.Value[2]|r.Value[3]|r.Value[4] != 0
}
