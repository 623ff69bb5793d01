//go:build integration

package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"landfall/integration/rig"
)

// withFormat returns the flags that give settings under format.
func withFormat(settings ...string) (flags []string) {
	for _, s := range settings {
		flags = append(flags, "--set", "format."+s)
	}
	return flags
}

func (p *pipeline) expectReasons(words ...string) {
	p.t.Helper()
	letters := rig.Succeed(p.t, "dead", "list", "--to", p.table, "--json")
	for _, word := range words {
		if !strings.Contains(letters, word) {
			p.t.Errorf("no dead letter says %q:\n%s", word, letters)
		}
	}
}

func TestCSVPipedFromExcelLands(t *testing.T) {
	p := newPipeline(t, 1)
	p.produce("id;zip;name\r", "1;007;\"Jos\xe9; \x80\"\r", "2;;\"\"\r\n3;10115;Bo\r\n", "4,1,Cy", "5;1;\x81")
	p.load(rig.Counts{Read: 5, Loaded: 2, Rows: 3, Filtered: 1, DeadLetters: 2},
		withFormat("value=csv", "charset=cp1252", "csv.columns=id,zip,name", "csv.delimiter=;")...)
	p.expect("select id, zip, name, _kafka_offset as o, _kafka_row as r from t order by id",
		`{"id":1,"zip":"007","name":"José; €","o":1,"r":0}`, `{"id":2,"zip":null,"name":"","o":2,"r":0}`, `{"id":3,"zip":"10115","name":"Bo","o":2,"r":1}`)
	p.expectReasons("format.csv.delimiter", "format.charset")
}

func TestFixedWidthLands(t *testing.T) {
	p := newPipeline(t, 1)
	p.produce("001José \n002     ")
	p.load(rig.Counts{Read: 1, Loaded: 1, Rows: 2}, withFormat("value=fixed", "fixed.fields=[{name: id, width: 3, pad: zeros}, {name: name, width: 5}]")...)
	p.expect("select id, name from t order by id", `{"id":1,"name":"José"}`, `{"id":2,"name":null}`)
}

func TestXMLValuesAndKeysLand(t *testing.T) {
	p := newPipeline(t, 1)
	p.send(rig.Batch{Records: []rig.Record{
		{Key: []byte("<k><id>1</id></k>"), Value: []byte(`<o id="1" xmlns:x="urn:x"><x:n>2</x:n><tag>a</tag><tag>b</tag><price cur="EUR">1.5</price></o>`)},
		{Value: []byte(`<o id="2"><tag>c</tag></o>`)},
	}})
	p.load(clean(2), withFormat("value=xml", "key=xml")...)
	p.expect(`select "@id" as id, "x:n" as n, tag, price, _kafka_key as k from t order by 1`,
		`{"id":1,"n":2,"tag":["a","b"],"price":{"@cur":"EUR","#text":1.5},"k":"{\"id\":\"1\"}"}`, `{"id":2,"n":null,"tag":["c"],"price":null,"k":null}`)
}

func TestTextLandsWhole(t *testing.T) {
	p := newPipeline(t, 1)
	p.produce("12", " a\r\nb")
	p.load(clean(2), withFormat("value=text")...)
	p.expect("select value from t order by _kafka_offset", `{"value":"12"}`, `{"value":" a\r\nb"}`)
}

func TestBinaryLandsWhole(t *testing.T) {
	p := newPipeline(t, 1)
	p.produce("\x00\xff\x80")
	p.load(clean(1), withFormat("value=binary")...)
	rig.DuckDB.Expect(t, p.table, "select hex(value) as v from t", `{"v":"00FF80"}`)
}

func TestConnectEnvelopesLandWithNoSetting(t *testing.T) {
	const head = `{"schema":{"type":"struct","optional":false,"fields":[` +
		`{"type":"bytes","optional":false,"name":"org.apache.kafka.connect.data.Decimal","version":1,"parameters":{"scale":"2"},"field":"price"},` +
		`{"type":"int32","optional":true,"name":"io.debezium.time.Date","version":1,"field":"due"},` +
		`{"type":"map","keys":{"type":"int32","optional":false},"values":{"type":"string","optional":true},"optional":true,"field":"notes"},` +
		`{"type":"string","optional":true,"default":"basic","field":"tier"}]},"payload":`
	p := newPipeline(t, 1)
	p.produce(head+`{"price":"BNI=","due":20122,"notes":[[7,"x"]],"tier":"gold"}}`, head+`{"price":"/2o=","due":null,"notes":null,"tier":null}}`)
	p.load(clean(2))
	p.expect("select cast(price as varchar) as price, cast(due as varchar) as due, notes[cast(7 as int)] as note, tier from t order by _kafka_offset",
		`{"price":"12.34","due":"2025-02-03","note":"x","tier":"gold"}`, `{"price":"-1.50","due":null,"note":null,"tier":null}`)
}

func TestJSONSchemaValidatesAndDeclares(t *testing.T) {
	p, file := newPipeline(t, 1), filepath.Join(t.TempDir(), "order.json")
	const schema = "\uFEFF" + `{"type":"object","required":["id"],"properties":{"id":{"type":"integer","minimum":1},"total":{"type":"number"},"code":{"type":["string","integer"]}}}`
	if err := os.WriteFile(file, []byte(schema), 0o600); err != nil {
		t.Fatal(err)
	}
	p.produce(`{"id":1,"total":2,"code":"7"}`, `{"id":0}`, `{"id":2,"code":7,"more":true}`)
	p.load(rig.Counts{Read: 3, Loaded: 2, Rows: 2, DeadLetters: 1}, withFormat("value=json_schema", "schema_file="+file)...)
	p.expect("select id, total / 4 as quarter, code, more from t order by id",
		`{"id":1,"quarter":0.5,"code":{"number":null,"string":"7"},"more":null}`, `{"id":2,"quarter":null,"code":{"number":7,"string":null},"more":true}`)
	p.expectReasons("id: minimum")
}
