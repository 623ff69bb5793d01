package decode_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"landfall/internal/decode"
	"landfall/internal/decode/connect"
	"landfall/internal/decode/plan"
	"landfall/internal/record"
	"landfall/internal/schema"
)

func TestKafkaColumns(t *testing.T) {
	run := record.Run{Partition: record.Partition{Topic: "orders", Index: 3}, Incarnation: 2, Records: []record.Record{
		{Offset: 7, Timestamp: 1738555506789, Key: []byte("k"), Headers: []record.Header{{Key: "h", Value: []byte("v")}, {Key: "h"}, {Key: "", Value: []byte{}}}},
		{Offset: 9, Timestamp: record.NoTimestamp, Key: []byte{}},
		{Offset: 10, Timestamp: 1738555506789000, Key: []byte{0xff, 0}},
	}}
	rows := mustDecode(t, newDecoder(t, decode.Config{Headers: true}, nil).NewWorker(), []record.Run{run}).Rows
	const shape = `{"_kafka_topic":"orders","_kafka_partition":3,"_kafka_offset":%d,"_kafka_timestamp":%s,"_kafka_key":%q,"_kafka_incarnation":2,"_kafka_headers":[%s],"_rescued":%s}`
	for row, want := range []string{
		fmt.Sprintf(shape, 7, `"2025-02-03T04:05:06.789Z"`, "k", `{"key":"h","value":"dg=="},{"key":"h","value":null},{"key":"","value":""}`, "null"),
		fmt.Sprintf(shape, 9, "null", "", "", "null"),
		fmt.Sprintf(shape, 10, "null", "/wA=", "", `"{\"_kafka_timestamp\":1738555506789000,\"_kafka_key\":{\"encoding\":\"base64\"}}"`),
	} {
		equal(t, "row", string(rows.AppendJSON(nil, row)), want)
	}
}

func TestRecordsPastLimitsAreDeadLetters(t *testing.T) {
	for reason, value := range map[string]string{
		"nests deeper than 256":     strings.Repeat("[", 1<<20),
		"the limit is 33554432":     strings.Repeat(" ", decode.MaxRecordSize) + "1",
		"list elements":             "[" + strings.Repeat("1,", plan.MaxElements) + "1]",
		"values fit no column":      `[1` + strings.Repeat(`,"x"`, plan.MaxRescued+1) + "]",
		"not UTF-8: 0xE9 at byte 4": "\"caf\xe9\"",
		"the value is empty":        "",
		"format.registry.url":       "\x00\x00\x00\x00\x07{}",
	} {
		result := mustDecode(t, newDecoder(t, decode.Config{}, nil).NewWorker(), runOf("[0]", value))
		if len(result.Letters) != 1 || !strings.Contains(result.Letters[0].Reason, reason) || string(result.Letters[0].Record.Value) != value {
			t.Errorf("want a dead letter that says %q; got %d", reason, len(result.Letters))
		}
		equal(t, reason, result.Counts, record.Counts{Read: 2, Loaded: 1, Rows: 1, DeadLetters: 1})
	}
}

func TestFieldsPastTheColumnLimitAreRescued(t *testing.T) {
	var fields []string
	for i := range schema.MaxColumns + 2 {
		fields = append(fields, fmt.Sprintf(`"f%d":%d`, i, i))
	}
	w := newDecoder(t, decode.Config{}, nil).NewWorker()
	rows := mustDecode(t, w, runOf("{"+strings.Join(fields, ",")+"}", `{"f0":0.5,"more":{"a":1}}`)).Rows
	equal(t, "first column", rows.Children[0].Kind, schema.Double)
	equal(t, "first row", string(rows.Child("_rescued").BytesAt(0)), `{"f1000":1000,"f1001":1001}`)
	equal(t, "second row", string(rows.Child("_rescued").BytesAt(1)), `{"more":{"a":1}}`)
}

func TestAFieldWithAHugeNameIsRescued(t *testing.T) {
	value := `{"` + strings.Repeat("n", 1025) + `":1}`
	rows := mustDecode(t, newDecoder(t, decode.Config{}, nil).NewWorker(), runOf(value)).Rows
	equal(t, "rescued", string(rows.Child("_rescued").BytesAt(0)), value)
}

func TestTablesThatOthersMadeTakeWhatConvertsExactly(t *testing.T) {
	of := func(k schema.Kind) schema.Type { return schema.Type{Kind: k} }
	id := schema.NewField("id", of(schema.Short))
	id.Required = true
	base := &schema.Schema{Fields: []schema.Field{
		id, schema.NewField("price", schema.Type{Kind: schema.Decimal, Precision: 4, Scale: 2}), schema.NewField("s", of(schema.String)),
		schema.NewField("m", schema.MapOf(of(schema.Int), of(schema.Float))), schema.NewField("b", of(schema.Binary)),
	}}
	no := false
	base.Fields = append(base.Fields, schema.OwnFields()[len(schema.OwnFields())-1])
	w := newDecoder(t, decode.Config{Options: decode.Options{KafkaColumns: &no}}, base).NewWorker()
	result := mustDecode(t, w, runOf(
		`{"id":"1","price":"12.50","s":8,"m":{"1":0.1,"2":null},"b":"AP+A"}`,
		`{"id":2,"price":1.005,"s":{"a":1},"m":{"1":1,"x":2,"1":3},"b":1234}`,
		`{"id":40000}`, `{"id":1.5}`))
	equal(t, "first", string(result.Rows.AppendJSON(nil, 0)), `{"id":1,"price":12.50,"s":"8","m":{"1":0.1,"2":null},"b":"AP+A","_rescued":null}`)
	equal(t, "second", string(result.Rows.AppendJSON(nil, 1)),
		`{"id":2,"price":1.01,"s":"{\"a\":1}","m":{"1":1.0},"b":null,"_rescued":"{\"price\":1.005,\"m.x\":2,\"m.1\":3,\"b\":1234}"}`)
	equal(t, "letters", len(result.Letters), 2)
	equal(t, "reason", result.Letters[0].Reason, "id needs a value of type short: its column is NOT NULL")
}

func TestTheFirstChunkIsSampledPastASchemaWithNoFields(t *testing.T) {
	for _, mode := range []string{"evolve", "rescue", "stop"} {
		d := newDecoder(t, decode.Config{Formats: decode.Formats{Value: connect.Format{}}, Options: decode.Options{SchemaChanges: mode}}, nil)
		result := mustDecode(t, d.NewWorker(), runOf(`{"a":1}`, `{"schema":{"type":"struct","fields":[]},"payload":{}}`, `{"b":2}`))
		equal(t, mode+": rows rescued", result.Counts.Rescued, 0)
	}
}

func TestWorkersAgreeOnOneSchema(t *testing.T) {
	d := newDecoder(t, decode.Config{}, nil)
	var wg sync.WaitGroup
	for worker := range 4 {
		wg.Go(func() {
			w := d.NewWorker()
			for i := range 50 {
				result, err := w.Decode(context.Background(), runOf(fmt.Sprintf(`{"w%d_%d":1,"shared%d":2}`, worker, i, i)))
				if err != nil || result.Counts != (record.Counts{Read: 1, Loaded: 1, Rows: 1}) {
					t.Errorf("got %+v, %v", result.Counts, err)
				}
			}
		})
	}
	wg.Wait()
	equal(t, "columns", len(d.Schema().Fields), 4*50+50+7)
}
