package schema

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"landfall/internal/expr"
)

// typeNames holds the names of scalar types, and what SQL and Spark call them.
var typeNames = map[string]Kind{
	"string": String, "text": String, "varchar": String, "int": Int, "integer": Int, "long": Long, "bigint": Long,
	"short": Short, "smallint": Short, "byte": Byte, "tinyint": Byte, "float": Float, "double": Double,
	"bool": Bool, "boolean": Bool, "date": Date, "timestamp": Timestamp, "timestamp_ntz": TimestampNTZ,
	"binary": Binary, "json": JSON, "numeral": Numeral,
}

var (
	typeName    = regexp.MustCompile(`^\s*(\w*)\s*(?:\(\s*(\d{1,2})\s*(?:,\s*(\d{1,2})\s*)?\))?\s*`)
	textKeys    = regexp.MustCompile(`^(?i)\s*string\s*,`)
	structField = regexp.MustCompile("^\\s*((?:`[^`]*`)+|[^\\s:,<>`]+)\\s*:?")

	errUnknownType = errors.New("use string, int, long, float, double, decimal(p,s), bool, date, timestamp, timestamp_ntz, binary, json, array<T>, map<T> or struct<name:T,...>")
)

// UnmarshalText reads a type as columns names it, such as array<decimal(10,2)>.
func (t *Type) UnmarshalText(text []byte) error {
	parsed, rest, err := cutType(string(text), 0)
	if errors.Is(err, errUnknownType) || err == nil && rest != "" {
		return fmt.Errorf("unknown type %.200q: %w", text, errUnknownType)
	}
	*t = parsed
	return err
}

// cutType reads the type that text starts with, and the spaces after it.
func cutType(text string, depth int) (t Type, rest string, err error) {
	m := typeName.FindStringSubmatch(text)
	name, rest := strings.ToLower(m[1]), text[len(m[0]):]
	if m[2] != "" {
		t, err = decimalOf(name, m[2], m[3])
		return t, rest, err
	}
	if kind, ok := typeNames[name]; ok {
		return Type{Kind: kind}, rest, nil
	}
	rest, opened := strings.CutPrefix(rest, "<")
	switch {
	case !opened:
		err = errUnknownType
	case depth == MaxDepth:
		err = fmt.Errorf("a type nests at most %d deep", MaxDepth)
	case name == "array":
		t, rest, err = cutType(rest, depth+1)
		t = ListOf(t)
	case name == "map":
		t, rest, err = cutType(rest[len(textKeys.FindString(rest)):], depth+1)
		t = MapOf(Type{Kind: String}, t)
	case name == "struct":
		t, rest, err = cutFields(rest, depth+1)
	default:
		err = errUnknownType
	}
	rest, closed := strings.CutPrefix(rest, ">")
	if err == nil && !closed {
		err = errUnknownType
	}
	return t, strings.TrimSpace(rest), err
}

func decimalOf(name, digits, afterPoint string) (Type, error) {
	precision, _ := strconv.Atoi(digits)
	scale, _ := strconv.Atoi("0" + afterPoint)
	switch {
	case name != "decimal" && name != "numeric":
		return Type{}, errUnknownType
	case precision < 1 || precision > MaxPrecision || scale > precision:
		return Type{}, fmt.Errorf("decimal(%d,%d): a decimal has 1 to %d digits, and no more than that after the point", precision, scale, MaxPrecision)
	}
	return Type{Kind: Decimal, Precision: precision, Scale: scale}, nil
}

// cutFields reads a struct's fields. Their columns are named as those of inferred fields are.
func cutFields(text string, depth int) (t Type, rest string, err error) {
	t, taken, given := StructOf(), names{}, map[string]bool{}
	for more := true; more; text, more = strings.CutPrefix(text, ",") {
		m := structField.FindStringSubmatch(text)
		if m == nil {
			return t, "", errUnknownType
		}
		f := Field{Source: m[1]}
		if strings.HasPrefix(f.Source, "`") {
			f.Source, _, _ = expr.CutName(f.Source) // the pattern has seen its backticks closed
		}
		if given[f.Source] || len(given) == MaxColumns {
			return t, "", fmt.Errorf("a struct has up to %d fields, each named once: see %.60q", MaxColumns, f.Source)
		}
		if f.Type, text, err = cutType(text[len(m[0]):], depth); err != nil {
			return t, "", err
		}
		given[f.Source], f.Name = true, taken.claim(f.Source)
		t.Fields = append(t.Fields, f)
	}
	return t, text, nil
}

// Declaration returns t as columns would declare it: like String, but with the names
// that the fields of a struct have in the record.
func (t Type) Declaration() string { return t.bySource().String() }

func (t Type) bySource() Type {
	t.Fields = slices.Clone(t.Fields)
	for i, f := range t.Fields {
		t.Fields[i].Name, t.Fields[i].Type = f.Source, f.Type.bySource()
	}
	return t
}
