package decode_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"landfall/internal/decode"
	"landfall/internal/decode/avro"
	"landfall/internal/decode/cdc"
	"landfall/internal/decode/decodetest"
	"landfall/internal/decode/protobuf"
	"landfall/internal/expr"
	"landfall/internal/fault"
	"landfall/internal/record"
	"landfall/internal/registry"
	"landfall/internal/schema"
)

const unchanged = "__debezium_unavailable_value"

func TestDebeziumOperations(t *testing.T) {
	result := expectChanges(t, changing(t, "id", debezium), pairs(
		`{"op":"r","after":{"id":1,"v":"`+unchanged+`"}}`,
		`{"after":{"id":2},"before":{"id":9,"old":1},"op":"u"}`,
		`{"op":"d","before":{"id":3,"v":"","old":0}}`, `4 => {"op":"d","before":null}`, `5 => {"op":"d","before":{"id":null}}`,
		`{"op":"t"}`,
		`{"op":"m","message":{}}`, `{"ts_ms":1}`, `{"status":"END","id":"7:1","data_collections":[]}`, `{"source":{},"ddl":"","tableChanges":[]}`,
		`{"id":1}`, `{"op":"x"}`, `6 => {"op":"u","after":null}`, `{"op":"c","after":{"id":1},"after":{"id":2}}`, `{"op":"c","after":{"id":7,"v":"`+unchanged+`"}}`,
	), "id* long, v string", `upsert {"id":1,"v":"`+unchanged+`"}`, `upsert {"id":2}`, `delete {"id":3}`, `delete {"id":4}`, `delete {"id":5}`, "truncate {}",
		`gap {"id":6}`, `gap {"id":7}`, "dead: has no op", "dead: unknown op", "dead: no row in after", "dead: twice", "dead: REPLICA IDENTITY FULL")
	equal(t, "counts", result.Counts, record.Counts{Read: 15, Loaded: 6, Filtered: 4, DeadLetters: 5, Rows: 2})
}

func TestEachFormOfThePlaceholderKeepsItsColumn(t *testing.T) {
	config := changing(t, "id", &cdc.Options{Type: cdc.Debezium, Placeholder: "keep"})
	config.Columns = []decode.Column{{SourcePath: parsed[expr.Selector](t, "f[0]"), Column: "first", Type: schema.Type{Kind: schema.Date}}}
	for _, form := range []string{`"keep"`, `"a2VlcA=="`, `["keep"]`, `[ "a2VlcA==" ]`, `[107,101,101,112]`, `{"keep":"keep"}`, `"{\"keep\":\"keep\"}"`} {
		expectChanges(t, config, pairs(`{"op":"u","after":{"f":`+form+`,"id":1,"v":"keeps"}}`),
			"first date, id* long, v string", `patch {"id":1,"v":"keeps"} [[first] [f]]`)
	}
}

func TestWhereMeetsUnchangedValues(t *testing.T) {
	update := pairs(`{"op":"u","after":{"id":1,"n":1,"bio":"` + unchanged + `"}}`)
	for condition, want := range map[string][]string{
		"n = 1":               {"id* long, n long", `patch {"id":1,"n":1} [[bio]]`},
		"n = 2":               {"id* long", `delete {"id":1}`},
		"bio = 'a'":           {"id* long, n long", `patch {"id":1,"n":1} [[bio]]`},
		"n = 1 AND bio = 'a'": {"id* long", `gap {"id":1}`, "dead: where needs bio"},
	} {
		config, where := changing(t, "id:long", debezium), parsed[expr.Where](t, condition)
		config.Where = &where
		expectChanges(t, config, update, want...)
	}
}

func TestEventsRankByTheirDatabasesLog(t *testing.T) {
	for _, sources := range [][]string{
		{`"lsn":null`, `"sequence":"[null,\"99\"]"`, `"sequence":"[\"100\",\"300\"]"`, `"sequence":"[\"400\",\"200\"]"`, `"sequence":"[\"400\",\"1000\"]"`, `"lsn":2000`},
		{`"file":"bin.999999","pos":90,"row":0`, `"file":"bin.999999","pos":100,"row":0`, `"file":"bin.999999","pos":100,"row":10`, `"file":"bin.1000000","pos":4,"row":0`},
		{`"commit_lsn":"0000002a:00000001:0003","change_lsn":null`, `"commit_lsn":"0000002a:00000001:0003","change_lsn":"0000002a:00000001:0002","event_serial_no":1`,
			`"commit_lsn":"0000002a:00000001:0003","change_lsn":"0000002a:00000001:0002","event_serial_no":2`, `"commit_lsn":"0000002b:00000001:0001","change_lsn":"00000020:00000001:0001"`},
		{`"ts_ms":0,"ord":-1`, `"ts_ms":9000,"ord":2`, `"ts_ms":9000,"ord":10`, `"ts_ms":10000,"ord":1`},
	} {
		for i, source := range sources {
			sources[i] = `{"op":"u","after":{"id":1},"source":{` + source + `}}`
		}
		expectRising(t, changing(t, "id", debezium), sources...)
	}
	at := func(seconds, i int) string {
		return fmt.Sprintf(`{"operationType":"replace","fullDocument":{"_id":1},"clusterTime":{"$timestamp":{"t":%d,"i":%d}}}`, seconds, i)
	}
	expectRising(t, changing(t, "", mongoOwn), at(9, 2), at(9, 10), at(10, 1))
}

func TestColumnsExplainEventsWithoutSchemas(t *testing.T) {
	config := changing(t, "id", debezium)
	decimal := parsed[schema.Type](t, "decimal(10,2)")
	config.Columns = []decode.Column{
		{Column: "p", Type: decimal}, {Column: "q", Type: decimal, Encoding: "base64"}, {Column: "r", Type: decimal, Encoding: "digits"},
		{Column: "day", Type: schema.Type{Kind: schema.Date}}, {Column: "at", Type: schema.Type{Kind: schema.TimestampNTZ}, Unit: "us"},
	}
	event := func(fields string) string { return `{"op":"c","after":{"id":1,` + fields + `}}` }
	expectChanges(t, config, pairs(
		event(`"p":"/2o=","q":"1234","r":"1234","day":-1,"at":1`), event(`"p":"12.30"`), event(`"p":1234`), event(`"p":{"scale":1,"value":"BNI="}`),
		event(`"p":"1234"`), event(`"p":{"scale":3,"value":"BNI="}`), event(`"at":9223372036825200000`),
	), "p decimal(10,2), q decimal(10,2), r decimal(10,2), day date, at timestamp_ntz, id* long",
		`upsert {"p":-1.50,"q":-26588.24,"r":1234.00,"day":"1969-12-31","at":"1970-01-01T00:00:00.000001","id":1}`,
		`upsert {"p":12.30,"id":1}`, `upsert {"p":1234.00,"id":1}`, `upsert {"p":123.40,"id":1}`, `gap {"id":1}`, `gap {"id":1}`, `gap {"id":1}`,
		"dead: set its encoding", "dead: holds 1.234", "dead: cannot hold exactly")
}

func TestAConnectSchemaIsNarrowedToTheRow(t *testing.T) {
	const row = `{"type":"struct","field":"after","fields":[{"type":"int32","field":"id"},{"type":"int32","field":"unset"},
		{"type":"int64","name":"io.debezium.time.MicroTimestamp","field":"at"}]}`
	event := func(at string) string {
		return `{"id":1} => {"schema":{"type":"struct","fields":[` + row + `,{"type":"string","field":"op"}]},"payload":{"after":{"id":1,"at":` + at + `},"op":"c"}}`
	}
	expectChanges(t, changing(t, "", debezium), pairs(event("1"), event("9223372036825200000")), "id* long, unset int, at timestamp_ntz",
		`upsert {"id":1,"at":"1970-01-01T00:00:00.000001"}`, `upsert {"id":1,"_rescued":"{\"at\":9223372036825200000}"}`)
}

func TestDebeziumInAvro(t *testing.T) {
	compile := func(text string) decode.Format {
		format, err := avro.Compile(registry.Document{Name: "a schema", Type: registry.Avro, Text: text})
		if err != nil {
			t.Fatal(err)
		}
		return format
	}
	config := changing(t, "", debezium)
	config.Formats.Key = compile(`{"type":"record","name":"Key","fields":[{"name":"id","type":"int"}]}`)
	config.Formats.Value = compile(`{"type":"record","name":"Envelope","fields":[
		{"name":"before","type":["null",{"type":"record","name":"Value","fields":[{"name":"id","type":"int"},
			{"name":"day","type":{"type":"int","connect.name":"io.debezium.time.Date"}},{"name":"blob","type":"bytes"}]}]},
		{"name":"after","type":["null","Value"]},
		{"name":"source","type":{"type":"record","name":"Source","fields":[{"name":"lsn","type":["null","long"]}]}},
		{"name":"op","type":"string"}]}`)
	// Each part is a number or a text.
	encode := func(parts ...any) (data []byte) {
		for _, part := range parts {
			if text, ok := part.(string); ok {
				data = append(binary.AppendVarint(data, int64(len(text))), text...)
			} else {
				data = binary.AppendVarint(data, int64(part.(int)))
			}
		}
		return data
	}
	const null, given = 0, 1
	expectChanges(t, config, []record.Record{
		{Key: encode(7), Value: encode(null, given, 7, 1, "ab", given, 10, "c")},
		{Key: encode(7), Value: encode(null, given, 7, 2, unchanged, given, 20, "u")},
		{Key: encode(7), Value: encode(given, 7, 0, "", null, given, 30, "d")},
		{Key: encode(7)},
	}, "id* long, day date, blob binary",
		`upsert {"id":7,"day":"1970-01-02","blob":"YWI="}`, `patch {"id":7,"day":"1970-01-03"} [[blob]]`, `delete {"id":7}`, `delete {"id":7}`)
}

func TestDebeziumInProtobuf(t *testing.T) {
	format, err := protobuf.CompileMessage(registry.Document{Name: "a schema", Type: registry.Protobuf, Text: `syntax = "proto3";
		message Envelope { Value before = 1; Value after = 2; Source source = 3; string op = 4;
			message Value { int32 id = 1; string bio = 2; }
			message Source { string sequence = 1; int64 lsn = 2; } }`}, "Envelope")
	if err != nil {
		t.Fatal(err)
	}
	text := func(number protowire.Number, value string) string {
		return string(protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), value))
	}
	const one = "\x08\x01"
	config := changing(t, "id", debezium)
	config.Formats.Value = format
	expectChanges(t, config, decodetest.Values(text(2, one+text(2, "long"))+text(4, "c"), text(2, one+text(2, unchanged))+text(3, "\x10\x05")+text(4, "u"), text(1, one)+text(4, "d")),
		"id* long, bio string", `upsert {"id":1,"bio":"long"}`, `patch {"id":1} [[bio]]`, `delete {"id":1}`)
}

func TestSourceKeepsOneTablesEvents(t *testing.T) {
	event := func(id int, source string) string {
		return fmt.Sprintf(`{"op":"c","after":{"id":%d},"source":{%s}}`, id, source)
	}
	expectChanges(t, changing(t, "id", &cdc.Options{Type: cdc.Debezium, Source: parsed[cdc.Source](t, "shop.public.a")}), pairs(
		event(1, `"db":"shop","schema":"public","table":"a"`), event(2, `"db":"shop","schema":"public","table":"b"`), event(3, `"db":"shop","table":"a"`),
		`{"op":"t","source":{"db":"other","schema":"public","table":"a"}}`, `1 =>`,
	), "id* long", `upsert {"id":1}`)
	expectChanges(t, changing(t, "", &cdc.Options{Type: cdc.MongoDB, Source: cdc.Source{Collection: "a"}}), pairs(
		`{"operationType":"insert","ns":{"db":"d","coll":"a"},"fullDocument":{"_id":1}}`, `{"operationType":"drop","ns":{"db":"d","coll":"b"}}`,
	), "_id* long", `upsert {"_id":1}`)
}

func TestHistoryKeepsWhatTheRowDoesNot(t *testing.T) {
	expectChanges(t, changing(t, "", &cdc.Options{Type: cdc.Debezium, Mode: "history"}), pairs(
		`{"before":{"id":1},"after":{"id":2,"bio":"`+unchanged+`"},"source":{"ts_ms":1000},"op":"u"}`, `{"before":{"id":2},"after":null,"op":"d"}`, `2 =>`, `{"op":"t"}`,
	), "id long",
		`{"id":2,"_cdc_operation":"update","_cdc_timestamp":"1970-01-01T00:00:01Z","_cdc_event":"{\"before\":{\"id\":1},\"source\":{\"ts_ms\":1000},\"op\":\"u\",\"unchanged\":[\"bio\"]}"}`,
		`{"id":2,"_cdc_operation":"delete","_cdc_event":"{\"op\":\"d\"}"}`, `{"_cdc_operation":"truncate","_cdc_event":"{\"op\":\"t\"}"}`)
}

var extendedForms = map[string]string{
	"canonical": `{"_id":{"$oid":"5f"},"n":{"$numberLong":"9007199254740993"},"i":[{"$numberInt":"1"}],"f":{"$numberDouble":"1.5"},"d":{"$numberDecimal":"0.1234567890123456789012"},` +
		`"at":{"$date":{"$numberLong":"-1"}},"b":{"$binary":{"base64":"YWI=","subType":"00"}},"u":{"$binary":{"base64":"AAECAwQFBgcICQoLDA0ODw==","subType":"04"}},"min":{"$minKey":1}}`,
	"relaxed": `{"_id":{"$oid":"5f"},"n":9007199254740993,"i":[1],"f":1.5,"d":{"$numberDecimal":"0.1234567890123456789012"},` +
		`"at":{"$date":"1969-12-31T23:59:59.999Z"},"b":{"$binary":{"base64":"YWI=","subType":"00"}},"u":{"$uuid":"00010203-0405-0607-0809-0a0b0c0d0e0f"},"min":{"$minKey":1}}`,
	"strict": `{"_id": {"$oid": "5f"},"n":{"$numberLong":"9007199254740993"},"i":[1],"f":1.5,"d":{"$numberDecimal":"0.1234567890123456789012"},` +
		`"at":{"$date":-1},"b":{"$binary":"YWI=","$type":"00"},"u":{"$binary":"AAECAwQFBgcICQoLDA0ODw==","$type":"04"},"min":{"$minKey":1}}`,
}

func TestEachFormOfExtendedJSONGivesTheSameRow(t *testing.T) {
	for _, document := range extendedForms {
		own := `{"operationType":"insert","fullDocument":` + document + `}`
		for event, options := range map[string]*cdc.Options{
			own: mongoOwn, strconv.Quote(own): mongoOwn, `{"operationType":"insert","fullDocument":` + strconv.Quote(document) + `}`: mongoOwn,
			`{"schema":{"type":"string","optional":false},"payload":` + strconv.Quote(own) + `}`: mongoOwn,
			`{"op":"c","after":` + strconv.Quote(document) + `}`:                                 debezium,
		} {
			expectChanges(t, changing(t, "_id.`$oid`:string", options), pairs(event),
				"_id* string, n long, i array<long>, f double, d decimal(38,22), at timestamp, b string, u string, min struct<`$minKey`:long>",
				`upsert {"_id":"5f","n":9007199254740993,"i":[1],"f":1.5,"d":0.1234567890123456789012,"at":"1969-12-31T23:59:59.999Z","b":"YWI=",`+
					`"u":"00010203-0405-0607-0809-0a0b0c0d0e0f","min":{"$minKey":1}}`)
		}
	}
}

func TestMongoDBThroughDebezium(t *testing.T) {
	const key, source = `{"id":"{\"$oid\": \"5f\"}"} =>`, `"source":{"collection":"c"}`
	update := func(description string) string {
		return key + `{"op":"u","after":null,` + source + `,"updateDescription":{` + description + `}}`
	}
	expectChanges(t, changing(t, "", debezium), pairs(
		key, key+`{"op":"c","after":"{\"_id\":{\"$oid\":\"5f\"},\"a\":{\"x\":1},\"l\":[1]}",`+source+`}`,
		update(`"updatedFields":"{\"a.y\":2,\"l\":[],\"a.x\":{\"$numberLong\":\"3\"}}","removedFields":["z"],"truncatedArrays":null`),
		key+`{"op":"d",`+source+`}`,
		update(`"updatedFields":"{\"l.0\":2}"`), update(`"truncatedArrays":[{"field":"l","size":0}]`), update(`"updatedFields":"{\"l.x\":2}"`),
	), "_id* string, a struct<x:long,y:long>, l array<long>",
		`delete {"_id":"5f"}`, `upsert {"_id":"5f","a":{"x":1},"l":[1]}`, `patch {"_id":"5f","a":{"x":3,"y":2},"l":[]} [[a y] [l] [a x] [z]]`, `delete {"_id":"5f"}`,
		`gap {"_id":"5f"}`, `gap {"_id":"5f"}`, `gap {"_id":"5f"}`, "dead: an element of an array", "dead: shortens an array", "dead: inside a column")
	expectChanges(t, changing(t, "", debezium), pairs(`{"op":"c","after":"{\"_id\":{\"a\":{\"$numberLong\":\"1\"}}}"}`, `{"id":"{\"a\": 1}"} =>`),
		"_id* json", `upsert {"_id":"{\"a\":1}"}`, `delete {"_id":"{\"a\":1}"}`)
}

func TestAPartialUpdateCannotReachIntoARescuedObject(t *testing.T) {
	update := func(description string) string {
		return `{"operationType":"update","documentKey":{"_id":1},"updateDescription":{` + description + `}}`
	}
	config := changing(t, "_id:long", mongoOwn)
	config.OtherColumns = "rescue"
	expectChanges(t, config, pairs(update(`"updatedFields":{"o":1}`), update(`"updatedFields":{"o.a":5}`), update(`"removedFields":["o.a"]`)),
		"_id* long", `patch {"_id":1,"_rescued":"{\"o\":1}"} [[o]]`, `gap {"_id":1}`, `gap {"_id":1}`, "dead: inside a column", "dead: inside a column")
}

func TestAMongoDBDeleteNeedsNoSource(t *testing.T) {
	const key = `{"id":"{\"$oid\": \"5f\"}"} =>`
	expectChanges(t, changing(t, "", debezium), pairs(key+`{"op":"c","after":"{\"_id\":{\"$oid\":\"5f\"}}"}`, key+`{"op":"d"}`),
		"_id* string", `upsert {"_id":"5f"}`, `delete {"_id":"5f"}`)
}

func TestEventsAreUnwrappedThoughTheirSchemaIsCutShort(t *testing.T) {
	for _, head := range []string{`{`, `{"schema":{},`, `{"schema":{"type":"struct","name":"t.Envelope"},`} {
		key := head + `"payload":{"id":1}} =>`
		expectChanges(t, changing(t, "", debezium), pairs(key+head+`"payload":{"op":"c","after":{"id":1,"v":2}}}`, key),
			"id* long, v long", `upsert {"id":1,"v":2}`, `delete {"id":1}`)
	}
}

// FuzzChanges wants any record to be counted once, and to leave a rank and a change for each row.
func FuzzChanges(f *testing.F) {
	f.Add([]byte(`{"id":1}`), []byte(`{"op":"u","after":{"id":1,"p":"BNI=","bio":["`+unchanged+`"]},"source":{"sequence":"[\"1\",\"2\"]"}}`))
	f.Add([]byte(`{"id":"1"}`), []byte(`{"op":"u","updateDescription":{"updatedFields":"{\"a.b\":1,\"a\":2}","removedFields":["c"]}}`))
	f.Add([]byte(`1`), []byte(`{"operationType":"update","documentKey":{"_id":1},"updateDescription":{"updatedFields":{"a.b":{"$date":1},"a.b":2}}}`))
	f.Add([]byte(`{"id":1}`), []byte(`{"op":"d","before":{"id":1,"p":{"scale":1,"value":"AA=="}},"source":{"file":"a.1","pos":1}}`))
	for _, document := range extendedForms {
		f.Add([]byte(`{"_id":1}`), []byte(`{"operationType":"insert","fullDocument":`+document+`}`))
	}
	configs := []decode.Config{changing(f, "id", nil), changing(f, "id,in.b:string", debezium), changing(f, "", debezium), changing(f, "", mongoOwn),
		changing(f, "", &cdc.Options{Type: cdc.Debezium, Mode: "history"}), changing(f, "", &cdc.Options{Type: cdc.MongoDB, Mode: "history"})}
	where := parsed[expr.Where](f, "a.b IS NULL")
	configs[0].OrderBy, configs[0].Where, configs[3].Where = &decode.KeyField{Path: expr.Path{"op"}}, &where, &where
	configs[2].Columns = []decode.Column{{Column: "p", Type: parsed[schema.Type](f, "decimal(10,2)")}}
	f.Fuzz(func(t *testing.T, key, value []byte) {
		for _, config := range configs {
			result, err := newDecoder(t, config, nil).NewWorker().Decode(context.Background(), decodetest.Runs([]record.Record{{Key: key, Value: value}, {Key: key}, {Key: key, Value: value}}))
			if errors.Is(err, fault.ErrFinal) {
				continue
			} else if err != nil {
				t.Fatal(err)
			}
			equal(t, "records", result.Counts.Loaded+result.Counts.Filtered+result.Counts.DeadLetters, 3)
			if ranks := result.Rows.Child(schema.RankColumn); ranks != nil {
				equal(t, "ranks and changes", [2]int{len(ranks.At), len(result.Changes)}, [2]int{result.Rows.Rows(), result.Rows.Rows()})
			}
			for _, c := range result.Rows.Children {
				for i := 1; i < len(c.At); i++ {
					if c.At[i] <= c.At[i-1] {
						t.Fatalf("%s has two values in one row", c.Field.Name)
					}
				}
			}
		}
	})
}
