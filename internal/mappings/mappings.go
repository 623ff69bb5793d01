// Package mappings reads a mappings_file: JSON that maps a record's fields to the columns
// of a Databricks table. Its types have their own meanings, and become those of columns.
package mappings

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"

	"landfall/internal/decode"
	"landfall/internal/option"
	"landfall/internal/schema"
)

// Mappings is what a file says.
type Mappings struct {
	Columns []decode.Column
	// Key is the first column with is_pk, or "".
	Key string
}

// Mistake is what is wrong at a line of the file.
type Mistake struct {
	Line int
	Err  error
}

// maxBrackets keeps the library, which recurses, from nesting without end.
const maxBrackets = 4 * schema.MaxColumns

var (
	keys  = []string{"source_path", "column", "type", "native_type", "is_pk"}
	types = map[string]schema.Kind{
		"string": schema.String, "int": schema.Int, "float": schema.Double, "bool": schema.Bool, "date": schema.TimestampNTZ,
		"array": schema.JSON, // no type is given for its elements, and JSON text holds any
	}
	syntaxError = regexp.MustCompile(`^hujson: line (\d+), column \d+: (.*)`)
)

type parser struct {
	text     string
	mistakes []Mistake
	Mappings
}

// Parse reads a file's text, which may have trailing commas and comments.
func Parse(text string) (Mappings, []Mistake) {
	if !strings.Contains(text, "\n") {
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	p := &parser{text: text + "\n"} // the library wants a last comment to end its line
	if strings.Count(text, "[")+strings.Count(text, "{") > maxBrackets {
		return Mappings{}, []Mistake{{1, fmt.Errorf("there are too many mappings: a table has at most %d columns", schema.MaxColumns)}}
	}
	root, err := hujson.Parse([]byte(p.text))
	if err != nil {
		return Mappings{}, []Mistake{notJSON(text, err)}
	}
	for _, entry := range p.list(root) {
		p.mapping(entry)
	}
	return p.Mappings, p.mistakes
}

func notJSON(text string, err error) Mistake {
	line, cause := 1, err.Error()
	if m := syntaxError.FindStringSubmatch(cause); m != nil {
		line, _ = strconv.Atoi(m[1])
		cause = m[2]
	}
	if strings.ContainsAny(text, "“”\u00a0") {
		cause += "; the file has curly quotes or no-break spaces, as text from a web page may"
	}
	return Mistake{line, fmt.Errorf("not JSON: %.200s", cause)}
}

func (p *parser) refuse(at hujson.Value, format string, args ...any) {
	p.mistakes = append(p.mistakes, Mistake{1 + strings.Count(p.text[:at.StartOffset], "\n"), fmt.Errorf(format, args...)})
}

// list returns the entries of {"mappings": [...]}, or of that list alone.
func (p *parser) list(root hujson.Value) []hujson.Value {
	if _, isObject := root.Value.(*hujson.Object); isObject {
		if inner, ok := p.members(root, "mappings")["mappings"]; ok {
			root = inner
		}
	}
	if list, ok := root.Value.(*hujson.Array); ok && len(list.Elements) > 0 {
		return list.Elements
	}
	if p.mistakes == nil {
		p.refuse(root, `expected {"mappings": [...]}, with one mapping at least`)
	}
	return nil
}

// members returns an object's values by key, in any case, without those that are null or "".
func (p *parser) members(object hujson.Value, known ...string) map[string]hujson.Value {
	values, seen := map[string]hujson.Value{}, map[string]bool{}
	for _, m := range object.Value.(*hujson.Object).Members {
		key := strings.ToLower(strings.TrimSpace(m.Name.Value.(hujson.Literal).String()))
		literal, _ := m.Value.Value.(hujson.Literal)
		switch {
		case !slices.Contains(known, key):
			p.refuse(m.Name, "unknown key %.60q%s", key, option.Suggest(key, known))
		case seen[key]:
			p.refuse(m.Name, "key %q is given twice", key)
		case string(literal) != "null" && string(literal) != `""`:
			values[key] = m.Value
		}
		seen[key] = true
	}
	return values
}

func (p *parser) mapping(entry hujson.Value) {
	if _, isObject := entry.Value.(*hujson.Object); !isObject {
		p.refuse(entry, `a mapping is an object, such as {"source_path": "id", "column": "id", "type": "string"}`)
		return
	}
	var c decode.Column
	var isKey bool
	before, values := len(p.mistakes), p.members(entry, keys...)
	for _, key := range keys { // in order, so that native_type wins
		value, given := values[key]
		if literal, plain := value.Value.(hujson.Literal); given && !plain {
			p.refuse(value, "%s takes a single value", key)
		} else if given {
			if err := set(&c, &isKey, key, literal.String()); err != nil {
				p.refuse(value, "%s: %w", key, err)
			}
		}
	}
	switch err := c.Validate(); {
	case len(p.mistakes) > before:
	case c.Type.Kind == 0:
		p.refuse(entry, "this mapping has no type")
	case err != nil:
		p.refuse(entry, "%w", err)
	case slices.ContainsFunc(p.Columns, func(d decode.Column) bool { return strings.EqualFold(d.Name(), c.Name()) }):
		p.refuse(entry, "two columns are named %q", c.Name())
	default:
		if p.Columns = append(p.Columns, c); isKey && p.Key == "" {
			p.Key = c.Name()
		}
	}
}

func set(c *decode.Column, isKey *bool, key, text string) (err error) {
	word := strings.ToLower(strings.TrimSpace(text))
	switch key {
	case "source_path":
		return c.SourcePath.UnmarshalText([]byte(text))
	case "column":
		c.Column = strings.TrimSpace(text)
	case "type":
		if c.Type.Kind, c.AnyList = types[word], word == "array"; c.Type.Kind == 0 {
			return fmt.Errorf("%.60q is not string, int, float, bool, array or date; a Databricks type goes in native_type", text)
		}
	case "native_type":
		if word != "array" {
			c.AnyList = false
			return c.Type.UnmarshalText([]byte(nativeType(text)))
		}
		c.Type, c.AnyList = schema.Type{Kind: schema.JSON}, true
	case "is_pk":
		if *isKey, err = strconv.ParseBool(word); err != nil {
			return errors.New("it is neither true nor false")
		}
	}
	return nil
}

// spellings turns the names that only Databricks has into those of columns. A word that a
// colon follows is the name of a struct's field.
var spellings = []struct {
	native *regexp.Regexp
	ours   string
}{
	{regexp.MustCompile(`(?i)\b(?:var)?char\s*\(\s*\d+\s*\)`), "string"},
	{regexp.MustCompile(`(?i)\btimestamp_ltz\s*($|[>,])`), "timestamp$1"},
	{regexp.MustCompile(`(?i)\breal\s*($|[>,])`), "float$1"},
	{regexp.MustCompile(`(?i)\bvariant\s*($|[>,])`), "json$1"},
	{regexp.MustCompile(`(?i)\bdec\s*\(`), "decimal("},
	{regexp.MustCompile(`(?i)\b(?:dec|decimal|numeric)\s*($|[>,])`), "decimal(10,0)$1"},
}

func nativeType(name string) string {
	for _, s := range spellings {
		name = s.native.ReplaceAllString(name, s.ours)
	}
	return name
}
