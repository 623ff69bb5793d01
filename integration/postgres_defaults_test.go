//go:build integration

package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"landfall/integration/rig"
)

func TestPostgresGivesDefaultsOnlyToAbsentFields(t *testing.T) {
	p := newPGPipeline(t, 1)
	p.sql("CREATE TABLE t (id int, at timestamptz DEFAULT now(), tier text DEFAULT 'basic', n int NOT NULL DEFAULT 7, none varchar(3) DEFAULT NULL)")
	p.produce(`{"id":1}`, `{"id":2,"AT":null,"tier":null}`, `{"id":3,"at":"2020-01-01 10:00:00","n":1}`, `{"id":4,"n":null}`, `{"id":5,"n":"x"}`)
	p.load(rig.Counts{Read: 5, Loaded: 3, Rows: 3, Rescued: 1, DeadLetters: 2})
	p.sql("SELECT id, at IS NULL, tier, n, _rescued FROM t ORDER BY id", "1|f|basic|7|", "2|t||7|", `3|t|basic|1|{"at":"2020-01-01 10:00:00"}`)
	p.says("dead list", "NOT NULL")
	if out := p.says("preview") + p.says("preview --json") + p.says("show"); strings.Contains(out, "_landfall_") {
		t.Errorf("the marks are shown:\n%s", out)
	}
	p.says("audit --deep")

	p.sql("ALTER TABLE t ALTER at DROP DEFAULT, ALTER tier DROP DEFAULT, DROP n, ALTER id SET DEFAULT 9")
	p.produce(`{"tier":"gold"}`, `{"id":null}`)
	p.load(clean(2))
	p.sql("SELECT id, at, tier FROM t WHERE _kafka_offset > 4 ORDER BY _kafka_offset", "9||gold", "||")
}

func TestPostgresTakesConstantDefaultsInOneCopy(t *testing.T) {
	p := newPGPipeline(t, 1)
	p.sql(`CREATE TABLE t (id int, a text DEFAULT 'it''s \', b numeric(5,2) DEFAULT -1.5, c jsonb DEFAULT '{"a": 1}', d int[] DEFAULT '{1}', e bool DEFAULT true,
  f date DEFAULT '2020-01-02', g bytea DEFAULT '\x00ff', h char(3) DEFAULT 'x', i real DEFAULT 0.1, j timestamp DEFAULT 'infinity',
  k numeric DEFAULT 'NaN', l int[] DEFAULT '{{1,2},{3,4}}', m json DEFAULT '{"a":  1}', n bpchar DEFAULT 'a  ', o text[] DEFAULT '{}', p jsonb DEFAULT '[]', q int DEFAULT -1, r text DEFAULT '');
CREATE TABLE copies (); CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO copies DEFAULT VALUES; RETURN NULL; END';
INSERT INTO t (id) VALUES (0); CREATE TRIGGER counted AFTER INSERT ON t EXECUTE FUNCTION note()`)
	p.produce(`{"id":1}`, `{"id":2,"a":"x"}`, `{"id":3,"b":1}`, `{"id":4,"a":null,"e":false}`)
	p.load(clean(4))
	p.sql("SELECT count(DISTINCT (a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r)::text) FROM t WHERE id < 2; SELECT count(*) FROM copies", "1", "1")
	p.sql("SELECT a, b, c, e FROM t WHERE id > 1 ORDER BY id", `x|-1.50|{"a": 1}|t`, `it's \|1.00|{"a": 1}|t`, `|-1.50|{"a": 1}|f`)
}

// loadInAnyBatches sends keys and values at once, and then to another table one by one. A trigger has a third updated in place.
func loadInAnyBatches(t *testing.T, table string, settings, pairs []string, query string, want ...string) {
	const watched = "; CREATE TRIGGER idle BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()"
	t.Parallel()
	for name, c := range map[string]struct {
		step  int
		table string
	}{"at once": {len(pairs), table}, "one by one": {2, table}, "in place": {2, table + watched}} {
		t.Run(name, func(t *testing.T) {
			p := newPGPipeline(t, 1, settings...)
			p.sql(c.table)
			for some := range slices.Chunk(pairs, c.step) {
				p.produceKeyed(some...)
				p.says("load")
			}
			p.sql(query, want...)
			p.says("audit --deep")
		})
	}
}

func TestPostgresKeyedDefaultsDoNotDependOnBatches(t *testing.T) {
	loadInAnyBatches(t, "CREATE TABLE t (id int, state text NOT NULL DEFAULT 'new', due date DEFAULT current_date)", []string{"primary_key=id"}, []string{
		"1", `{"id":1,"state":"paid","due":"2020-01-01"}`, "1", `{"id":1}`,
		"2", `{"id":2,"state":"paid","due":"2020-01-01"}`, "2", "", "2", `{"id":2,"due":null}`,
		"3", `{"id":3,"due":"2020-01-01"}`, "3", `{"id":3,"due":"soon"}`,
	}, "SELECT id, state, due > '2021-01-01', _rescued FROM t ORDER BY id", "1|new|t|", "2|new||", `3|new||{"due":"soon"}`)
}

func changeOf(op string, lsn int, after string) string {
	return fmt.Sprintf(`{"op":%q,"before":%s,"after":%[2]s,"source":{"connector":"postgresql","lsn":%d}}`, op, after, lsn)
}

func TestPostgresPartialChangesKeepNullsAndDefaults(t *testing.T) {
	const kept = `"__debezium_unavailable_value"`
	loadInAnyBatches(t, "CREATE TABLE t (seq bigint GENERATED ALWAYS AS IDENTITY, id int, bio text DEFAULT 'none', tier text DEFAULT 'basic')",
		[]string{"cdc.type=debezium", "cdc.deletes=soft"}, []string{
			`{"id":1}`, changeOf("c", 1, `{"id":1,"bio":null,"tier":"gold"}`), `{"id":1}`, changeOf("u", 2, `{"id":1,"bio":`+kept+`,"tier":null}`),
			`{"id":2}`, changeOf("c", 3, `{"id":2,"tier":null}`), `{"id":2}`, changeOf("u", 4, `{"id":2,"bio":`+kept+`}`),
			`{"id":3}`, changeOf("c", 5, `{"id":3,"tier":null}`), `{"id":3}`, changeOf("d", 6, `{"id":3,"bio":null}`),
		}, "SELECT id, bio, tier, _deleted, seq > 0 FROM t ORDER BY id", "1|||f|t", "2|none|basic|f|t", "3|none||t|t")
}

func TestPostgresKeyedUpdatesLeaveTheUsersColumns(t *testing.T) {
	p := newPGPipeline(t, 1, "primary_key=id")
	p.sql("CREATE TABLE t (id int PRIMARY KEY, v text, note text, source text DEFAULT 'kafka')")
	p.produce(`{"id":1,"v":"a"}`, `{"id":2,"v":"a"}`)
	p.load(clean(2))
	p.sql("ALTER TABLE t ADD late text; UPDATE t SET note = 'mine', late = 'too', source = source || '!'")
	p.produce(`{"id":1}`)
	p.load(clean(1))
	p.sql("SELECT v, note, late, source FROM t ORDER BY id", "|mine|too|kafka!", "a|mine|too|kafka!")
	p.says("audit --deep")

	// A record has the field, though it loses to the next. From then on the column is the records'.
	for _, values := range [][]string{{`{"id":1,"note":null}`, `{"id":1}`}, {`{"id":2}`}} {
		p.produce(values...)
		p.load(clean(len(values)))
	}
	p.sql("SELECT note, late FROM t ORDER BY id", "|too", "|too")

	for _, change := range []string{"ALTER TABLE t DROP note", "ALTER TABLE t ADD note text; UPDATE t SET note = 'again'"} {
		p.sql(change)
		p.produce(`{"id":1}`)
		p.load(clean(1))
	}
	p.produce(`{"id":2,"note":"has no column"}`)
	p.load(oneRescued, "--set", "other_columns=rescue")
	p.sql("SELECT DISTINCT note FROM t", "again")
}

func TestPostgresUpdatesARowThatRepeatsItsIdentity(t *testing.T) {
	p := newPGPipeline(t, 1, "primary_key=id")
	p.sql("CREATE TABLE t (seq bigint GENERATED ALWAYS AS IDENTITY, id int PRIMARY KEY, v text, note text)")
	for _, v := range []string{"a", "b"} {
		p.produce(`{"id":1,"seq":10,"v":"` + v + `"}`)
		p.load(clean(1))
	}
	p.sql("SELECT seq, v FROM t", "10|b")
	p.produce(`{"id":1,"seq":11}`)
	p.refuses("load", "GENERATED BY DEFAULT")
	p.sql("ALTER TABLE t ALTER seq SET GENERATED BY DEFAULT")
	p.load(clean(1))
	p.sql("SELECT seq, v FROM t", "11|")
}

func TestPostgresTakesTheDefaultsOfDomains(t *testing.T) {
	p := newPGPipeline(t, 1, "primary_key=id")
	p.sql(`CREATE DOMAIN tier AS varchar(5) DEFAULT 'basic'; CREATE DOMAIN moment AS timestamptz NOT NULL DEFAULT now();
CREATE TABLE t (id int, v text, tier tier, made moment)`)
	for _, v := range []string{"a", "b"} {
		p.produce(`{"id":1,"v":"` + v + `"}`)
		p.load(clean(1))
	}
	p.sql("SELECT v, tier, made < now() FROM t", "b|basic|t")
}

func TestPostgresHistoryHasNoDefaultForAnUnchangedValue(t *testing.T) {
	p := newPGPipeline(t, 1, "cdc.type=debezium", "cdc.mode=history")
	p.sql("CREATE TABLE t (id int, tier text DEFAULT 'basic', source text DEFAULT 'kafka')")
	p.produceKeyed(`{"id":1}`, changeOf("u", 1, `{"id":1,"tier":"__debezium_unavailable_value"}`))
	p.load(clean(1))
	p.sql("SELECT tier, source FROM t", "|kafka")
}

func TestPostgresStreamNoticesNewDefaults(t *testing.T) {
	p := newPGPipeline(t, 1)
	p.sql("CREATE TABLE t (id int, v text)")
	worker := p.stream()
	lands := func(rows string, values ...string) {
		p.produce(values...)
		rig.Eventually(t, rows+" rows", func() bool { return p.db.SQL(t, "SELECT count(*) FROM t")[0] == rows })
	}
	lands("1", `{"id":1,"v":"a"}`)
	p.sql("ALTER TABLE t ALTER v SET DEFAULT 'later'")
	lands("2", `{"id":2}`)
	p.sql("ALTER TABLE t ALTER v SET NOT NULL")
	lands("3", `{"id":3,"v":null}`, `{"id":4}`)
	p.stop(worker)
	p.sql("SELECT id, v FROM t ORDER BY id", "1|a", "2|later", "4|later")
}

func TestPostgresPartialUpdateDoesNotReadTheUsersColumns(t *testing.T) {
	p := newPGPipeline(t, 1, "cdc=debezium")
	p.sql("CREATE TABLE t (id int, bio text, n int, valid_to timestamptz DEFAULT 'infinity')")
	p.produceKeyed(`{"id":1}`, changeOf("c", 1, `{"id":1,"bio":"long","n":1}`))
	p.load(clean(1))
	p.produceKeyed(`{"id":1}`, changeOf("u", 2, `{"id":1,"bio":"__debezium_unavailable_value","n":2}`))
	p.load(clean(1))
	p.sql("SELECT bio, n, valid_to FROM t", "long|2|infinity")
}
