package config

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

const tidy = `# Orders.
name: café
notes: |
  Two
  lines.
source:
  brokers: localhost:9092
  topics:
    - orders
  headers: true
destination:
  location: /lake
  strategy: replace
`

func TestFilesAsPeopleSaveThemMeanTheSame(t *testing.T) {
	dir := t.TempDir()
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(tidy)
	want := outcomeOf(t, dir, tidy)
	if strings.Contains(want, "error") {
		t.Fatal(want)
	}
	for name, content := range map[string]string{
		"byte order mark":   "\ufeff" + tidy,
		"UTF-16":            utf16,
		"CRLF":              strings.ReplaceAll(tidy, "\n", "\r\n"),
		"CR":                strings.ReplaceAll(tidy, "\n", "\r"),
		"no last newline":   strings.TrimSpace(tidy),
		"document markers":  "%YAML 1.2\n---\n" + tidy + "...\n",
		"trailing marker":   tidy + "---\n",
		"wide indent":       strings.ReplaceAll(tidy, "  ", "    "),
		"tab after a colon": strings.ReplaceAll(tidy, ": ", ":\t"),
		"trailing spaces":   strings.NewReplacer("true\n", "true  \n", "orders\n", "orders \t\n").Replace(tidy),
		"other case":        strings.NewReplacer("true", "Yes", "replace", "REPLACE").Replace(tidy),
		"JSON": "{\n\t\"name\": \"caf\\u00e9\",\n\t\"notes\": \"Two\\nlines.\\n\",\n" +
			"\t\"source\": {\n\t\t\"brokers\":[\"localhost:9092\"],\n\t\t\"topics\":\"orders\",\"headers\":true\n\t},\n" +
			"\t\"destination\": {\"location\": \"\\/lake\", \"strategy\": \"replace\"}\n}",
	} {
		if got := outcomeOf(t, dir, content); got != want {
			t.Errorf("%s: got\n%swant\n%s", name, got, want)
		}
	}
}

func TestUnusableFilesAreRefusedByCause(t *testing.T) {
	var stairs string
	for i := range maxDepth + 1 {
		stairs += strings.Repeat(" ", i) + "a:\n"
	}
	bomb, keys := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n", ""
	for i := 1; i < 40; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	for i := range maxKeys + 1 {
		keys += fmt.Sprintf("k%d: 1\n", i)
	}
	for content, want := range map[string]string{
		stairs: "16 levels of nesting",
		bomb:   "once its aliases are expanded",
		keys:   "the limits are 5000 keys",
		strings.Join(strings.Split(keys, "\n")[:40], "\n"): "more mistakes",
		"a: " + strings.Repeat("[", 1e4):                   "16 levels of nesting",
		strings.Repeat("- ", 1e4):                          "16 levels of nesting",
		strings.Repeat("# .\n", 3e5):                       "larger than the limit of 1.0 MiB",
		"name: a\nnotes: caf\xe9\n":                        "p.yaml:2: not UTF-8 text",
		"source:\n\tbrokers: a\n":                          "Line 2 has a tab",
		"name: a\nnotes:\u00a0b\nmemory: 1GiB\n":           "Line 2 has a tab or a no-break space",
		strings.Repeat("k", 2000) + ": 1":                  "a key is longer than",
		"a: {" + strings.Repeat("k,", 3e4) + "}":           "too many settings",
		"source:\n\u00a0\u00a0brokers: a\n":                "p.yaml:2: this line is indented with no-break spaces",
		tidy + "---\n" + tidy:                              "a second document starts here",
		"a: &a [*a]\n":                                     "no anchor before it",
		"bootstrap.servers=localhost:9092\n":               "expected keys with values",
		"source: {topics: [a\ndestination: {}\n":           "not valid YAML",
	} {
		if got := outcomeOf(t, t.TempDir(), content); !strings.Contains(got, want) {
			t.Errorf("%.40q: got %.300s, want %q", content, got, want)
		}
	}
}

// However a password is mistyped, no message may hold a part of it.
func TestNoMistakeRepeatsAPassword(t *testing.T) {
	dir := t.TempDir()
	layouts := []string{
		"source:\n  auth:\n    type: plain\n    password: %s\n",
		"source:\n  auth:\n    type: plain\n    password:%s\n",
		"source:\n  auth:\n    type: plain\n    password=%s\n",
		"source:\n  auth:\n    type: plain\n    password %s\n",
		"source:\n  auth:\n    type: plain\n    password: \"%s\"\n",
		"source: {auth: {type: plain, password: %s}}\n",
		"source: {auth: {type: plain, password:%s}}\n",
		"source: {auth: {type: plain, password: %s, username: me}}\n",
		"source: {auth: %s}\n",
		"source: {properties: {sasl.password: %s}}\n",
		"source:\n  brokers: me:%s@localhost:9092\n",
		"destination:\n  location: postgres://me:%s@localhost/db\n",
		"destination:\n  type: vault\n  url: %s\n",
	}
	pieces := rapid.SampledFrom(strings.Split(`Zq9 Zq9 Zq9 Zq9 ! & * , : { } [ ] # " ' \ $ ${ % @ | > ? - = / `+"`", " "))
	check := func(fatalf func(string, ...any), password string) {
		for _, layout := range layouts {
			content := fmt.Sprintf(layout, password)
			if got := outcomeOf(t, dir, content); strings.Contains(got, "error: ") && strings.Contains(got, "Zq9") {
				fatalf("%sgave\n%s", content, got)
			}
		}
	}
	for _, password := range []string{",Zq9:", "a,Zq9:", "a,Zq9:,b", "a,Zq9:[]", `a,"Zq9":b`, "a},Zq9:{", "{Zq9}", "a,Zq9:,Zq9:", "a,Zq9:b"} {
		check(t.Fatalf, password)
	}
	rapid.Check(t, func(rt *rapid.T) {
		// ${Zq9 names a variable.
		if password := strings.Join(rapid.SliceOfN(pieces, 1, 6).Draw(rt, "password"), ""); !strings.Contains(password, "${Zq9") {
			check(rt.Fatalf, password)
		}
	})
}

func TestATypoInCompactJSONIsNamed(t *testing.T) {
	if got := outcomeOf(t, t.TempDir(), `{"memory":1,"notse":"x"}`); !strings.Contains(got, `unknown key "notse"; did you mean "notes"?`) {
		t.Error(got)
	}
}

func TestAValueFromOutsideArrivesUnchanged(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		value := rapid.StringOfN(rapid.RuneFrom([]rune("ab1 \n\t:#,'\"{}[]$*&!-\\é")), 1, 12, -1).Draw(rt, "value")
		t.Setenv("VALUE", value)
		for _, written := range []string{"${VALUE}", Literal(value)} {
			p, err := Load(testCatalog, Request{Overrides: []Override{{"--set", "source.auth.password", written}}})
			if err != nil || string(p.Source.Kafka.Auth.Password) != value {
				rt.Fatalf("%q did not give %q: %v", written, value, err)
			}
		}
	})
}

// FuzzFile looks for panics, and for mistakes that are not reported as usage.
func FuzzFile(f *testing.F) {
	f.Add(tidy, "source.start={a: {0: 1}}")
	f.Add("source: &s {tls: {ca: x}, properties: {a: {b: 1}}, <<: [{headers: on}]}\n? notes\n: !!str ${A:-b}\n", "flush.size=1MB")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, content, set string) {
		if strings.Contains(content+set, "file:") {
			t.Skip("would read a file outside the test")
		}
		outcomeOf(t, dir, content)
		if o, err := ParseSet(set); err == nil && !strings.Contains(set, "connection") {
			outcome(t, Request{Overrides: []Override{o}, Needs: NeedAll})
		}
	})
}

// FuzzYAML is the parser alone, which is quick enough to reach its odd corners.
func FuzzYAML(f *testing.F) {
	for _, seed := range []string{tidy, "? [a]\n: &x\nb: *x\n<<: *x", "a: !!map\n  ? b\nc: >-\n  d\n", "{a, b: [c: d, {? e}], &f : !!null }", "%TAG ! x\n--- |\n..."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var found mistakes
		parseYAML(text, origin{name: "f", line: 1}, &found).merged()
		for _, m := range found {
			if m.at.name != "f" || m.at.line < 1 {
				t.Errorf("%v has no line", m.err)
			}
		}
	})
}
