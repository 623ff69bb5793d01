package decode_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"landfall/internal/batch"
	"landfall/internal/decode"
	"landfall/internal/fault"
	"landfall/internal/schema"
)

var update = flag.Bool("update", false, "rewrite the results in testdata")

// TestGolden runs the cases in testdata. A case is a "# title", lines of "set YAML",
// then chunks of records between "then" lines, and the result after "----".
func TestGolden(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txt")
	if len(files) == 0 {
		t.Fatal("no cases")
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		var rewritten []string
		for c := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
			input, want, _ := strings.Cut(c, "\n----")
			title, lines, _ := strings.Cut(input, "\n")
			got := runCase(t, strings.Split(lines, "\n"))
			if rewritten = append(rewritten, input+"\n----"+got); !*update {
				equal(t, title, got, want)
			}
		}
		if *update {
			if err := os.WriteFile(file, []byte(strings.Join(rewritten, "\n\n")+"\n"), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func runCase(t *testing.T, lines []string) string {
	var settings struct {
		decode.Options `yaml:",inline"`
		PartitionBy    []schema.PartitionSpec `yaml:"partition_by"`
	}
	var s *schema.Schema
	var rows []*batch.Batch
	var notes string
	for load := range strings.SplitSeq(strings.Join(lines, "\n"), "\nthen\n") {
		var values []string
		for line := range strings.SplitSeq(load, "\n") {
			if text, ok := strings.CutPrefix(line, "set "); !ok {
				values = append(values, line)
			} else if err := yaml.UnmarshalWithOptions([]byte(text), &settings, yaml.Strict()); err != nil {
				t.Fatal(err)
			}
		}
		config := decode.Config{Options: settings.Options, PartitionBy: settings.PartitionBy, Limits: schema.Limits{NoEmptyPartition: true}}
		result, next, err := loadChunk(config, s, values)
		if err != nil {
			notes += "\n" + strings.TrimSpace(fmt.Sprintf("error: %v\n  %s", err, fault.Hint(err)))
			continue
		}
		s, rows = next, append(rows, result.Rows)
		for _, letter := range result.Letters {
			notes += fmt.Sprintf("\ndead %d: %s", letter.Record.Offset, letter.Reason)
		}
		if result.Counts.Filtered > 0 {
			notes += fmt.Sprintf("\nfiltered %d", result.Counts.Filtered)
		}
	}
	return describe(t, s, rows) + notes
}

func loadChunk(config decode.Config, base *schema.Schema, values []string) (decode.Result, *schema.Schema, error) {
	runs := runOf(values...)
	for i, v := range values {
		if v == "tombstone" {
			runs[0].Records[i].Value = nil
		}
	}
	var size int64
	if base != nil && base.HasData() {
		size = 1000
	}
	d, err := decode.New(withJSON(config), base, size)
	if err != nil {
		return decode.Result{}, nil, err
	}
	result, err := d.NewWorker().Decode(context.Background(), runs)
	return result, d.Schema(), err
}

var ownValues = regexp.MustCompile(`,?"_kafka_(topic|partition|offset|timestamp|key|incarnation)":[^,}]*|,"_rescued":null`)

func describe(t *testing.T, s *schema.Schema, rows []*batch.Batch) (text string) {
	if s == nil {
		return ""
	}
	for _, f := range s.Fields {
		if !f.Own {
			text += fmt.Sprintf("\ncolumn %q %s", f.Name, f.Type)
		}
	}
	for _, p := range s.PartitionBy {
		text += fmt.Sprintf("\npartition %q from %s", p.Name, p.Column)
	}
	for _, b := range rows {
		b, err := batch.Convert(b, s)
		if err != nil {
			t.Fatal(err)
		}
		for row := range b.Rows() {
			line := ownValues.ReplaceAllString(string(b.AppendJSON(nil, row)), "")
			if before, rescued, ok := strings.Cut(line, `"_rescued":"`); ok {
				line = before + `"_rescued":` + strings.NewReplacer(`\"`, `"`, `\\`, `\`, `}"`, `}`).Replace(rescued)
			}
			text += "\n" + line
		}
	}
	return text
}
