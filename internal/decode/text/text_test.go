package text_test

import (
	"strings"
	"testing"

	"landfall/internal/decode/decodetest"
	"landfall/internal/decode/text"
)

func TestRecordsLandWhole(t *testing.T) {
	decodetest.Match(t, decodetest.Load(t, text.Format{}, "2025-02-03", "", " a\r\nb ", "caf\xe9"),
		"value string", `"2025-02-03"`, `""`, `" a\u000d\nb "`, "dead 3: not UTF-8: 0xE9 at byte 3; set format.charset...")
	decodetest.Match(t, decodetest.Load(t, text.Binary{}, "\x00\xff\x80", "", "\x00\x00\x00\x00\x07a"), "value binary", `"AP+A"`, `""`, `"AAAAAAdh"`)
}

func TestCharsets(t *testing.T) {
	for _, c := range []struct{ name, value, want string }{
		{"cp1252", "caf\xe9 \x80", `"café €"`},
		{"Latin-1", "\xe9\x80", "\"é\u0080\""},
		{"latin1", "\xef\xbb\xbfcafé", `"café"`},
		{"UTF16LE", "a\x00\xe9\x00", `"aé"`},
		{"utf-16", "\xff\xfea\x00", `"a"`},
		{"Shift_JIS", "\x93\xfa\x96\x7b", `"日本"`},
		{"IBM037", "\xc8\x89", `"Hi"`},
		{"utf8", "\uFFFD", "\"\uFFFD\""},
		{"windows-1252", "a\x81", "dead 0: not windows-1252: the bytes after character 1..."},
		{"ascii", "\xe9", "dead 0: not us-ascii..."},
		{"utf-16le", "a\x00b", "dead 0: not utf-16le..."},
		{"utf-16be", "\xd8\x00\x00a", "dead 0: not utf-16be..."},
		{"shift_jis", "a\x93", "dead 0: not shift_jis..."},
	} {
		var charset text.Charset
		if err := charset.UnmarshalText([]byte(c.name)); err != nil {
			t.Fatal(err)
		}
		lines := decodetest.Load(t, charset.Read(text.Format{}), c.value)
		decodetest.Match(t, lines[len(lines)-1:], c.want)
	}
	for _, name := range []string{"klingon", "utf-7"} {
		if new(text.Charset).UnmarshalText([]byte(name)) == nil {
			t.Errorf("%s passed", name)
		}
	}
}

func TestLineEndsAreFoundAtAnyPlace(t *testing.T) {
	for length := 500; length < 520; length++ {
		for _, end := range []string{"\n", "\r", "\r\n"} {
			if line, rest := text.CutLine([]byte(strings.Repeat("x", length) + end + "y\n")); len(line) != length || string(rest) != "y\n" {
				t.Errorf("%d and %q gave %d and %q", length, end, len(line), rest)
			}
		}
	}
}
