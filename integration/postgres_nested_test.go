//go:build integration

package integration

import (
	"fmt"
	"slices"
	"testing"

	"landfall/integration/rig"
)

func mongoInsert(id int, fields string) string {
	return fmt.Sprintf(`{"operationType":"insert","fullDocument":{"_id":%d,%s}}`, id, fields)
}

func mongoUpdate(id int, description string) string {
	return fmt.Sprintf(`{"operationType":"update","documentKey":{"_id":%d},"updateDescription":{%s}}`, id, description)
}

func TestPostgresUpdatesPartOfARescuedObject(t *testing.T) {
	for name, apart := range map[string]bool{"one flush": false, "two flushes": true} {
		t.Run(name, func(t *testing.T) {
			p := newPGPipeline(t, 1, "cdc=mongodb")
			p.produce(mongoInsert(1, `"o":{"a":1,"b":2,"s":"x\u0000"}`), mongoInsert(2, `"o":{"a":1,"b":2,"s":"x"}`), mongoInsert(3, `"o":{"s":"\u0000"}`))
			if apart {
				p.says("load")
			}
			p.produce(mongoUpdate(1, `"updatedFields":{"o.a":7},"removedFields":["o.b"]`),
				mongoUpdate(2, `"updatedFields":{"o.a":7,"o.s":"x\u0000"}`), mongoUpdate(3, `"removedFields":["o.s"]`))
			p.says("load")
			p.sql("SELECT o, _rescued FROM t ORDER BY _id", `{"a": 7}|{"o.s":"x\u0000"}`, `{"b": 2}|{"o.a":7,"o.s":"x\u0000"}`, `|{"o":{}}`)
			p.says("audit --deep")
		})
	}
}

func TestPostgresKeepsTheNamesWithinAnObject(t *testing.T) {
	p := newPGPipeline(t, 1, "cdc={type: debezium, deletes: soft}")
	const plain, inValue, inName = `{"": 3, "A": 2, "a": 1}`, `{"a":1,"A":2,"":3,"s":"x\u0000"}`, `{"a":1,"A":2,"k\u0000":1}`
	create := func(id int, object string) {
		p.produceKeyed(fmt.Sprintf(`{"id":%d}`, id), fmt.Sprintf(`{"op":"c","after":{"id":%d,"o":%s}}`, id, object))
	}
	create(1, `{"a":1,"A":2,"":3}`)
	create(2, inValue)
	p.says("load")
	create(3, inName)
	create(4, plain)
	p.says("load")
	p.produceKeyed(`{"id":1}`, `{"op":"d","before":{"id":1}}`)
	p.says("load")
	p.sql("SELECT o, _rescued, _deleted FROM t ORDER BY id", plain+"||t", `|{"o":`+inValue+"}|f", `|{"o":`+inName+"}|f", plain+"||f")
	p.says("audit --deep")
}

func TestPostgresUpdatesAColumnThatIsNamedInAnotherCase(t *testing.T) {
	p := newPGPipeline(t, 1, "cdc=mongodb")
	p.sql("CREATE TABLE t (_id bigint, userId bigint)")
	p.produce(mongoInsert(1, `"userId":1`), mongoUpdate(1, `"updatedFields":{"userId":7}`))
	p.load(clean(2))
	p.sql("SELECT userid FROM t", "7")
}

// Each event fits a page, and two together do not. A text of 20 bytes is too short to be moved out.
func TestPostgresUpdateThatOutgrowsItsRowIsADeadLetter(t *testing.T) {
	t.Parallel()
	fields := func(prefix string) (text string) {
		for i := range 200 {
			text += fmt.Sprintf(`,"%s%d":"%020d"`, prefix, i, i)
		}
		return text[1:]
	}
	events := []string{
		mongoInsert(1, fields("a")), mongoUpdate(1, `"updatedFields":{"a0":"fits"}`), mongoUpdate(1, `"updatedFields":{`+fields("b")+`}`),
		mongoUpdate(1, `"updatedFields":{"a0":"follows"}`), mongoInsert(2, `"a0":"next"`),
	}
	for _, step := range []int{1, 2, len(events)} {
		t.Run(fmt.Sprint(step), func(t *testing.T) {
			p := newPGPipeline(t, 1, "cdc=mongodb")
			for some := range slices.Chunk(events, step) {
				p.produce(some...)
				p.says("load")
			}
			p.sql("SELECT _id, a0, b0, _kafka_offset FROM t ORDER BY _id", "1|fits||1", "2|next||4")
			p.says("dead list", "wider than the destination holds", "no row to take them from")
			p.says("audit --deep")
			rig.Run(t, p.args("dead", "replay")...)
			p.sql("SELECT a0, b0 FROM t WHERE _id = 1", "fits|")
			p.says("dead list", "wider than the destination holds")
			p.produce(mongoInsert(1, `"a0":"whole"`), mongoUpdate(1, `"updatedFields":{"b0":"again"}`))
			p.load(clean(2))
			p.sql("SELECT a0, b0 FROM t WHERE _id = 1", "whole|again")
		})
	}
}
