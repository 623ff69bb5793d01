// Package decodetest runs records through the decoder, for the tests of formats.
package decodetest

import (
	"context"
	"slices"
	"testing"

	"landfall/internal/decode"
	"landfall/internal/decode/plan"
	"landfall/internal/expr"
	"landfall/internal/record"
)

// Values returns a record for each value.
func Values(values ...string) (records []record.Record) {
	for _, v := range values {
		records = append(records, record.Record{Value: []byte(v)})
	}
	return records
}

// Runs numbers records as one partition's.
func Runs(records []record.Record) []record.Run {
	for i := range records {
		records[i].Offset = int64(i)
	}
	return []record.Run{{Partition: record.Partition{Topic: "t"}, Records: records}}
}

// Of returns the formats of a topic whose values are in format.
func Of(format plan.Format) decode.Formats { return decode.Formats{Value: format} }

// Worker returns a worker for a new table.
func Worker(t testing.TB, formats decode.Formats, options decode.Options) *decode.Worker {
	t.Helper()
	d, err := decode.New(decode.Config{Options: options, Formats: formats}, nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	return d.NewWorker()
}

// Decode decodes one chunk.
func Decode(t testing.TB, w *decode.Worker, runs []record.Run) decode.Result {
	t.Helper()
	result, err := w.Decode(context.Background(), runs)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// Render returns each row of value as the scanner tells it, before any column converts it.
func Render(s plan.Scanner, value []byte) (rows []expr.Value, err error) {
	contents, err := s.Start(context.Background(), value, nil)
	for i := 0; err == nil && i < contents.Rows; i++ {
		var v expr.Value
		row := plan.NewRow()
		if err = s.Walk(i, row.Renderer(&v)); err == nil {
			err = row.Err
		}
		rows = append(rows, v)
	}
	return rows, err
}

// NoAllocations checks that copies of a record load without allocating.
func NoAllocations(t *testing.T, formats decode.Formats, r record.Record) {
	t.Helper()
	const copies = 1000
	w, runs := Worker(t, formats, decode.Options{}), Runs(slices.Repeat([]record.Record{r}, copies))
	if counts := Decode(t, w, runs).Counts; counts.Loaded != copies || counts.Rescued > 0 {
		t.Fatalf("got %+v", counts)
	}
	if allocations := testing.AllocsPerRun(3, func() { Decode(t, w, runs) }); allocations > 10 {
		t.Errorf("%d records made %v allocations", copies, allocations)
	}
}
