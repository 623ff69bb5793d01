// Package decodetest runs records through the decoder, for the tests of formats.
package decodetest

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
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

// Worker returns a worker for a new table.
func Worker(t testing.TB, formats decode.Formats) *decode.Worker {
	t.Helper()
	d, err := decode.New(decode.Config{Formats: formats}, nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	return d.NewWorker()
}

var ownValues = regexp.MustCompile(`,?"_kafka_(topic|partition|offset|timestamp|incarnation)":("[^"]*"|\d+|null)|,?"(_kafka_key|_rescued)":null`)

// Expect decodes records into a new table. It wants a line with the columns, one for each
// row as JSON, and for each dead letter "dead: " and the end of its reason.
func Expect(t testing.TB, formats decode.Formats, records []record.Record, want ...string) {
	t.Helper()
	result, err := Worker(t, formats).Decode(context.Background(), Runs(records))
	if err != nil {
		t.Fatal(err)
	}
	var columns []string
	for _, f := range result.Rows.Schema.Fields {
		if !f.Own {
			columns = append(columns, fmt.Sprint(f.Name, " ", f.Type))
		}
	}
	got := []string{strings.Join(columns, ", ")}
	for row := range result.Rows.Rows() {
		got = append(got, strings.Replace(ownValues.ReplaceAllString(string(result.Rows.AppendJSON(nil, row)), ""), "{,", "{", 1))
	}
	for _, letter := range result.Letters {
		line := "dead: " + letter.Reason
		if i := len(got); i < len(want) && strings.HasSuffix(line, strings.TrimPrefix(want[i], "dead: ")) {
			line = want[i]
		}
		got = append(got, line)
	}
	if got, want := strings.Join(got, "\n"), strings.Join(want, "\n"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

// Render returns a value that is an object as JSON text.
func Render(s plan.Scanner, value []byte) ([]byte, error) {
	var rendered expr.Value
	row := plan.NewRow()
	_, err := s.Start(context.Background(), value, nil)
	if err == nil {
		err = s.Walk(0, row.Renderer(&rendered))
	}
	if err == nil {
		err = row.Err
	}
	return rendered.Text, err
}

// NoAllocations checks that copies of a record load without allocating.
func NoAllocations(t *testing.T, formats decode.Formats, r record.Record) {
	t.Helper()
	const copies = 500
	w, runs := Worker(t, formats), Runs(slices.Repeat([]record.Record{r}, copies))
	allocations := testing.AllocsPerRun(3, func() {
		if result, err := w.Decode(context.Background(), runs); err != nil || result.Counts.Rows != copies || result.Counts.Rescued > 0 {
			t.Fatalf("got %+v, %v", result.Counts, err)
		}
	})
	if allocations > 10 {
		t.Errorf("%d records made %v allocations", copies, allocations)
	}
}
