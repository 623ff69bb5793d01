package fixed_test

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"landfall/internal/decode/decodetest"
	"landfall/internal/decode/fixed"
)

var fields = []fixed.Field{{Name: "id", Width: 3}, {Name: "name", Width: 5}, {Name: "country", Width: 4}}

func TestMessages(t *testing.T) {
	type lines = []string
	const columns = "id long, name string, country string"
	for name, c := range map[string]struct {
		options      fixed.Options
		values, want lines
	}{
		"many rows": {fixed.Options{Fields: fields}, lines{"\uFEFFID Name Coun\r\n  1José ES  \r\n\r\n 22     DE\r\n333Ann  NO      ", "id name coun"},
			lines{columns, `1 | "José" | "ES"`, `22 | null | "DE"`, `333 | "Ann" | "NO"`, "filtered 1"}},
		"wrong widths": {fixed.Options{Fields: fields}, lines{"  1Ann  NO\n  2Bo", "  1Ann  NORWAY", "  1JoséES  "},
			lines{"dead 0: line 2 is 5 wide, and the widths...add up to 12...short_lines to pad", "dead 1: line 1 is 14 wide...", "dead 2: ...format.fixed.unit..."}},
		"short lines": {fixed.Options{Fields: fields, ShortLines: "pad"}, lines{"  1Ann  NO\n  2Bo"}, lines{columns, `1 | "Ann" | "NO"`, `2 | "Bo" | null`}},
		"bytes": {fixed.Options{Fields: fields, Unit: "bytes"}, lines{"  1JoséES  ", "  1JosuéES ", "  1Ann  NO  x"},
			lines{columns, `1 | "José" | "ES"`, "dead 1: ...across the end of name...", "dead 2: line 1 is 13 wide..."}},
		"padding": {fixed.Options{Fields: []fixed.Field{{Name: "a", Width: 3}, {Name: "b", Width: 5, Pad: "zeros"}, {Name: "c", Width: 2, Pad: "none"}}},
			lines{"007+0042 x\n120-00.5  \n00000000y "}, lines{"a string, b double, c string", `"007" | 42.0 | " x"`, `"120" | -0.5 | "  "`, `"000" | 0.0 | "y "`}},
	} {
		t.Run(name, func(t *testing.T) {
			decodetest.Match(t, decodetest.Load(t, fixed.Format{Options: c.options}, c.values...), c.want...)
		})
	}
}

func TestRecordsCostNoAllocations(t *testing.T) {
	decodetest.NoAllocations(t, decodetest.Of(fixed.Format{Options: fixed.Options{Fields: fields}}), decodetest.Values("  1José ES  \n  2Ann  NO  ")[0])
}

func FuzzAgainstRunes(f *testing.F) {
	f.Add("  1José ES  \r\n22\r\r😀😀😀😀 x")
	s := fixed.Format{Options: fixed.Options{Fields: fields, Unit: "characters", ShortLines: "pad"}}.NewScanner()
	inBytes := fixed.Format{Options: fixed.Options{Fields: fields, Unit: "bytes"}}.NewScanner()
	f.Fuzz(func(t *testing.T, message string) {
		cut, _ := decodetest.Render(inBytes, []byte(message))
		for _, row := range cut {
			if !utf8.Valid(row.Text) {
				t.Errorf("cut a character: %q", row.Text)
			}
		}
		rows, err := decodetest.Render(s, []byte(message))
		if !utf8.ValidString(message) || strings.ContainsAny(message, "\x00\uFEFF") || strings.Contains(strings.ToLower(message), "coun") {
			return
		}
		var got, want []string
		fits := true
		for line := range strings.FieldsFuncSeq(message, func(r rune) bool { return r == '\r' || r == '\n' }) {
			if line = strings.TrimRight(line, " "); line != "" {
				r := []rune(line + strings.Repeat(" ", 12))
				fits = fits && len(r) <= 24
				want = append(want, strings.Trim(string(r[:3]), " "), strings.Trim(string(r[3:8]), " "), strings.Trim(string(r[8:12]), " "))
			}
		}
		for _, row := range rows {
			var v struct{ ID, Name, Country string }
			if err := json.Unmarshal(row.Text, &v); err != nil {
				t.Fatal(err)
			}
			got = append(got, v.ID, v.Name, v.Country)
		}
		if fits != (err == nil) || fits && strings.Join(got, "\n") != strings.Join(want, "\n") {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	})
}
