//go:build integration

package integration

import (
	"fmt"
	"testing"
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
