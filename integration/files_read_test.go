//go:build integration

package integration

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"landfall/integration/rig"
)

var fileFormats = []string{"parquet", "jsonl", "csv"}

// filesAt returns p with its rows going to a new folder of plain files.
func (p pipeline) filesAt(format string, settings ...string) *pipeline {
	p.table, p.flags = filepath.Join(p.t.TempDir(), "out"), rig.Settings(append(settings, "type=files", "format="+format)...)
	return &p
}

// globbed is DuckDB's search for all files of a format, as the manual gives it.
func globbed(folder, format string) string {
	reader := map[string]string{"parquet": "read_parquet(%s", "jsonl": "read_json(%s", "csv": "read_csv(%s, allow_quoted_nulls = false"}[format]
	return fmt.Sprintf(reader, "'"+folder+"/**/*."+format+"*'") + ", union_by_name = true)"
}

// filesHold returns a check of what a reader found.
func filesHold(t *testing.T, what string, want ...string) func([]rig.Row, error) {
	return func(rows []rig.Row, err error) {
		t.Helper()
		var parsed []rig.Row
		decoder := json.NewDecoder(strings.NewReader("[" + strings.Join(want, ",") + "]"))
		decoder.UseNumber()
		if bad := decoder.Decode(&parsed); bad != nil || err != nil {
			t.Fatal(what, bad, err)
		}
		got, _ := json.Marshal(rows)
		if wanted, _ := json.Marshal(parsed); string(got) != string(wanted) {
			t.Errorf("%s:\n got %.2000s\nwant %.2000s", what, got, wanted)
		}
	}
}

func TestFilesReadBackUnchanged(t *testing.T) {
	p := newPipeline(t, 1)
	rows := []string{
		`{"n":9223372036854775807,"x":0.1,"b":true,"at":"2025-02-03T04:05:06.789012Z","s":"a,\"b\"\r\n\\ é😀\t","o":{"l":[1,null],"t":"\","}}`,
		`{"n":-9223372036854775808,"x":1.7976931348623157e+308,"b":false,"at":"1969-12-31T23:59:59.999999Z","s":"","o":{"l":[],"t":""}}`,
		`{"n":null,"x":null,"b":null,"at":null,"s":null,"o":null}`,
		`{"n":0,"x":5e-324,"b":null,"at":null,"s":" =1+1 ","o":{"l":null,"t":null}}`,
	}
	// Enough for several compressed blocks.
	for i := range 3000 {
		rows = append(rows, fmt.Sprintf(`{"n":%d,"x":1.5,"b":true,"at":null,"s":"%s","o":null}`, i, strings.Repeat("long", 50)))
	}
	p.produce(rows...)
	for _, format := range fileFormats {
		for _, compression := range []string{"none", "gzip", "zstd"} {
			p := p.filesAt(format, "compression="+compression)
			p.load(clean(len(rows)))
			nested := "o"
			if format == "csv" {
				nested = "o::json::struct(l bigint[], t text)"
			}
			sql := fmt.Sprintf(`select n, x, b, "at"::timestamptz as "at", s, %s as o from %s order by _kafka_offset`, nested, globbed(p.table, format))
			filesHold(t, format+" with "+compression, rows...)(rig.DuckDBFiles(sql))
		}
	}
}

// The folder also holds a ledger, a dead letter, and staging such as a crash leaves.
func TestFilesReadersSeeOnlyPublishedRows(t *testing.T) {
	p := newPipeline(t, 1)
	p.produce(`{"n":1,"c":"a:b"}`, `{"n":2,"c":"a%3Ab"}`, `{"n":3,"c":"null"}`, `{"n":4}`, `{"n":5,"c":""}`, `{"n":6,"c":"__HIVE_DEFAULT_PARTITION__"}`, `{`)
	const sql = "select cast(n as int) as n, c, _rescued as r from %s order by n"
	want := []string{`{"n":1,"c":"a:b","r":null}`, `{"n":2,"c":"a%3Ab","r":null}`, `{"n":3,"c":"null","r":null}`, `{"n":4,"c":null,"r":null}`,
		`{"n":5,"c":null,"r":"{\"c\":\"\"}"}`, `{"n":6,"c":"__HIVE_DEFAULT_PARTITION__","r":"{\"c\":\"__HIVE_DEFAULT_PARTITION__\"}"}`}
	for format, compression := range map[string]string{"parquet": "auto", "jsonl": "gzip", "csv": "none"} {
		p := p.filesAt(format, "prefix=x", "partition_by=[c]", "compression="+compression)
		p.load(rig.Counts{Read: 7, Loaded: 6, Rows: 6, DeadLetters: 1, Rescued: 2})
		if err := os.Link(p.files("c=*/*")[0], filepath.Join(p.table, "_landfall/x-files/staging/left.staged")); err != nil {
			t.Fatal(err)
		}
		kind := strings.TrimSuffix(format, "l")
		filesHold(t, "DuckDB, "+format, want...)(rig.DuckDBFiles(fmt.Sprintf(sql, globbed(p.table, format))))
		filesHold(t, "Spark, "+format, want...)(rig.SparkFiles(p.table, kind, fmt.Sprintf(sql, "t")))
		filesHold(t, "pyarrow, "+format, `{"n":6,"sum":21}`)(rig.PyArrowFiles(p.table, kind, "select count(*) as n, sum(n)::int as sum from t"))
		if format == "parquet" {
			filesHold(t, "pyarrow", append(want[:5:5], strings.Replace(want[5], `"__HIVE_DEFAULT_PARTITION__"`, "null", 1))...)(
				rig.PyArrowFiles(p.table, kind, fmt.Sprintf(sql, "t")))
		}
	}
}

// Readers guess a column's form from its first rows.
func TestFilesHaveTimesOfOneForm(t *testing.T) {
	p := newPipeline(t, 1)
	p.produce(`{"t":"2025-02-03T04:05:06Z","l":["2025-02-03T04:05:06Z"]}`, `{"t":"2025-02-03T04:05:06.12Z","l":["2025-02-03T04:05:06.12Z"]}`)
	p = p.filesAt("jsonl")
	p.load(clean(2))
	filesHold(t, "times", `{"t":6000000,"l":6000000}`, `{"t":6120000,"l":6120000}`)(
		rig.DuckDBFiles("select microsecond(t) as t, microsecond(l[1]) as l from " + globbed(p.table, "jsonl") + " order by 1"))
}

func TestFilesRawArchiveKeepsEveryByte(t *testing.T) {
	p := newPipeline(t, 1)
	noise := make([]byte, 1000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	var records []rig.Record
	var want []string
	for i, b := range [][]byte{nil, {}, noise, {0, 0, 0, 0, 7, 2}, []byte("\uFEFF{ \"a\": 1.0 }\r\n")} {
		records = append(records, rig.Record{Key: b, Value: b, Millis: 1700000000001 + int64(i), Headers: []rig.Header{{Key: "h", Value: b}, {Key: "h", Value: []byte("2")}}})
		text, _ := json.Marshal(b)
		want = append(want, fmt.Sprintf(`{"k":%s,"v":%[1]s,"h":[{"key":%q,"value":%[1]s},{"key":%[2]q,"value":"Mg=="}],"ms":%d}`,
			text, base64.StdEncoding.EncodeToString([]byte("h")), records[i].Millis))
	}
	p.send(rig.Batch{Records: records})
	for _, format := range fileFormats {
		p := p.filesAt(format)
		p.load(clean(len(records)), "--set", "format.value=raw")
		headers := "_kafka_headers"
		if format == "csv" {
			headers += "::json::struct(key text, value text)[]"
		}
		sql := fmt.Sprintf("select _kafka_key as k, value as v, %s as h, epoch_ms(_kafka_timestamp::timestamptz) as ms from %s order by _kafka_offset", headers, globbed(p.table, format))
		filesHold(t, format, want...)(rig.DuckDBFiles(sql))
	}
	p.load(clean(len(records)), "--set", "format.value=raw")
	p.load(clean(0), "--set", "format.value=raw")
	filesHold(t, "Delta", want...)(rig.DuckDB.Try(p.table, "select _kafka_key as k, value as v, _kafka_headers as h, epoch_ms(_kafka_timestamp) as ms from t order by _kafka_offset"))
}
