package ops

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"landfall/internal/config"
)

func TestSampleForms(t *testing.T) {
	a, b := `{"a":1}`, `{"b":2}`
	for name, c := range map[string]struct {
		data string
		want []string
		err  string
	}{
		"lines":                {data: a + "\n\n" + b + "\n", want: []string{a, b}},
		"BOM and CRLF":         {data: "\ufeff" + a + "\r\n" + b + "\r\n", want: []string{a, b}},
		"UTF-16":               {data: "\xff\xfe{\x00}\x00\n\x00", want: []string{"{}"}},
		"array":                {data: " [" + a + "," + b + "]\n", want: []string{a, b}},
		"array over lines":     {data: "[\n" + a + "\n]", want: []string{a}},
		"lines of arrays":      {data: "[1]\n[2]\n", want: []string{"[1]", "[2]"}},
		"documents over lines": {data: "{\n\"a\":1\n}\n{\n}", want: []string{"{\n\"a\":1\n}", "{\n}"}},
		"a bad line":           {data: a + "\n{\"a\":\n" + b, want: []string{a, `{"a":`, b}},
		"a bad first line":     {data: "oops\n" + a, want: []string{"oops", a}},
		"more than asked for":  {data: "[1,2,3,4,5]", want: []string{"1", "2", "3"}},
		"nothing":              {data: " \n"},
		"an empty array":       {data: "[]"},
		"a trailing comma":     {data: "[\n" + a + ",\n]", err: "line 3 is not JSON"},
		"an array cut short":   {data: "[\n" + a + ",\n" + b + "\n", err: "line 3 is not JSON"},
		"a broken document":    {data: "{\n\"a\": [\n1\n]\n\"b\": 2}", err: "line 5 is not JSON"},
		"a comment":            {data: "// orders\n[\n  1\n]", err: "line 1 is not JSON"},
		"CSV":                  {data: "a,b\n1,2\n", err: "line 1 is not JSON"},
	} {
		values, err := sampleValues(&config.Pipeline{}, strings.NewReader(c.data), 3)
		var got []string
		for _, value := range values {
			got = append(got, string(value))
		}
		if (err == nil) != (c.err == "") || err != nil && !strings.Contains(err.Error(), c.err) || !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, %v; want %q, %q", name, got, err, c.want, c.err)
		}
	}
}

func TestASampleOverTheLimitLosesOnlyItsCutRecord(t *testing.T) {
	for _, data := range []string{`[{"a":1},{"a":`, `[{"a":1},`, `[{"a":1}`, "{\"a\":1}\n{\"a\":"} {
		if values, err := splitJSON([]byte(data), 10, true); err != nil || len(values) != 1 || string(values[0]) != `{"a":1}` {
			t.Errorf("%s: got %q, %v", data, values, err)
		}
	}
}

// FuzzSample checks that records are the file's own bytes, and that an array gives its elements.
func FuzzSample(f *testing.F) {
	f.Add([]byte(`[{"a":1}, 2]`))
	f.Add([]byte("{\"a\":1}\n{\"a\":\n[\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		values, err := splitJSON(data, len(data)+1, false)
		rest := data
		for _, value := range values {
			var found bool
			if _, rest, found = bytes.Cut(rest, value); !found {
				t.Fatalf("%q is not next in the file", value)
			}
		}
		var want []json.RawMessage
		if json.Unmarshal(data, &want) == nil && want != nil && (err != nil || len(values) != len(want)) {
			t.Fatalf("got %d records, %v; want %d", len(values), err, len(want))
		}
	})
}
