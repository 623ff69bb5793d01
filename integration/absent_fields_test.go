//go:build integration

package integration

import (
	"testing"

	"landfall/integration/rig"
)

func TestPostgresPartialUpdateCannotEmptyANotNullColumn(t *testing.T) {
	p := newPGPipeline(t, 1, "cdc=mongodb")
	p.sql("CREATE TABLE t (_id bigint, name text NOT NULL, n int)")
	p.produce(mongoInsert(1, `"name":"a"`), mongoInsert(2, `"name":"b"`))
	p.load(clean(2))
	p.produce(mongoUpdate(1, `"removedFields":["name"]`), mongoUpdate(2, `"updatedFields":{"n":1}`))
	p.load(rig.Counts{Read: 2, Loaded: 1, Rows: 1, DeadLetters: 1})
	p.sql("SELECT _id, name, n FROM t ORDER BY _id", "1|a|", "2|b|1")
	p.says("dead list", "NOT NULL")
}

func TestPostgresPlaceholderExcusesOnlyItsOwnNotNullColumn(t *testing.T) {
	const kept = `"bio":"__debezium_unavailable_value"`
	p := newPGPipeline(t, 1, "cdc=debezium")
	p.sql("CREATE TABLE t (id int, bio text NOT NULL, n int NOT NULL)")
	p.produceKeyed(`{"id":1}`, changeOf("c", 1, `{"id":1,"bio":"long","n":1}`),
		`{"id":1}`, changeOf("u", 2, `{"id":1,`+kept+`,"n":2}`), `{"id":1}`, changeOf("u", 3, `{"id":1,`+kept+`}`))
	p.load(rig.Counts{Read: 3, Loaded: 2, Rows: 2, DeadLetters: 1})
	p.sql("SELECT bio, n FROM t", "long|2")
}

func TestPostgresGivesNoDefaultToEmptyText(t *testing.T) {
	for format, value := range map[string]string{"csv": "id,n\n\"1\",\"\"\n", "xml": "<r><id>1</id><n/></r>"} {
		t.Run(format, func(t *testing.T) {
			p := newPGPipeline(t, 1, "format.value="+format)
			p.sql("CREATE TABLE t (id int, n int DEFAULT 7)")
			p.produce(value)
			p.load(clean(1))
			p.sql("SELECT id, n FROM t", "1|")
		})
	}
}

func TestPostgresBlankNullsLeaveDefaultsToAbsentFields(t *testing.T) {
	p := newPGPipeline(t, 1, "blank_nulls=true")
	p.sql("CREATE TABLE t (id int, a text, b text DEFAULT 'b', c text NOT NULL DEFAULT 'c')")
	p.produce(`{"id":1}`, `{"id":2,"a":null,"b":null,"c":null}`, `{"id":3,"b":"x"}`)
	p.load(clean(3))
	p.sql("SELECT quote_nullable(a), quote_nullable(b), c FROM t ORDER BY id", "''|'b'|c", "''|''|", "''|'x'|c")
	p.says("audit --deep")
}

func TestPostgresBlankNullsNameNoColumn(t *testing.T) {
	p := newPGPipeline(t, 1, "primary_key=id", "blank_nulls=true")
	p.sql("CREATE TABLE t (id int PRIMARY KEY, a text, b text, note text NOT NULL, source text DEFAULT 'kafka')")
	p.produce(`{"id":1}`)
	p.load(clean(1))
	p.sql("UPDATE t SET a = 'mine', b = 'mine', note = 'mine'")
	p.produce(`{"id":1,"a":null,"b":""}`, `{"id":2}`)
	p.load(clean(2))
	p.sql("SELECT a || b, note, source FROM t ORDER BY id", "|mine|kafka", "||kafka")
}
