package files

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"landfall/internal/dest"
	"landfall/internal/store/storetest"
)

func TestNames(t *testing.T) {
	varying := regexp.MustCompile(`[0-9a-f-]{36}/|\b20\d{15}\b`)
	for want, o := range map[string]Options{
		"ID/TIME-partN.parquet":    {},
		"TIME-partN.csv.gz":        {Folder: "f", Format: csvFormat, Compression: "gzip"},
		"x-TIME-partN.jsonl.zst":   {Prefix: "x", Format: jsonlFormat, Compression: "zstd"},
		"a.b c-TIME-partN.parquet": {Prefix: "a.b c", Compression: "zstd", Strategy: dest.Truncate},
		"x-partN.csv":              {Prefix: "x", Format: csvFormat, Strategy: dest.Replace},
	} {
		s := newSite(t)
		w := s.start(o)
		must(t, w.commit(w.prepare(p0, 1, 2)))
		got := varying.ReplaceAllStringFunc(strings.Join(s.names(), "|"), func(found string) string {
			return map[bool]string{true: "ID/", false: "TIME"}[strings.HasSuffix(found, "/")]
		})
		equal(t, "names", got, strings.Replace(want, "N", "1", 1)+"|"+strings.Replace(want, "N", "2", 1))
	}
}

func TestReplaceRemovesOnlyItsOwnFiles(t *testing.T) {
	s := newSite(t)
	other := s.start(Options{Prefix: "y", Strategy: dest.Replace})
	must(t, other.commit(other.prepare(p0, 1)))
	s.replace(1, 2, 3)
	s.append(4)
	s.write("x-part3.jsonl", `{"n":8,"c":null}`+"\n") // of the same size as ours
	s.write("x-part9.jsonl", "theirs")
	s.replace(5)
	equal(t, "names", s.names(), []string{"x-part1.jsonl", "x-part3.jsonl", "x-part9.jsonl", "y-part1.parquet"})
	s.expectRows(5)
	equal(t, "staged files", len(s.staging()), 0)
}

func TestReplaceTakesAFileThatOnlyEndsAlike(t *testing.T) {
	s := newSite(t)
	for _, first := range []string{`{"n":1}`, `{"n":2}`} {
		w := s.start(replacing)
		c, buffer := w.overwrite(), w.table.NewBuffer()
		must(t, buffer.Add(build(t, plain, first, `{"c":"`+strings.Repeat("a", summedBytes)+`"}`)))
		staged, err := buffer.Stage(t.Context(), plain, plain, nil)
		c.Staged = []dest.Staged{staged}
		must(t, err)
		must(t, w.commit(c))
	}
	equal(t, "the first row", s.read("x-part1.jsonl")[:6], `{"n":2`)
}

func TestAnotherFileIsOverwrittenOnlyOnRequest(t *testing.T) {
	s := newSite(t)
	s.replace(1)
	s.write("x-part2.jsonl", "theirs")
	w := s.start(replacing)
	refused(t, w.commit(w.overwrite(2, 3)), "overwrite: true")
	equal(t, "their file", s.read("x-part2.jsonl"), "theirs")
	s.expectRows(1)

	o := replacing
	o.Overwrite = true
	w = s.start(o)
	must(t, w.commit(w.overwrite(2, 3)))
	s.expect(2, 3)
}

func TestAFileThatComesBetweenRecordAndPublishIsKept(t *testing.T) {
	s := newSite(t)
	w := s.start(appending)
	c := w.prepare(p0, 1)
	w.store.SetCue(func(call storetest.Call, do func() error) error {
		if call.Method == "Publish" {
			s.write(call.Name, "theirs")
		}
		return do()
	})
	refused(t, w.commit(c), "did not write")
	refused(t, s.open(appending).table.Check(t.Context()), "did not write")
	equal(t, "their file", s.read(s.names()[0]), "theirs")
	s.start(Options{Prefix: "x", Overwrite: true})
	s.expect(1)
}

func TestSettingsMayChangeBetweenRuns(t *testing.T) {
	s := newSite(t)
	for n, o := range []Options{{}, {Format: csvFormat, Compression: "gzip"}, {Format: jsonlFormat}} {
		o.Prefix = "x"
		w := s.start(o)
		must(t, w.commit(w.prepare(p0, n)))
	}
	s.expectRows(0, 1, 2)
	if names := s.names(); len(names) != 3 || !slices.IsSorted(names) || !strings.HasSuffix(names[2], ".jsonl") {
		t.Errorf("the names %q are not in the order of their commits", names)
	}
}

func TestRowsAddedAfterAReplaceSpareItsFiles(t *testing.T) {
	for _, overwrite := range []bool{false, true} {
		s, o := newSite(t), replacing
		o.Overwrite = overwrite
		s.replace(1, 2)
		w := s.start(o)
		must(t, w.commit(w.prepare(p0, 3)))
		s.expect(1, 2, 3)
		s.replace(4)
		s.expect(4)
	}
}
