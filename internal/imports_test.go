package internal_test

import (
	"go/build"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// layers is the table in docs/internals.md. A package that is not named is in its parent's layer.
var layers = [][]string{
	{"cli", "console"},
	{"supervisor", "metrics"},
	{"ops", "audit", "demo", "sample"},
	{"config", "mappings"},
	{"engine"},
	destinations,
	{"dest/lake", "dest/warehouse", "dest/publish"},
	{"dest/parts", "dest/letters", "dest/stored", "dest/queue"},
	{"format", "decode"},
	{"kafka", "registry", "store", "parquet", "tlsconfig"},
	{"dest", "source"},
	{"keyed", "batch", "ledger", "schema", "expr", "scalar"},
	{"record", "fault", "option", "legible", "pieces", "scratch", "sleep", "ballast"},
}

var destinations = []string{"dest/delta", "dest/iceberg", "dest/files", "dest/databricks", "dest/postgres", "dest/snowflake", "dest/redshift"}

// layerOf returns -1 for a package that has none.
func layerOf(name string) int {
	i := slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, name) })
	if parent := path.Dir(name); i < 0 && parent != "." && parent != "dest" {
		return layerOf(parent)
	}
	return i
}

func servesTests(name string) bool { return strings.HasSuffix(name, "test") }

func TestImportsPointDown(t *testing.T) {
	destination := layerOf(destinations[0])
	for name, imports := range importsByPackage(t) {
		own := layerOf(name)
		if own < 0 {
			t.Errorf("%s is in no layer", name)
		}
		for _, other := range imports {
			switch theirs := layerOf(other); {
			case servesTests(other):
				t.Errorf("%s imports %s, which is for tests", name, other)
			case theirs < own:
				t.Errorf("%s imports %s, which is above it", name, other)
			case theirs == destination && own != destination:
				t.Errorf("%s imports %s, and only cmd/landfall lists the destinations", name, other)
			}
		}
	}
}

// importsByPackage returns what each package of the product imports of the others.
func importsByPackage(t *testing.T) map[string][]string {
	all := map[string][]string{}
	err := filepath.WalkDir(".", func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || servesTests(dir) {
			return err
		}
		p, err := build.ImportDir(dir, 0)
		if len(p.GoFiles) == 0 {
			return nil
		}
		var imports []string
		for _, imported := range p.Imports {
			if name, ours := strings.CutPrefix(imported, "landfall/internal/"); ours {
				imports = append(imports, name)
			}
		}
		all[filepath.ToSlash(dir)] = imports
		return err
	})
	if err != nil || len(all) == 0 {
		t.Fatalf("found %d packages: %v", len(all), err)
	}
	return all
}
