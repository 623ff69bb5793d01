package expr

import (
	"slices"
	"testing"
)

func TestPaths(t *testing.T) {
	for text, want := range map[string]Path{
		"a": {"a"}, " a.b ": {"a", "b"}, "`p.q`.r": {"p.q", "r"}, "_id.`$oid`": {"_id", "$oid"}, "`a``b`": {"a`b"}, "``": {""}, "unit price": {"unit price"},
		"": nil, "a.": nil, "a..b": nil, "`a": nil, "`a`b": nil, "a(b)": nil,
	} {
		if got, err := ParsePath(text); !slices.Equal(got, want) || (err != nil) != (want == nil) {
			t.Errorf("ParsePath(%q) = %q, %v", text, got, err)
		}
	}
}

func FuzzPath(f *testing.F) {
	f.Add("a.`b``c`", "`")
	f.Fuzz(func(t *testing.T, a, b string) {
		_, _ = ParsePath(a)
		if got, err := ParsePath(Path{a, b}.String()); err != nil || !slices.Equal(got, Path{a, b}) {
			t.Fatalf("%s reads back as %q, %v", Path{a, b}, got, err)
		}
	})
}
