package main

import (
	"regexp"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

var unshown = regexp.MustCompile(`,"(_kafka_\w+|_landfall_rank|_cdc_event)":("(\\.|[^"\\])*"|\d+|null)|,"_rescued":null`)

// holds TABLES ROW... wants each of the comma-separated tables to hold just these rows, in
// any order. Rows are JSON, less most of Landfall's own columns.
func holds(ts *testscript.TestScript, args []string) {
	want := slices.Sorted(slices.Values(args[1:]))
	for table := range strings.SplitSeq(args[0], ",") {
		ts.Check(ts.Exec("landfall", "show", "--to", table, "--json"))
		var got []string
		for line := range strings.Lines(ts.ReadFile("stdout")) {
			got = append(got, unshown.ReplaceAllString(strings.TrimSpace(line), ""))
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			ts.Fatalf("%s holds\n%s\nwant\n%s", table, strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	}
}
