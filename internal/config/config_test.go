package config

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"landfall/internal/dest"
	"landfall/internal/fault"
	"landfall/internal/option"
)

var update = flag.Bool("update", false, "rewrite the expected results in testdata")

type lakeOptions struct {
	Location option.Location `yaml:"location" required:"true"`
}

type vaultOptions struct {
	URL  option.Secret `yaml:"url" required:"true"`
	Room int8          `yaml:"room" default:"7"`
}

func neverOpened[O any](context.Context, O, string, *slog.Logger) (dest.Table, error) {
	return nil, errors.ErrUnsupported
}

var testCatalog = Catalog{Destinations: []DestinationType{
	NewDestinationType("delta", neverOpened[lakeOptions]),
	NewDestinationType("vault", neverOpened[vaultOptions]),
}}

// TestCases loads each file NAME.yaml in the archives under testdata, and compares the
// result with NAME.want. Lines such as "# set: a=b" in the file give its flags.
func TestCases(t *testing.T) {
	archives, _ := filepath.Glob("testdata/*.txtar")
	if len(archives) == 0 {
		t.Fatal("no cases")
	}
	for _, path := range archives {
		archive, err := txtar.ParseFile(path)
		if err != nil {
			t.Fatal(err)
		}
		result := &txtar.Archive{Comment: archive.Comment}
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Chdir(t.TempDir())
			if err := txtar.Write(archive, "."); err != nil {
				t.Fatal(err)
			}
			for _, f := range archive.Files {
				if !strings.HasSuffix(f.Name, ".want") {
					result.Files = append(result.Files, f)
				}
				if name, ok := strings.CutSuffix(f.Name, ".yaml"); ok && filepath.Base(f.Name) != ConnectionsFile {
					t.Run(name, func(t *testing.T) { result.Files = append(result.Files, runCase(t, name, f)) })
				}
			}
		})
		if *update {
			if err := os.WriteFile(path, txtar.Format(result), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func runCase(t *testing.T, name string, f txtar.File) txtar.File {
	r := Request{File: f.Name, Needs: NeedAll}
	for line := range strings.Lines(string(f.Data)) {
		switch what, argument, _ := strings.Cut(strings.TrimSpace(line), ": "); what {
		case "# set":
			o, err := ParseSet(argument)
			if err != nil {
				t.Fatal(err)
			}
			r.Overrides = append(r.Overrides, o)
		case "# env":
			variable, value, _ := strings.Cut(argument, "=")
			t.Setenv(variable, value)
		case "# X":
			r.Properties = append(r.Properties, argument)
		case "# needs":
			r.Needs = map[string]Need{"cluster": NeedCluster, "destination": NeedDestination}[argument]
		case "# no file":
			r.File = ""
		}
	}
	got := outcome(t, r)
	if want, _ := os.ReadFile(name + ".want"); got != string(want) && !*update {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
	return txtar.File{Name: name + ".want", Data: []byte(got)}
}

// outcome returns the mistakes in a pipeline, or else its settings that are not defaults.
func outcome(t testing.TB, r Request) (text string) {
	p, err := Load(testCatalog, r)
	for _, one := range option.Split(err) {
		if !errors.Is(one, fault.ErrUsage) {
			t.Errorf("not a usage error: %v", one)
		}
		if text += fmt.Sprintln("error:", one); fault.Hint(one) != "" {
			text += fmt.Sprintln("  hint:", fault.Hint(one))
		}
	}
	if err != nil {
		return text
	}
	blank, err := Load(testCatalog, Request{})
	if err != nil {
		t.Fatal(err)
	}
	defaults := dump(reflect.ValueOf(blank).Elem(), "")
	for _, line := range dump(reflect.ValueOf(p).Elem(), "") {
		if !slices.Contains(defaults, line) {
			text += line + "\n"
		}
	}
	return text
}

func dump(v reflect.Value, section string) (lines []string) {
	fields, _ := fieldsOf(v)
	for _, f := range fields {
		path, value := join(section, f.key), reflect.Indirect(f.value)
		switch {
		case !value.IsValid() || value.IsZero() && value.Kind() != reflect.Bool && value.Kind() != reflect.Struct:
		case isSection(value.Type()):
			lines = append(append(lines, path+":"), dump(value, path)...)
		case value.Kind() == reflect.String:
			lines = append(lines, fmt.Sprintf("%s = %q", path, filepath.ToSlash(value.String())))
		default:
			lines = append(lines, fmt.Sprintf("%s = %v", path, value))
		}
	}
	return lines
}

func outcomeOf(t testing.TB, dir, content string) string {
	path := filepath.Join(dir, "p.yaml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return outcome(t, Request{File: path, Needs: NeedAll})
}

func TestEverySettingIsDescribedAndItsExampleIsRead(t *testing.T) {
	t.Setenv("KAFKA_PASSWORD", "x")
	t.Setenv("KAFKA_CLIENT_SECRET", "x")
	for _, s := range Settings(Catalog{}) {
		if s.Doc == "" {
			t.Errorf("%s has no doc", s.Path)
		}
		if s.Example == "" || strings.Contains(s.Path, "[]") {
			continue
		}
		var found mistakes
		example := nest(parseYAML(s.Example, origin{}, &found), strings.Split(s.Path, ".")...)
		filler{found: &found, unused: func(string) bool { return true }}.section(reflect.ValueOf(&Pipeline{}).Elem(), example, origin{}, "")
		if err := found.err(); err != nil {
			t.Errorf("example of %s: %v", s.Path, err)
		}
	}
}
