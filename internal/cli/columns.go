package cli

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"landfall/internal/config"
	"landfall/internal/decode"
	"landfall/internal/expr"
	"landfall/internal/schema"
)

type columnEntry struct {
	SourcePath string `json:"source_path"`
	Column     string `json:"column"`
	Type       string `json:"type"`
	Unit       string `json:"unit,omitempty"`
	Encoding   string `json:"encoding,omitempty"`
}

func (e columnEntry) String() string {
	text := "{source_path: " + asYAML(e.SourcePath) + ", column: " + asYAML(e.Column) + ", type: " + asYAML(e.Type)
	if e.Unit != "" {
		text += ", unit: " + e.Unit
	}
	if e.Encoding != "" {
		text += ", encoding: " + e.Encoding
	}
	return text + "}"
}

// printColumns prints the schema as the setting columns, which then makes the same table.
func (a *app) printColumns(o decode.Result, given decode.Options) {
	log, entries := a.logger(os.Stderr), []columnEntry{}
	for _, f := range o.Rows.Schema.Fields {
		if f.Own {
			continue
		}
		entry := columnEntry{SourcePath: expr.Quote(f.Source), Column: f.Name, Type: f.Type.Declaration()}
		if i := slices.IndexFunc(given.Columns, func(c decode.Column) bool { return strings.EqualFold(c.Name(), f.Name) }); i >= 0 {
			c := given.Columns[i]
			entry.SourcePath, entry.Unit, entry.Encoding = c.Source().String(), c.Unit, c.Encoding
		} else if (f.Key > 0 || f.Orders) && f.Source != f.Name {
			continue // primary_key or order_by makes it, from a nested field
		}
		if err := new(schema.Type).UnmarshalText([]byte(entry.Type)); err != nil || hasOtherKeys(f.Type) {
			log.Warn("columns cannot declare this type, so the field is left to other_columns: keep", "column", f.Name)
			continue
		}
		entries = append(entries, entry)
	}
	a.logLetters(o.Letters)
	for _, path := range slices.Sorted(maps.Keys(o.RescuedPaths)) {
		log.Warn("some values were rescued; a declared column converts them exactly, or makes a dead letter", "path", path)
	}
	switch {
	case a.json:
		a.printJSON(map[string]any{"columns": entries})
	case len(entries) == 0:
		a.say("columns: []")
	default:
		a.say("columns:")
		for _, e := range entries {
			a.say("  - %s", e)
		}
	}
}

// hasOtherKeys reports whether t holds a map whose keys are not text.
func hasOtherKeys(t schema.Type) bool {
	return t.Kind == schema.Map && t.Fields[0].Type.Kind != schema.String ||
		slices.ContainsFunc(t.Fields, func(f schema.Field) bool { return hasOtherKeys(f.Type) })
}

var plainWord = regexp.MustCompile(`^[A-Za-z_][\w.<>]*$`)

// asYAML returns the value that a pipeline file reads as text.
func asYAML(text string) string {
	if plainWord.MatchString(text) && !strings.EqualFold(text, "null") {
		return text
	}
	return strconv.Quote(config.Literal(text)) // YAML has all of Go's escapes
}
