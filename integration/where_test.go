//go:build integration

package integration

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"landfall/integration/rig"
	"landfall/internal/decode"
	decodejson "landfall/internal/decode/json"
	"landfall/internal/expr"
	"landfall/internal/record"
)

var whereSeed = flag.Uint64("where.seed", 1, "the seed of the records and conditions that are checked against DuckDB")

// sqlPair is a piece of a condition, as Landfall and as DuckDB write it.
type sqlPair struct{ ours, theirs string }

func sqlOf(format string, parts ...sqlPair) sqlPair {
	var ours, theirs []any
	for _, p := range parts {
		ours, theirs = append(ours, p.ours), append(theirs, p.theirs)
	}
	return sqlPair{fmt.Sprintf(format, ours...), fmt.Sprintf(format, theirs...)}
}

// whereKind is values that can be compared: fields, what they hold in JSON, and literals.
type whereKind struct {
	fields           []sqlPair
	values, literals []string
}

var (
	whereNumbers = whereKind{
		[]sqlPair{{"n", "n"}, {"o.n", "o.n"}, {"list[0]", "list[1]"}, {"list[1]", "list[2]"}},
		strings.Fields(`0 -0.0 1 1.0 -1 2 10 1e1 0.1 0.10001 -2.5 25E-1 9007199254740992 9007199254740993 -99999999999999999999`),
		strings.Fields(`0 1 +1 -1 01.00 2. .1 2.5 -2.5 10 9007199254740992 9007199254740993 -99999999999999999998`),
	}
	whereTexts = whereKind{
		[]sqlPair{{"s", "s"}, {"o.s", "o.s"}, {"`odd.name`", `"odd.name"`}},
		[]string{`""`, `"a"`, `"A"`, `"a "`, `"ab"`, `"abab"`, `"a%"`, `"a_b"`, `"a.b"`, `"a\\b"`, `"a\nb"`, `"it's"`, `"é"`, `"\u00c9"`, `"😀"`, `"\uffff"`, `"10"`, `"9"`, `"true"`},
		[]string{`''`, `'a'`, `'A'`, `'ab'`, `'a\b'`, `'it''s'`, `'é'`, `'😀'`, `'10'`, `'9'`, `'010'`, `'TRUE'`},
	}
	whereBools = whereKind{[]sqlPair{{"b", "b"}, {"o.b", "o.b"}}, []string{"true", "false"}, []string{"TRUE", "false", "'true'"}}
	whereTimes = whereKind{
		[]sqlPair{{"t", "t"}, {"o.t", "o.t"}},
		[]string{`"2025-02-03T00:00:00Z"`, `"2025-02-03T05:30:00+05:30"`, `"2025-02-02T23:59:59.999999Z"`, `"2025-02-03 04:05:06"`, `"2025-02-03"`, `"1969-12-31T23:00:00-02:00"`},
		[]string{`DATE '2025-02-03'`, `date '1970-01-01'`, `TIMESTAMP '2025-02-03 04:05:06'`, `TIMESTAMP '2025-02-02 23:59:59.999999'`},
	}
	// Text that meets a number is read as one.
	whereNumerals = whereKind{[]sqlPair{{"q", "TRY_CAST(q AS DECIMAL(38,6))"}}, []string{`"1"`, `"2.50"`, `"-1"`, `"many"`, `""`}, whereNumbers.literals}
)

// DuckDB reads the records' JSON itself, into these types.
const whereTable = `SELECT *, json_exists(j, '$.n') AS has_n, json_exists(j, '$.o.s') AS has_o_s FROM (
	SELECT json::VARCHAR AS j, unnest(json_transform_strict(json, '{"id":"INT"}')), unnest(json_transform(json, '{
		"n":"VARCHAR", "list":["VARCHAR"], "s":"VARCHAR", "odd.name":"VARCHAR", "b":"BOOLEAN", "t":"TIMESTAMPTZ", "q":"VARCHAR",
		"o":{"n":"VARCHAR", "s":"VARCHAR", "b":"BOOLEAN", "t":"TIMESTAMPTZ"}}')) FROM read_ndjson_objects('%s'))`

// Numbers come through text, as DuckDB's JSON would round them to doubles.
const whereTyped = `(SELECT * REPLACE (n::DECIMAL(38,6) AS n, list::DECIMAL(38,6)[] AS list,
	{'n': o.n::DECIMAL(38,6), 's': o.s, 'b': o.b, 't': o.t} AS o) FROM t)`

type whereMaker struct{ *rand.Rand }

func (m whereMaker) oneOf(texts ...string) string { return texts[m.IntN(len(texts))] }

// object joins fields, each of which may also be null or missing.
func (m whereMaker) object(fields ...string) string {
	var members []string
	for pair := range slices.Chunk(fields, 2) {
		if n := m.IntN(8); n > 0 {
			members = append(members, fmt.Sprintf("%q:%s", pair[0], []string{"null", pair[1]}[min(n-1, 1)]))
		}
	}
	m.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	return "{" + strings.Join(members, ",") + "}"
}

func (m whereMaker) record(id int) string {
	of := func(k whereKind) string { return m.oneOf(k.values...) }
	plain := func() []string {
		return []string{"n", of(whereNumbers), "s", of(whereTexts), "b", of(whereBools), "t", of(whereTimes)}
	}
	list := "[" + strings.Join([]string{of(whereNumbers), m.oneOf("null", of(whereNumbers))}[:m.IntN(3)], ",") + "]"
	fields := m.object(append(plain(), "o", m.object(plain()...), "list", list, "odd.name", of(whereTexts), "q", of(whereNumerals))...)
	return strings.Replace(fmt.Sprintf(`{"id":%d,%s`, id, fields[1:]), ",}", "}", 1)
}

func (m whereMaker) field(k whereKind) sqlPair { return k.fields[m.IntN(len(k.fields))] }

func (m whereMaker) literal(k whereKind) sqlPair {
	text := m.oneOf(k.literals...)
	return sqlPair{text, text}
}

// operand is mostly a literal, and otherwise a field or, if it may be, NULL.
func (m whereMaker) operand(k whereKind, mayBeNull bool) sqlPair {
	switch n := m.IntN(10); {
	case n == 0 && mayBeNull:
		return sqlPair{"NULL", "NULL"}
	case n < 3 && len(k.fields) > 1:
		return m.field(k)
	}
	return m.literal(k)
}

func (m whereMaker) predicate() sqlPair {
	k := []whereKind{whereNumbers, whereNumbers, whereTexts, whereTexts, whereBools, whereTimes, whereNumerals}[m.IntN(7)]
	not, sign := m.oneOf("", " NOT"), m.oneOf("=", "==", "<>", "!=", "<", "<=", ">", ">=")
	switch m.IntN(10) {
	case 0:
		return sqlOf("%s"+not+" IN (%s, %s,%s)", m.field(k), m.operand(k, true), m.operand(k, true), m.operand(k, true))
	case 1:
		return sqlOf("%s"+not+" BETWEEN %s and %s", m.field(k), m.operand(k, true), m.operand(k, true))
	case 2, 3:
		pattern, escape := "", m.oneOf("", "", " ESCAPE '!'")
		for range m.IntN(4) {
			pattern += m.oneOf("%", "%", "_", "_", "a", "A", "b", ".", `\`, "É", "''", "!%", "!_", "!!")
		}
		like := not + m.oneOf(" LIKE '", " ilike '") + pattern + "'" + escape
		return sqlOf("%s%s", m.field(whereTexts), sqlPair{like, like})
	case 4:
		missing := []sqlPair{{"n IS MISSING", "NOT has_n"}, {"o.s IS NOT MISSING", "has_o_s"}}[m.IntN(2)]
		return []sqlPair{missing, sqlOf("%s IS"+not+" NULL", m.field(whereNumbers)), sqlOf("%s is"+not+" null", m.field(whereTexts))}[m.IntN(3)]
	case 5:
		return sqlOf("%s"+m.oneOf("", " IS"+not+" TRUE", " IS"+not+" FALSE"), m.field(whereBools))
	case 6:
		return sqlOf("%s "+sign+" %s", m.operand(k, false), m.field(k))
	default:
		return sqlOf("%s "+sign+" %s", m.field(k), m.operand(k, false))
	}
}

// condition adds parentheses only at random, so that precedence is checked too.
func (m whereMaker) condition(depth int) sqlPair {
	switch n := m.IntN(8); {
	case depth == 0 || n < 2:
		return m.predicate()
	case n < 4:
		return sqlOf(m.oneOf("NOT %s", "not (%s)", "(%s)"), m.condition(depth-1))
	default:
		return sqlOf(m.oneOf("%s AND %s", "%s OR %s", "(%s or %s)"), m.condition(depth-1), m.condition(depth-1))
	}
}

// passing returns the ids of the records that a decoder loads under a condition.
func passing(t *testing.T, condition string, run record.Run) string {
	config := decode.Config{Formats: decode.Formats{Value: decodejson.Format{}}}
	config.Where, config.OtherColumns, config.Columns = new(expr.Where), "drop", []decode.Column{{Column: "id"}}
	mustPass(t, config.Columns[0].Type.UnmarshalText([]byte("int")))
	if err := config.Where.UnmarshalText([]byte(condition)); err != nil {
		t.Fatalf("%s: %v", condition, err)
	}
	d, err := decode.New(config, nil, 0)
	mustPass(t, err)
	result, err := d.NewWorker().Decode(t.Context(), []record.Run{run})
	if mustPass(t, err); len(result.Letters) > 0 {
		t.Fatalf("%s: %s", condition, result.Letters[0].Reason)
	}
	ids := make([]string, result.Rows.Rows())
	for i := range ids {
		ids[i] = string(result.Rows.Child("id").AppendText(nil, i))
	}
	return strings.Join(ids, " ")
}

func TestWhereAgreesWithDuckDB(t *testing.T) {
	t.Parallel()
	const records, queries, perQuery = 120, 12, 250
	m, dir := whereMaker{rand.New(rand.NewPCG(*whereSeed, 0))}, t.TempDir()
	var run record.Run
	var lines []string
	for id := range records {
		lines = append(lines, m.record(id))
		run.Records = append(run.Records, record.Record{Offset: int64(id), Value: []byte(lines[id])})
	}
	file, table := filepath.Join(dir, "records.jsonl"), filepath.Join(dir, "table")
	mustPass(t, os.WriteFile(file, []byte(strings.Join(lines, "\n")), 0o600))
	rig.DeltaWrite(t, table, fmt.Sprintf(whereTable, file), nil)

	telling := 0
	for range queries {
		conditions, columns := make([]sqlPair, perQuery), make([]string, perQuery)
		for i := range conditions {
			conditions[i] = m.condition(m.IntN(4))
			columns[i] = fmt.Sprintf("list(CASE WHEN %s THEN id END) AS c%d", conditions[i].theirs, i)
		}
		answers := rig.DuckDB.Query(t, table, "SELECT "+strings.Join(columns, ", ")+" FROM "+whereTyped)[0]
		for i, condition := range conditions {
			var ids []int
			for _, id := range answers[fmt.Sprint("c", i)].([]any) {
				if id, passed := id.(json.Number); passed {
					n, _ := id.Int64()
					ids = append(ids, int(n))
				}
			}
			slices.Sort(ids)
			if got, want := passing(t, condition.ours, run), strings.Trim(fmt.Sprint(ids), "[]"); got != want {
				t.Errorf("seed %d: %s\n   got %s\nDuckDB %s", *whereSeed, condition.ours, got, want)
			}
			if len(ids) > 0 && len(ids) < records {
				telling++
			}
		}
	}
	if telling < queries*perQuery*3/4 {
		t.Errorf("only %d conditions told any records apart", telling)
	}
}

func mustPass(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
