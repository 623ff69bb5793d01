package decodetest

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"landfall/internal/batch"
	"landfall/internal/decode"
	"landfall/internal/decode/plan"
	"landfall/internal/record"
	"landfall/internal/schema"
)

// Load describes a new table of the values, as [Describe] does.
func Load(t testing.TB, format plan.Format, values ...string) []string {
	t.Helper()
	return Describe(t, Worker(t, Of(format), decode.Options{}), values...)
}

// Describe decodes a chunk into lines: the columns, each row with what it rescued, each
// dead letter, and how many records were filtered.
func Describe(t testing.TB, w *decode.Worker, values ...string) (lines []string) {
	t.Helper()
	result := Decode(t, w, Runs(Values(values...)))
	if columns := describeColumns(result.Rows); columns != "" {
		lines = append(lines, columns)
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

func describeColumns(rows *batch.Batch) string {
	var columns []string
	for _, f := range rows.Schema.Fields {
		if !f.Own {
			columns = append(columns, f.Name+" "+f.Type.String())
		}
	}
	return strings.Join(columns, ", ")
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

var ownValues = regexp.MustCompile(`,?"_kafka_(topic|partition|offset|timestamp|incarnation)":("[^"]*"|\d+|null)|,?"(_kafka_key|_rescued)":null`)

// Expect is for records with keys or headers, and rows of many fields. It wants a line with
// the columns, one for each row as JSON, and for each dead letter "dead: " and the end of its reason.
func Expect(t testing.TB, formats decode.Formats, records []record.Record, want ...string) {
	t.Helper()
	result := Decode(t, Worker(t, formats, decode.Options{}), Runs(records))
	got := []string{describeColumns(result.Rows)}
	for row := range result.Rows.Rows() {
		got = append(got, strings.Replace(ownValues.ReplaceAllString(string(result.Rows.AppendJSON(nil, row)), ""), "{,", "{", 1))
	}
	for _, letter := range result.Letters {
		got = append(got, "dead: "+letter.Reason)
	}
	patterns := make([]string, len(want))
	for i, line := range want {
		patterns[i] = strings.Replace(line, "dead: ", "dead: ...", 1)
	}
	Match(t, got, patterns...)
}

// Match compares lines. In a wanted one, "..." stands for any text.
func Match(t testing.TB, got []string, want ...string) {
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
