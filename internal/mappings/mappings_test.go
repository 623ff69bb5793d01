package mappings

import (
	"fmt"
	"strings"
	"testing"
)

func describe(text string) string {
	m, mistakes := Parse(text)
	var parts []string
	for _, c := range m.Columns {
		parts = append(parts, fmt.Sprintf("%s=%s %s", c.Name(), c.Source(), c.Type))
	}
	if m.Key != "" {
		parts = append(parts, "key "+m.Key)
	}
	for _, mistake := range mistakes {
		parts = append(parts, fmt.Sprintf("%d: %v", mistake.Line, mistake.Err))
	}
	return strings.Join(parts, "; ")
}

var cases = map[string]string{
	`{"mappings": [{"source_path": "a.b", "column": "c", "type": "float",},],} // done`:                                               "c=a.b double",
	`[{"Source_Path": "$.a", "TYPE": " Date ", "native_type": "", "is_pk": null}]`:                                                    "a=a timestamp_ntz",
	`[{"column":"a","type":"int","is_pk":false},{"column":"b","type":"int","is_pk":"TRUE"},{"column":"c","type":"int","is_pk":true}]`: "a=a int; b=b int; c=c int; key b",
	`[{"column": "a", "native_type": "FLOAT", "type": "float"}]`:                                                                      "a=a float",
	`[{"column": "a", "native_type": "MAP<STRING, ARRAY<VARCHAR(20)>>"}]`:                                                             "a=a map<array<string>>",
	`[{"column": "a", "native_type": "STRUCT<Real: REAL, v VARIANT, d: DECIMAL>"}]`:                                                   "a=a struct<Real:float,v:json,d:decimal(10,0)>",
	`[{"column": "a", "type": "array"}]`:                                                                                              "a=a json",
	"[\r\n{\"column\": \"a\",\r\n\"native_type\": \"INTERVAL\"}]":                                                                     `3: native_type: unknown type "INTERVAL"`,
	"[\r{\"column\": \"a\", \"type\": \"int\", \"type\": \"bool\"}]":                                                                  `2: key "type" is given twice`,
	"[{\"column\": \"a\", \"type\": \"int\"},\n{\"column\": \"A\", \"type\": \"int\"}]":                                               `a=a int; 2: two columns are named "A"`,
	"{\"mappings\": [\n{} {}]}": "2: not JSON",
	`{"mappings": []}`:          "1: expected",
	`{"mapping": [1]}`:          `1: unknown key "mapping"; did you mean "mappings"?`,
	`[1, {"type": ["int"]}]`:    "1: a mapping is an object",
	strings.Repeat("[", 1<<20):  "1: there are too many",
}

func TestParse(t *testing.T) {
	for text, want := range cases {
		if got := describe(text); got != want && (!strings.Contains(want, ": ") || !strings.HasPrefix(got, want)) {
			t.Errorf("%.200s:\n got %s\nwant %s", text, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for text := range cases {
		f.Add(text[:min(len(text), 200)])
	}
	f.Fuzz(func(t *testing.T, text string) {
		m, mistakes := Parse(text)
		if len(m.Columns)+len(mistakes) == 0 {
			t.Error("neither a column nor a mistake")
		}
		for _, c := range m.Columns {
			again := c.Type
			if err := again.UnmarshalText([]byte(c.Type.Declaration())); err != nil || !again.Equal(c.Type) {
				t.Errorf("%s reads back as %s, %v", c.Type, again, err)
			}
		}
	})
}
