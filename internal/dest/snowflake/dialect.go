package snowflake

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"landfall/internal/dest/warehouse"
	"landfall/internal/dest/warehouse/holds"
	"landfall/internal/schema"
)

const (
	maxText   = 16 << 20
	maxBinary = 8 << 20
)

var traits = warehouse.Traits{
	Fold:      strings.ToUpper,
	MaxName:   255,
	Reserved:  []string{"constraint", "current_date", "current_time", "current_timestamp", "current_user", "localtime", "localtimestamp"},
	MaxBinary: maxBinary / 2,
	MaxNested: maxText - 1<<20,
	// COPY sees a whole row as one VARIANT. The margin is for the names of its fields.
	MaxBytes: maxText - 1<<20,
}

// detail is what a column that was described says beyond its type.
type detail struct {
	// length is the characters of text or the bytes of binary, and digits those of a second's fraction.
	length, digits int
	collated       bool
}

func (*database) Traits() warehouse.Traits { return traits }

// storedAs keeps as text the decimals that no NUMBER holds.
func storedAs(t schema.Type) schema.Type {
	if t.Scale > holds.MaxScale {
		return schema.Type{Kind: schema.String}
	}
	return t
}

func (*database) Type(f schema.Field) string {
	switch t := storedAs(f.Type); t.Kind {
	case schema.Bool:
		return "BOOLEAN"
	case schema.Byte, schema.Short, schema.Int, schema.Long:
		return "NUMBER(38,0)"
	case schema.Float, schema.Double:
		return "FLOAT"
	case schema.Decimal:
		return fmt.Sprintf("NUMBER(%d,%d)", t.Precision, t.Scale)
	case schema.Date:
		return "DATE"
	case schema.Timestamp:
		return "TIMESTAMP_LTZ(6)"
	case schema.TimestampNTZ:
		return "TIMESTAMP_NTZ(6)"
	case schema.String, schema.Numeral:
		return "VARCHAR"
	case schema.Binary:
		return "BINARY"
	default:
		return "VARIANT"
	}
}

func (*database) Rule(c warehouse.Column) schema.Rule {
	about, described := c.Detail.(detail)
	switch c.Type.Kind {
	case schema.String, schema.Numeral, schema.Binary:
		if c.Type.Kind != schema.Binary && (about.length == 0 || about.length >= traits.MaxBytes) {
			return schema.Rule{} // the limit on a row is lower
		}
		return lengthRule(c.Type.Kind, about.length)
	case schema.Date:
		return holds.Times
	case schema.Timestamp, schema.TimestampNTZ:
		if !described || about.digits >= 6 {
			return holds.Times
		}
		step := int64(math.Pow10(6 - about.digits))
		return schema.Rule{Test: func(v schema.Value) string {
			if v.Int%step != 0 {
				return "has more digits after the second than " + c.Native + " keeps"
			}
			return holds.Time(v)
		}}
	case schema.JSON, schema.Struct, schema.List, schema.Map:
		return variantRule(c.Native)
	}
	return schema.Rule{}
}

// brackets holds what the values of the narrower semi-structured types begin with.
var brackets = map[string]string{"OBJECT": "{", "ARRAY": "["}

func variantRule(native string) schema.Rule {
	bracket := []byte(brackets[native])
	rule := schema.Rule{Test: func(v schema.Value) string {
		switch {
		case v.Kind != schema.JSON:
			return ""
		case len(v.Bytes) > traits.MaxNested:
			return fmt.Sprintf("has %d bytes, and Snowflake holds %d", len(v.Bytes), traits.MaxNested)
		case !bytes.HasPrefix(bytes.TrimSpace(v.Bytes), bracket):
			return "is not an " + native
		}
		return holds.JSON(v.Bytes, nil)
	}}
	if len(bracket) == 0 {
		rule.Usual = traits.MaxNested
	}
	return rule
}

// lengthRule tests against Snowflake's limit in bytes and the column's own, if it has one.
func lengthRule(kind schema.Kind, length int) schema.Rule {
	most, count, unit := maxText, utf8.RuneCount, "characters"
	if kind == schema.Binary {
		most, count, unit = maxBinary, func(b []byte) int { return len(b) }, "bytes"
	}
	return schema.Rule{Usual: min(most, cmp.Or(length, most)), Test: func(v schema.Value) string {
		switch {
		case len(v.Bytes) > most:
			return fmt.Sprintf("has %d bytes, and Snowflake holds %d", len(v.Bytes), most)
		case length > 0 && len(v.Bytes) > length && count(v.Bytes) > length:
			return fmt.Sprintf("has %d %s, and its column holds %d", count(v.Bytes), unit, length)
		}
		return ""
	}}
}

// AsText gives times as numbers, which no session's format changes. The session prints floats and bytes.
func (*database) AsText(expression string, c warehouse.Column) string {
	switch c.Type.Kind {
	case schema.Bool, schema.Float, schema.Double, schema.Binary, schema.String, schema.Numeral:
		return expression
	case schema.Date:
		return "DATEDIFF(DAY, '1970-01-01'::DATE, " + expression + ")"
	case schema.Timestamp, schema.TimestampNTZ:
		return "DATE_PART(EPOCH_MICROSECOND, " + expression + ")"
	case schema.JSON, schema.Struct, schema.List, schema.Map:
		return "TO_JSON(" + expression + ")"
	default:
		return expression + "::VARCHAR"
	}
}

// Same passes over a collation, under which keys that differ in case or spaces may be equal.
func (*database) Same(a, b string, c warehouse.Column) string {
	if about, _ := c.Detail.(detail); about.collated {
		return fmt.Sprintf("COLLATE(%s, 'utf8') = COLLATE(%s, 'utf8')", a, b)
	}
	return a + " = " + b
}

// Begin needs no lock: the update of the state that follows it takes one.
func (d *database) Begin(state *warehouse.Name) []string {
	if state == nil {
		return []string{"BEGIN"}
	}
	return append(d.makeStage(), beginWriting)
}

// CreateState makes the table and its row in one statement, as no key would keep out a second row.
func (*database) CreateState(def warehouse.Definition, values []string) []string {
	return []string{fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s AS SELECT %s", def.Table, def.Selection(values))}
}

func (*database) CreateTable(def warehouse.Definition) []string {
	create := "CREATE TABLE IF NOT EXISTS"
	if def.Role == warehouse.Temporary {
		create = "CREATE OR REPLACE TEMPORARY TABLE"
	}
	return []string{fmt.Sprintf("%s %s (%s)", create, def.Table, def.Declarations())}
}

// Replace clones, which copies no data, is atomic and, unlike a swap, can be repeated.
func (*database) Replace(table, with warehouse.Name) []string {
	return []string{fmt.Sprintf("CREATE OR REPLACE TABLE %s CLONE %s", table, with), "DROP TABLE IF EXISTS " + with.String()}
}
