//go:build integration

package integration

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"landfall/integration/rig"
)

// Each large value is stored out of line, so an update that leaves it alone does not send it.
const cdcTables = `
CREATE TABLE docs (id int PRIMARY KEY, n bigint NOT NULL, price numeric(12,2), ratio numeric, day date, at timestamp, zoned timestamptz,
	body text, blob bytea, doc jsonb, tags text[], counts int[], ids uuid[]);
ALTER TABLE docs ALTER body SET STORAGE EXTERNAL, ALTER blob SET STORAGE EXTERNAL, ALTER doc SET STORAGE EXTERNAL,
	ALTER tags SET STORAGE EXTERNAL, ALTER counts SET STORAGE EXTERNAL, ALTER ids SET STORAGE EXTERNAL;
CREATE TABLE lines (shop text, line int, n int, PRIMARY KEY (shop, line));
CREATE TABLE marks (name text PRIMARY KEY);
CREATE PUBLICATION dbz_publication FOR ALL TABLES;
CREATE FUNCTION large(seed int) RETURNS text RETURN repeat(md5(seed::text), 100);
CREATE FUNCTION put(key int, seed int) RETURNS void LANGUAGE sql AS $$
	INSERT INTO docs VALUES (key, seed, seed / -100.0, seed / 1000.0, date '2025-01-01' + seed % 999,
		timestamp '2025-01-01' + seed * interval '1.000001 s', timestamptz '2025-01-01 00:00+00' + seed * interval '1 ms',
		large(seed), large(seed)::bytea, jsonb_build_object('a', large(seed)), ARRAY[large(seed)], array_fill(seed, ARRAY[600]),
		array_fill(md5(seed::text)::uuid, ARRAY[150])) ON CONFLICT DO NOTHING $$;
SELECT put(i, i) FROM generate_series(1, 30) i;
INSERT INTO lines SELECT 'a', i, i FROM generate_series(1, 30) i;
INSERT INTO marks VALUES ('snapshot');`

// cdcChanges returns random statements, some of them gathered into transactions.
func cdcChanges(random *rand.Rand) string {
	const count = 200
	statements := []string{
		"SELECT put(%[1]d, %[2]d)", "SELECT put(%[1]d, %[2]d)",
		"UPDATE docs SET n = %[2]d, price = %[2]d / 100.0 WHERE id = %[1]d",
		"UPDATE docs SET n = n + %[2]d WHERE id %% 20 = %[1]d",
		"UPDATE docs SET body = large(%[2]d), day = NULL WHERE id = %[1]d",
		"DELETE FROM docs WHERE id = %[1]d AND %[2]d > 0",
		"INSERT INTO lines VALUES ('b', %[1]d, %[2]d) ON CONFLICT (shop, line) DO UPDATE SET n = %[2]d",
		"UPDATE lines SET shop = 'moved %[2]d' WHERE line = %[1]d AND shop = 'b'",
		"DELETE FROM lines WHERE line = %[1]d AND %[2]d > 0",
	}
	var script strings.Builder
	for i := range count {
		fmt.Fprintf(&script, statements[random.IntN(len(statements))]+";\n", random.IntN(60), random.IntN(400_000))
		if i%7 == 0 {
			script.WriteString("COMMIT; BEGIN;\n")
		}
	}
	return "BEGIN;\n" + script.String() + "COMMIT;\n"
}

// cdcViews asks the source and the mirror for the same rows.
var cdcViews = map[string]struct{ source, mirror string }{
	"docs": {
		`SELECT id, n, price::text, day, (extract(epoch FROM at) * 1e6)::bigint AS at, (extract(epoch FROM zoned) * 1e6)::bigint AS zoned,
			ratio::numeric(38,20)::text, body, doc::text, tags, counts, ids, convert_from(blob, 'UTF8') AS blob, note FROM docs ORDER BY id`,
		`SELECT id, n, CAST(price AS text) AS price, day, CAST("at" AS bigint) AS "at", CAST(zoned AS bigint) AS zoned,
			CAST(CAST(ratio AS decimal(38,20)) AS text) AS ratio, body, doc, tags, counts, ids, CAST(blob AS text) AS blob, note FROM t ORDER BY id`,
	},
	"lines": {`SELECT shop, line, n FROM lines ORDER BY line, shop COLLATE "C"`, `SELECT shop, line, n FROM t ORDER BY line, shop`},
}

// What events without schemas do not say.
const cdcColumns = `[{column: price, type: "decimal(12,2)", encoding: base64}, {column: ratio, type: "decimal(38,20)"}, {column: day, type: date},
	{column: at, type: timestamp_ntz, unit: us}, {column: blob, type: binary}]`

func TestTablesMirrorPostgresThroughDebezium(t *testing.T) {
	t.Parallel()
	k, db, dir := rig.SharedKafka(t), rig.OwnPostgres(t), t.TempDir()
	db.SQL(t, cdcTables)
	connector := func(prefix string, schemas bool) rig.Connector {
		return rig.Connector{
			"connector.class": "io.debezium.connector.postgresql.PostgresConnector", "plugin.name": "pgoutput",
			"database.hostname": "127.0.0.1", "database.port": db.Port, "database.user": "postgres", "database.dbname": "postgres",
			"topic.prefix": prefix, "slot.name": prefix, "skipped.operations": "none", "poll.interval.ms": "50",
			"lsn.flush.mode": "manual", // so that the server keeps the log that a crash goes back to
			"key.converter":  "org.apache.kafka.connect.json.JsonConverter", "key.converter.schemas.enable": fmt.Sprint(schemas),
			"value.converter": "org.apache.kafka.connect.json.JsonConverter", "value.converter.schemas.enable": fmt.Sprint(schemas),
		}
	}
	connect := rig.StartConnect(t, k, "debezium", connector("typed", true), connector("bare", false))

	file := filepath.Join(dir, "mirror.yaml")
	pipeline := fmt.Sprintf("source: {brokers: %q}\ncdc: debezium\ndestination: {location: \"{topic}\"}\n", k.Addr)
	if err := os.WriteFile(file, []byte(pipeline), 0o600); err != nil {
		t.Fatal(err)
	}
	// catchUp loads all that the database has done so far. Partitions fill in no set
	// order, so it waits for Connect to store offsets, which follows their records.
	catchUp := func(mark string) {
		t.Helper()
		db.SQL(t, fmt.Sprintf("INSERT INTO marks VALUES ('%s')", mark))
		transaction := db.SQL(t, "SELECT xmin FROM marks WHERE name = '"+mark+"'")[0]
		connect.Await(t, "both connectors have sent "+mark, func() bool { return bytes.Count(connect.Offsets(), []byte(`"txId":`+transaction+`,`)) == 2 })
		for _, flags := range [][]string{
			{"--set", `source.pattern=typed\.public\..*`}, {"-t", "bare.public.lines"}, {"-t", "bare.public.docs", "--set", "columns=" + cdcColumns},
		} {
			for line := range strings.Lines(rig.Succeed(t, append([]string{"load", file, "--json"}, flags...)...)) {
				var counts rig.Counts
				if err := json.Unmarshal([]byte(line), &counts); err != nil {
					t.Fatal(err)
				}
				if counts.DeadLetters > 0 || counts.Rescued > 0 {
					t.Fatalf("%v after %s: %s%s", flags, mark, line, rig.Succeed(t, append([]string{"dead", "list", file}, flags...)...))
				}
			}
		}
	}

	connect.Await(t, "both connectors stream", func() bool {
		return db.SQL(t, "SELECT count(*) FROM pg_stat_replication WHERE state = 'streaming'")[0] == "2"
	})
	random := rand.New(rand.NewPCG(1, 2))
	db.SQL(t, cdcChanges(random))
	catchUp("first")
	earlier := connect.Offsets()
	db.SQL(t, cdcChanges(random)+"TRUNCATE lines; ALTER TABLE docs ADD note text; UPDATE docs SET note = 'new' WHERE id % 2 = 0;"+cdcChanges(random))
	catchUp("second")
	connect.Crash(t, earlier)
	db.SQL(t, cdcChanges(random))
	catchUp("third")

	for table := range cdcViews {
		want := db.SQL(t, "SELECT row_to_json(r) FROM ("+cdcViews[table].source+") r")
		if len(want) < 10 {
			t.Fatalf("%s has only %d rows", table, len(want))
		}
		for _, prefix := range []string{"typed", "bare"} {
			rig.DeltaRS.Expect(t, filepath.Join(dir, prefix+".public."+table), cdcViews[table].mirror, want...)
		}
	}

	// The history shows that the crash did make events come twice.
	history := filepath.Join(dir, "history")
	rig.Load(t, file, "-t", "typed.public.lines", "--to", history, "--set", "cdc={type: debezium, mode: history}")
	rig.DeltaRS.Expect(t, history, "SELECT count(*) AS n FROM t WHERE _cdc_operation = 'truncate'", `{"n":2}`)
}
