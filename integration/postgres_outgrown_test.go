//go:build integration

package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"landfall/integration/rig"
)

// shortTexts returns n fields of 20 bytes, which PostgreSQL cannot move out of a row. A page holds 200, and not 400.
func shortTexts(prefix string, n int) string {
	var fields []string
	for i := range n {
		fields = append(fields, fmt.Sprintf(`"%s%d":"%020d"`, prefix, i, i))
	}
	return strings.Join(fields, ",")
}

func mongoSet(fields string) string { return mongoUpdate(1, `"updatedFields":{`+fields+`}`) }

// loadOutgrowing has the third of five events double its row, with the events in batches of several sizes.
func loadOutgrowing(t *testing.T, setting string, check func(p *pgPipeline)) {
	t.Parallel()
	events := []string{
		mongoInsert(1, shortTexts("a", 200)), mongoSet(`"a0":"fits"`), mongoSet(shortTexts("b", 200)), mongoSet(`"a0":"follows"`), mongoInsert(2, `"a0":"next"`),
	}
	for _, step := range []int{1, 2, len(events)} {
		t.Run(fmt.Sprint(step), func(t *testing.T) {
			p := newPGPipeline(t, 1, "cdc=mongodb", setting)
			for some := range slices.Chunk(events, step) {
				p.produce(some...)
				p.says("load")
			}
			check(p)
		})
	}
}

func TestPostgresUpdateThatOutgrowsItsRowIsRescued(t *testing.T) {
	loadOutgrowing(t, "kafka_columns=true", func(p *pgPipeline) {
		const kept = "SELECT count(*) FROM t, jsonb_each_text(to_jsonb(t) || _rescued::jsonb) WHERE key ~ '^b' AND value = lpad(substr(key, 2), 20, '0')"
		p.sql("SELECT a0, _rescued IS NULL FROM t ORDER BY _id; "+kept, "follows|f", "next|t", "200")
		p.says("audit --deep")
	})
}

func TestPostgresUpdateThatOutgrowsARowWithNoRescuedIsADeadLetter(t *testing.T) {
	loadOutgrowing(t, "kafka_columns=false", func(p *pgPipeline) {
		p.sql("SELECT _id, a0, b0 FROM t ORDER BY _id", "1|fits|", "2|next|")
		p.says("dead list", "wider than the destination holds", "no row to take them from")
		rig.Run(p.t, p.args("dead", "replay")...)
		p.sql("SELECT a0, b0 FROM t WHERE _id = 1", "fits|")
		p.says("dead list", "wider than the destination holds")
		p.produce(mongoInsert(1, `"a0":"whole"`), mongoSet(`"b0":"again"`))
		p.load(clean(2))
		p.sql("SELECT a0, b0 FROM t WHERE _id = 1", "whole|again")
	})
}

func TestPostgresWaitingUpdateThatOutgrowsALateRowStaysOut(t *testing.T) {
	p := newPGPipeline(t, 1, "cdc=mongodb", "order_by=v", "kafka_columns=false")
	p.produce(mongoInsert(2, `"v":1`), mongoSet(`"v":2,`+shortTexts("b", 200)))
	p.says("load")
	p.produce(mongoInsert(1, `"v":1,`+shortTexts("a", 200)))
	p.load(clean(1))
	p.sql("SELECT v, b0 FROM t WHERE _id = 1", "1|")
	p.produce(mongoInsert(1, `"v":1,"a0":"small"`))
	p.load(clean(1))
	p.sql("SELECT v, a0, length(b0) FROM t WHERE _id = 1", "2|small|20")
}

func TestPostgresReplayBlamesOnlyTheUpdateThatOutgrowsItsRow(t *testing.T) {
	p := newPGPipeline(t, 1, "cdc=mongodb", "kafka_columns=false")
	p.sql("CREATE TABLE t (_id bigint, name text NOT NULL)")
	p.produce(mongoInsert(1, `"name":"a",`+shortTexts("a", 200)), mongoUpdate(1, `"removedFields":["name"]`), mongoSet(shortTexts("b", 200)))
	p.load(rig.Counts{Read: 3, Loaded: 1, Rows: 1, DeadLetters: 2})
	p.sql("ALTER TABLE t ALTER name DROP NOT NULL")
	rig.Run(t, p.args("dead", "replay")...)
	p.sql("SELECT name, b0, length(a0) FROM t", "||20")
	if list := p.says("dead list --json", "wider than the destination holds"); strings.Count(list, "\n") != 1 {
		t.Errorf("the dead letters are %.500s", list)
	}
}

func TestPostgresPlaceholderInARowThatWasNarrowed(t *testing.T) {
	p := newPGPipeline(t, 1, "cdc=debezium")
	row := func(bio string, n int) string {
		return fmt.Sprintf(`{"id":1,"bio":%q,"n":%d,%s}`, bio, n, shortTexts("c", 400))
	}
	p.produceKeyed(`{"id":1}`, changeOf("c", 1, row(strings.Repeat("x", 20), 1)))
	p.says("load")
	p.produceKeyed(`{"id":1}`, changeOf("u", 2, row("__debezium_unavailable_value", 2)))
	p.says("load")
	p.sql("SELECT length(bio), n FROM t", "20|2")
	p.says("audit --deep")
}
