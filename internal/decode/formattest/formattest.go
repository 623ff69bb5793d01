// Package formattest shows what the decoder makes of a format's records, as text to compare.
package formattest

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"landfall/internal/batch"
	"landfall/internal/decode"
	"landfall/internal/decode/plan"
	"landfall/internal/expr"
	"landfall/internal/record"
	"landfall/internal/schema"
)

// Runs returns the values as the records of one partition.
func Runs(values ...string) []record.Run {
	run := record.Run{Partition: record.Partition{Topic: "t"}}
	for i, v := range values {
		run.Records = append(run.Records, record.Record{Offset: int64(i), Value: []byte(v)})
	}
	return []record.Run{run}
}

// Worker returns a worker for a new table.
func Worker(t testing.TB, format plan.Format, options decode.Options) *decode.Worker {
	t.Helper()
	d, err := decode.New(decode.Config{Options: options, Formats: decode.Formats{Value: format}}, nil, 0)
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

// Load returns the lines that describe a new table of the values: its columns, each row
// with what it rescued, each dead letter, and how many records were filtered.
func Load(t testing.TB, format plan.Format, values ...string) []string {
	t.Helper()
	return Describe(Decode(t, Worker(t, format, decode.Options{}), Runs(values...)))
}

// Describe returns the lines of [Load].
func Describe(result decode.Result) (lines []string) {
	var columns []string
	for _, f := range result.Rows.Schema.Fields {
		if !f.Own {
			columns = append(columns, f.Name+" "+f.Type.String())
		}
	}
	if columns != nil {
		lines = append(lines, strings.Join(columns, ", "))
	}
	for row := range result.Rows.Rows() {
		lines = append(lines, describeRow(result.Rows, row))
	}
	for _, letter := range result.Letters {
		lines = append(lines, fmt.Sprintf("dead %d: %s", letter.Record.Offset, letter.Reason))
	}
	if result.Counts.Filtered > 0 {
		lines = append(lines, fmt.Sprintf("filtered %d", result.Counts.Filtered))
	}
	return lines
}

func describeRow(rows *batch.Batch, row int) string {
	var fields map[string]json.RawMessage
	var rescued string
	if json.Unmarshal(rows.AppendJSON(nil, row), &fields) != nil || json.Unmarshal(fields[schema.RescuedColumn], &rescued) != nil {
		return "not JSON: " + string(rows.AppendJSON(nil, row))
	}
	var values []string
	for _, f := range rows.Schema.Fields {
		if !f.Own {
			values = append(values, string(fields[f.Name]))
		}
	}
	if rescued != "" {
		values = append(values, "rescued "+rescued)
	}
	return strings.Join(values, " | ")
}

// Expect compares lines. In a wanted one, "..." stands for any text.
func Expect(t testing.TB, got []string, want ...string) {
	t.Helper()
	ok := len(got) == len(want)
	for i := 0; ok && i < len(got); i++ {
		ok = matches(got[i], strings.Split(want[i], "..."))
	}
	if !ok {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func matches(line string, parts []string) bool {
	line, ok := strings.CutPrefix(line, parts[0])
	if len(parts) == 1 {
		return ok && line == ""
	}
	for _, part := range parts[1 : len(parts)-1] {
		if ok {
			_, line, ok = strings.Cut(line, part)
		}
	}
	return ok && strings.HasSuffix(line, parts[len(parts)-1])
}

// Render returns each row of value as the scanner tells it, before any column converts it.
func Render(s plan.Scanner, value []byte) (rows []expr.Value, err error) {
	contents, err := s.Start(context.Background(), value, nil)
	for row := 0; err == nil && row < contents.Rows; row++ {
		var v expr.Value
		err = s.Walk(row, plan.NewRow().Renderer(&v))
		rows = append(rows, v)
	}
	return rows, err
}

// ExpectNoAllocations checks that a thousand records like value cost no allocations of their own.
func ExpectNoAllocations(t *testing.T, format plan.Format, value string) {
	t.Helper()
	values := make([]string, 1000)
	for i := range values {
		values[i] = value
	}
	w, runs := Worker(t, format, decode.Options{}), Runs(values...)
	if counts := Decode(t, w, runs).Counts; counts.Loaded != int64(len(values)) || counts.Rescued > 0 {
		t.Fatalf("got %+v", counts)
	}
	if allocations := testing.AllocsPerRun(3, func() { Decode(t, w, runs) }); allocations > 10 {
		t.Errorf("%d records made %v allocations", len(values), allocations)
	}
}
