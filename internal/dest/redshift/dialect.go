package redshift

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math"
	"strings"
	"unicode"

	"landfall/internal/dest/warehouse"
	"landfall/internal/dest/warehouse/holds"
	"landfall/internal/scalar"
	"landfall/internal/schema"
)

const (
	maxText = 65535
	// maxBinary was once the limit of VARBYTE and about that of SUPER. Tables with larger values
	// have lost features such as data sharing, and a row that COPY takes has only 4 MB.
	maxBinary = 1024000
	// longDigits is the precision of a decimal that holds only what 64 bits do.
	longDigits = 19
)

var traits = warehouse.Traits{
	Fold:             fold,
	MaxName:          127,
	Reserved:         []string{"oid", "tableoid", "xmin", "cmin", "xmax", "cmax", "ctid", "insertxid", "deletexid"},
	TransactionalDDL: true,
	MaxBinary:        maxBinary,
	MaxNested:        maxBinary,
	MaxBytes:         4_000_000,
}

// fold lowers ASCII letters alone, as Redshift does. Its names hold only what can be printed.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return '_'
		} else if r > unicode.MaxASCII {
			return r
		}
		return unicode.ToLower(r)
	}, name)
}

// detail is what a column that was described says beyond its type.
type detail struct {
	length int  // in bytes, of text or binary
	padded bool // a CHAR
	// sorts is the place in the sort key, or 0.
	sorts       int
	distributes bool
}

func (*database) Traits() warehouse.Traits { return traits }

// heldAs returns the type of the column that holds all values of t.
func heldAs(t schema.Type) schema.Type {
	if t.Scale > holds.MaxScale {
		return schema.Type{Kind: schema.String}
	} else if t.Precision == longDigits {
		t.Precision++
	}
	return t
}

func (*database) Type(f schema.Field) string {
	switch t := heldAs(f.Type); t.Kind {
	case schema.Bool:
		return "BOOLEAN"
	case schema.Byte, schema.Short:
		return "SMALLINT"
	case schema.Int:
		return "INTEGER"
	case schema.Long:
		return "BIGINT"
	case schema.Float:
		return "REAL"
	case schema.Double:
		return "DOUBLE PRECISION"
	case schema.Decimal:
		return fmt.Sprintf("NUMERIC(%d,%d)", t.Precision, t.Scale)
	case schema.Date:
		return "DATE"
	case schema.Timestamp:
		return "TIMESTAMPTZ"
	case schema.TimestampNTZ:
		return "TIMESTAMP"
	case schema.String, schema.Numeral:
		return fmt.Sprintf("VARCHAR(%d)", maxText)
	case schema.Binary:
		return fmt.Sprintf("VARBYTE(%d)", maxBinary)
	default:
		return "SUPER"
	}
}

func (*database) Rule(c warehouse.Column) schema.Rule {
	about, described := c.Detail.(detail)
	switch c.Type.Kind {
	case schema.String, schema.Numeral:
		if !described {
			about.length = maxText
		}
		rule := schema.Rule{Test: func(v schema.Value) string {
			if v.Kind == schema.Decimal { // one that is held as text
				return ""
			}
			return about.text(v.Bytes)
		}}
		if !about.padded {
			rule.Usual = about.length
		}
		return rule
	case schema.Binary:
		most := maxBinary
		if described {
			most = min(most, about.length)
		}
		return schema.Rule{Usual: most, Test: func(v schema.Value) string { return tooLong(v.Bytes, most) }}
	case schema.Decimal:
		if described && c.Type.Precision == longDigits {
			return schema.Rule{Test: fitsLong}
		}
	case schema.Date, schema.Timestamp, schema.TimestampNTZ:
		return holds.Times
	case schema.JSON, schema.Struct, schema.List, schema.Map:
		return schema.Rule{Test: inSuper, Usual: maxNestedBinary}
	}
	return schema.Rule{}
}

func tooLong(value []byte, most int) string {
	if len(value) > most {
		return fmt.Sprintf("has %d bytes, and Redshift holds %d there", len(value), most)
	}
	return ""
}

func (d detail) text(value []byte) string {
	switch {
	case bytes.IndexByte(value, 0) >= 0:
		return "holds NUL, which Redshift cannot"
	case d.padded && (bytes.HasSuffix(value, []byte{' '}) || bytes.ContainsFunc(value, func(r rune) bool { return r > unicode.MaxASCII })):
		return "ends in a space or is not ASCII, and so does not fit a CHAR column"
	}
	return tooLong(value, d.length)
}

func fitsLong(v schema.Value) string {
	if n, ok := scalar.Decimal(v.Bytes).Int(); !ok || n == math.MinInt64 {
		return "needs more than the 64 bits that Redshift gives a decimal of 19 digits"
	}
	return ""
}

const maxNestedBinary = maxText / 4 * 3 // as it lands in base64

func inSuper(v schema.Value) string {
	text := detail{length: maxText}.text
	switch v.Kind {
	case schema.String, schema.Numeral:
		return text(v.Bytes)
	case schema.Binary:
		return tooLong(v.Bytes, maxNestedBinary)
	case schema.JSON:
		if problem := tooLong(v.Bytes, maxBinary); problem != "" {
			return problem
		}
		return holds.JSON(v.Bytes, text)
	}
	return ""
}

// AsText leaves VARBYTE and SUPER as they are. They come as hexadecimal and JSON, and a
// function would have to fit that into a VARCHAR.
func (*database) AsText(expression string, c warehouse.Column) string {
	const clock = `'YYYY-MM-DD"T"HH24:MI:SS.US'`
	switch c.Type.Kind {
	case schema.Bool:
		return fmt.Sprintf("CASE WHEN %s THEN 'true' WHEN NOT %[1]s THEN 'false' END", expression)
	case schema.Float: // which is printed with 8 digits at most, and needs 9
		return "CAST(" + expression + " AS DOUBLE PRECISION)"
	case schema.Timestamp:
		return "TO_CHAR(" + expression + ", " + clock + ") || 'Z'"
	case schema.TimestampNTZ:
		return "TO_CHAR(" + expression + ", " + clock + ")"
	}
	if about, _ := c.Detail.(detail); about.padded {
		return "RTRIM(" + expression + ")"
	}
	return expression
}

// Same also compares the lengths of text, as Redshift takes no notice of spaces at its end.
func (*database) Same(a, b string, c warehouse.Column) string {
	if about, _ := c.Detail.(detail); c.Type.Kind.Text() && !about.padded {
		return fmt.Sprintf("%s = %s AND OCTET_LENGTH(%[1]s) = OCTET_LENGTH(%[2]s)", a, b)
	}
	return a + " = " + b
}

// lockOf names the empty table that writers lock. A lock shuts out readers too, so on the state
// itself, a frozen worker's would keep the others from even starting.
func lockOf(state warehouse.Name) warehouse.Name {
	sum := sha256.Sum256([]byte(state.Table))
	state.Table = fmt.Sprintf("_landfall_lock_%x", sum[:8])
	return state
}

func createLock(table string) string {
	return "CREATE TABLE IF NOT EXISTS " + table + " (unused BOOLEAN)"
}

// Begin locks before any query, since the first one fixes what the transaction sees.
// Redshift has no time-out for locks alone.
func (d *database) Begin(state *warehouse.Name) []string {
	if state == nil {
		return []string{"BEGIN"}
	}
	return []string{"BEGIN", fmt.Sprint("SET statement_timeout TO ", d.lockTimeout.Milliseconds()), lock + lockOf(*state).String(), "RESET statement_timeout"}
}

// CreateState makes the table and its row in one statement, which fails if the table is there.
func (*database) CreateState(def warehouse.Definition, values []string) []string {
	return []string{
		createLock(lockOf(def.Table).String()),
		fmt.Sprintf("CREATE TABLE %s AS SELECT %s", def.Table, def.Selection(values)),
	}
}

func (d *database) CreateTable(def warehouse.Definition) []string {
	if def.Role == warehouse.Temporary {
		return []string{"DROP TABLE IF EXISTS " + def.Table.String(), fmt.Sprintf("CREATE TEMPORARY TABLE %s (%s)", def.Table, def.Declarations())}
	}
	create := fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (%s)", def.Table, def.Declarations())
	if def.Role == warehouse.Data {
		create += d.keys.declare(def.Columns)
	}
	return []string{create}
}
