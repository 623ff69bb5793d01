//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"os"
	"strings"
	"testing"
	"time"

	"landfall/integration/rig"
	"landfall/internal/sample"
)

// A column of awkward values, as JSON. The first one decides its type.
type awkwardColumn struct {
	name, duckType string
	values         []string
}

var awkwardColumns = []awkwardColumn{
	{"whole", "BIGINT", []string{`0`, `-1`, `9223372036854775807`, `-9223372036854775808`, `9007199254740993`, `2147483648`, `null`}},
	{"huge", "DECIMAL(38,0)", []string{
		`99999999999999999999`, `18446744073709551615`, `-9223372036854775809`, `7`,
		strings.Repeat("9", 38), "-" + strings.Repeat("9", 38), `12345678901234567890123456789012345678`,
	}},
	{"fraction", "DOUBLE", []string{
		`0.1`, `-2.5e-7`, `1.7976931348623157e308`, `-1.7976931348623157e308`, `5e-324`,
		`0.30000000000000004`, `1E+22`, `3`, `123456.789`, `null`,
	}},
	{"exact", "DECIMAL", []string{`0.123456789012345678901`, `-0.000000000000000000001`, `12.5`, `0.999999999999999999999`}},
	{"flag", "BOOLEAN", []string{`true`, `false`, `null`}},
	{"words", "VARCHAR", []string{
		`"plain"`, `""`, `" spaced "`, `"\"\\\/\b\f\n\r\t'"`, `"a\u0000b"`, `"\u00e9 é e\u0301 \u2028"`, `"\ud83d\ude00 😀 日本語 עברית"`,
		`"null"`, `"007"`, `"` + strings.Repeat("z", 5000) + `"`, `"` + strings.Repeat("é", 100) + `"`, `"` + strings.Repeat(`\udbff\udfff`, 40) + `"`,
	}},
	{"moment", "TIMESTAMP WITH TIME ZONE", []string{
		`"2025-02-03T04:05:06.789012+05:30"`, `"2025-02-03T04:05:06Z"`, `"1969-12-31T23:59:59.999999Z"`,
		`"1970-01-01T00:00:00.000001Z"`, `"1900-01-01T00:00:00.0005-08:00"`, `"2262-01-01T00:00:00.999999Z"`, `null`,
	}},
	{"birthday", "DATE", []string{`"2024-02-29"`, `"1969-12-31"`, `"0001-01-01"`, `"9999-12-31"`, `"1582-10-10"`}},
	{"nested", "STRUCT", []string{
		`{"a":1,"b":{"c":"x","d":[1.5]}}`, `{"b":{"d":[],"c":""},"a":null}`, `{}`, `null`, `{"b":{}}`, `{"a":2,"late":true}`,
	}},
	{"list", "BIGINT[]", []string{`[1,2,3]`, `[]`, `[null]`, `null`, `[ -1 , null , 9223372036854775807 ]`}},
	{"matrix", "VARCHAR[][]", []string{`[["a"],["b","c"]]`, `[[],null,[null,""]]`, `[]`}},
	{"items", "STRUCT", []string{`[{"sku":"a","sizes":[1]},{"sku":"b"}]`, `[null,{},{"sizes":[]}]`, `[{"late":0.5}]`}},
}

func awkwardRecord(i int) string {
	var fields []string
	for _, c := range awkwardColumns {
		fields = append(fields, fmt.Sprintf("%q:%s", c.name, c.values[i%len(c.values)]))
	}
	return "{" + strings.Join(fields, ",") + "}"
}

// Each record gets a file of its own, so that a wrong bound in any file's statistics hides a row from a filter.
func TestAwkwardValuesComeBackUnchanged(t *testing.T) {
	p := newPipeline(t, 1)
	var sent []string
	loadUpTo := func(n int) {
		for len(sent) < n {
			sent = append(sent, awkwardRecord(len(sent)))
			p.produce(sent[len(sent)-1])
			p.load(clean(1))
		}
	}
	readBack := func() {
		for _, reader := range []rig.Reader{rig.DeltaRS, rig.DuckDB, rig.PyArrow} {
			p.expectRecords(reader, sent)
			p.expectFilters(reader, len(sent))
		}
	}

	loadUpTo(8)
	if found := p.files("_delta_log/*.checkpoint.parquet"); found != nil {
		t.Fatalf("a checkpoint came too early for this test: %s", found)
	}
	readBack()
	for _, c := range awkwardColumns {
		got := rig.DuckDB.Query(t, p.table, fmt.Sprintf("select typeof(%q) as type from t limit 1", c.name))[0]["type"]
		if !strings.HasPrefix(got.(string), c.duckType) {
			t.Errorf("column %s is %s, want %s", c.name, got, c.duckType)
		}
	}

	loadUpTo(21)
	p.expireLog()
	loadUpTo(22)
	readBack()
	p.expectRecords(rig.Spark, sent)
}

// expireLog removes the log entries before the last checkpoint, so that readers must use it.
func (p *pipeline) expireLog() {
	p.t.Helper()
	checkpoints := p.files("_delta_log/*.checkpoint.parquet")
	if checkpoints == nil {
		p.t.Fatal("the table has no checkpoint")
	}
	version := strings.TrimSuffix(checkpoints[len(checkpoints)-1], ".checkpoint.parquet")
	for _, entry := range p.files("_delta_log/0*") {
		if entry < version {
			if err := os.Remove(entry); err != nil {
				p.t.Fatal(err)
			}
		}
	}
}

// expectRecords checks that the rows hold the values of these JSON objects, and no others.
func (p *pipeline) expectRecords(reader rig.Reader, records []string) {
	p.t.Helper()
	rows := reader.Query(p.t, p.table, "select * from t order by _kafka_offset")
	if len(rows) != len(records) {
		p.t.Fatalf("%s: %d rows, want %d", reader.Name, len(rows), len(records))
	}
	for i, row := range rows {
		maps.DeleteFunc(row, func(name string, _ any) bool { return strings.HasPrefix(name, "_kafka_") })
		got, _ := json.Marshal(canonical(row))
		want, _ := json.Marshal(canonical(parseJSON(p.t, records[i])))
		if string(got) != string(want) {
			p.t.Fatalf("%s: row %d differs\n got %s\nwant %s", reader.Name, i, got, want)
		}
	}
}

func parseJSON(t *testing.T, text string) (value any) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		t.Fatal(err)
	}
	return value
}

// canonical removes what a table cannot keep, and nothing else: the spelling
// of numbers, a time's zone, and whether a field was null or absent.
func canonical(value any) any {
	switch v := value.(type) {
	case json.Number:
		exact, _ := new(big.Rat).SetString(v.String())
		digits, _ := exact.FloatPrec()
		return json.Number(exact.FloatString(digits))
	case string:
		if moment, err := time.Parse(time.RFC3339, v); err == nil {
			return moment.UTC()
		}
	case []any:
		for i := range v {
			v[i] = canonical(v[i])
		}
	case map[string]any:
		for name := range v {
			if v[name] = canonical(v[name]); v[name] == nil {
				delete(v, name)
			}
		}
	}
	return value
}

// expectFilters looks up each value of each flat column among the first n awkward records.
func (p *pipeline) expectFilters(reader rig.Reader, n int) {
	p.t.Helper()
	for _, c := range awkwardColumns {
		if strings.ContainsAny(c.values[0], "[{") {
			continue
		}
		var lookups, want []string
		for i := range n {
			v := i % len(c.values)
			want = append(want, fmt.Sprintf(`{"o":%d,"v":%d}`, i, v))
			if i == v {
				lookups = append(lookups, fmt.Sprintf("select _kafka_offset as o, %d as v from t where %q %s", v, c.name, c.matches(p.t, v)))
			}
		}
		reader.Expect(p.t, p.table, strings.Join(lookups, " union all ")+" order by o", want...)
	}
}

// matches returns the SQL test for the column's i-th value.
func (c awkwardColumn) matches(t *testing.T, i int) string {
	switch v := parseJSON(t, c.values[i]).(type) {
	case nil:
		return "is null"
	case string:
		return "= '" + strings.NewReplacer("'", "''", "\x00", "' || chr(0) || '").Replace(v) + "'"
	default:
		if c.duckType == "DECIMAL" {
			return fmt.Sprintf("= cast('%v' as decimal(38,21))", v)
		}
		return fmt.Sprintf("= cast('%v' as %s)", v, c.duckType)
	}
}

func TestNumbersTooLongForAnyTypeLandAsText(t *testing.T) {
	p := newPipeline(t, 1)
	nines, ones := strings.Repeat("9", 40), "0."+strings.Repeat("1", 40)
	p.produce(fmt.Sprintf(`{"b":%s,"c":%s}`, nines, ones))
	p.load(clean(1))
	p.expect("select b, c, _rescued from t", fmt.Sprintf(`{"b":%q,"c":%q,"_rescued":null}`, nines, ones))
}

func TestWideningAndRescueKeepEveryValue(t *testing.T) {
	p := newPipeline(t, 1)
	p.produce(`{"v":8}`, `{"v":9007199254740993}`)
	p.load(clean(2))
	p.produce(`{"v":0.5}`)
	rig.Load(t, p.args()...)
	p.produce(`{"v":"eight"}`)
	p.load(rig.Counts{Read: 1, Loaded: 1, Rows: 1, Rescued: 1})
	p.expect("select v, _rescued as r from t order by _kafka_offset",
		`{"v":8.0,"r":null}`, `{"v":9007199254740992.0,"r":"{\"v\":9007199254740993}"}`,
		`{"v":0.5,"r":null}`, `{"v":null,"r":"{\"v\":\"eight\"}"}`)
}

func TestEveryCompressionLoads(t *testing.T) {
	p := newPipeline(t, 1)
	codecs := []string{"none", "gzip", "snappy", "lz4", "zstd"} // in the protocol's order
	const each = 400
	orders := sample.Orders(1, sample.Irregular)
	var values, kafkaColumns []string
	for _, codec := range codecs {
		batch := rig.Batch{Compression: codec}
		for range each {
			key, value := orders.Next()
			at := time.UnixMilli(1_700_000_000_001 + int64(len(values))).UTC()
			batch.Records = append(batch.Records, rig.Record{Key: key, Value: value, Millis: at.UnixMilli()})
			kafkaColumns = append(kafkaColumns, fmt.Sprintf(`{"t":%q,"p":0,"o":%d,"k":%q,"ts":%q}`,
				p.topic, len(values), key, at.Format("2006-01-02T15:04:05.000000Z")))
			values = append(values, string(value))
		}
		p.send(batch)
	}
	stored := p.fetch(int64(len(values) - 1))
	for i, codec := range codecs {
		if got := codecs[stored[i*each].Attrs.CompressionType()]; got != codec {
			t.Fatalf("the producer used %s for %s", got, codec)
		}
	}

	p.load(clean(len(values)))
	for _, reader := range []rig.Reader{rig.DeltaRS, rig.DuckDB, rig.PyArrow} {
		p.expectRecords(reader, values)
	}
	p.expect(`select _kafka_topic as t, _kafka_partition as p, _kafka_offset as o, _kafka_key as k, _kafka_timestamp as ts
		from t order by o`, kafkaColumns...)
}
