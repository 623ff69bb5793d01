package connect_test

import (
	"fmt"
	"testing"

	"landfall/internal/decode"
	"landfall/internal/decode/connect"
	"landfall/internal/decode/decodetest"
	"landfall/internal/decode/json"
)

// envelope wraps a struct with the one field v, whose schema has the given keys.
func envelope(keys, value string) string {
	return fmt.Sprintf(`{"schema":{"type":"struct","fields":[{%s,"field":"v"}],"optional":false},"payload":{"v":%s}}`, keys, value)
}

const (
	cents = `"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}`
	day   = `"type":"int32","name":"org.apache.kafka.connect.data.Date"`
)

func TestTypes(t *testing.T) {
	named := func(name string) string { return `"type":"int64","name":"` + name + `"` }
	for _, c := range []struct{ keys, value, column, want string }{
		{`"type":"int8"`, "-8", "int", "-8"},
		{`"type":"int32"`, "3000000000", "int", `null | rescued {"v":3000000000}`},
		{`"type":"float"`, "0.1", "float", "0.1"},
		{`"type":"double"`, `"NaN"`, "double", `"NaN"`},
		{`"type":"string"`, `"2025-02-03"`, "string", `"2025-02-03"`},
		{`"type":"string","optional":true,"default":"basic"`, "null", "string", "null"},
		{`"type":"bytes"`, `"AP+A"`, "binary", `"AP+A"`},
		{cents, `"BNI="`, "decimal(38,2)", "12.34"},
		{cents, `"\/2o="`, "decimal(38,2)", "-1.50"},
		{cents, "12.3", "decimal(38,2)", "12.30"},
		{cents, `"!"`, "decimal(38,2)", `null | rescued {"v":"!"}`},
		{cents, `"AQAAAAAAAAAAAAAAAAAAAAAA"`, "decimal(38,2)", `null | rescued {"v":87112285931760246646623899502532662132736e-2}`},
		{`"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"-2","connect.decimal.precision":"4"}`, `"BNI="`, "decimal(6,0)", "123400"},
		{`"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"1","connect.decimal.precision":"5"}`, `"BNI="`, "decimal(5,1)", "123.4"},
		{`"type":"struct","name":"io.debezium.data.VariableScaleDecimal","fields":[]`, `{"scale":3,"value":"BNI="}`, "numeral", `"1.234"`},
		{day, "20122", "date", `"2025-02-03"`},
		{named("org.apache.kafka.connect.data.Time"), "14706080", "string", `"04:05:06.08"`},
		{named("org.apache.kafka.connect.data.Timestamp"), "-1", "timestamp", `"1969-12-31T23:59:59.999Z"`},
		{named("io.debezium.time.MicroTime"), "-3020399000000", "string", `"-838:59:59"`},
		{named("io.debezium.time.NanoTime"), "1", "string", `"00:00:00.000000001"`},
		{named("io.debezium.time.MicroTimestamp"), "1700000000000123", "timestamp_ntz", `"2023-11-14T22:13:20.000123"`},
		{named("io.debezium.time.NanoTimestamp"), "1700000000000000001", "timestamp_ntz", `"2023-11-14T22:13:20" | rescued {"v":"2023-11-14T22:13:20.000000001"}`},
		{named("io.debezium.time.MicroTimestamp"), "9223372036825200000", "timestamp_ntz", `null | rescued {"v":9223372036825200000}`},
		{`"type":"string","name":"io.debezium.time.ZonedTimestamp"`, `"2025-02-03T04:05:06+01:00"`, "timestamp", `"2025-02-03T03:05:06Z"`},
		{`"type":"string","name":"io.debezium.time.IsoTimestamp"`, `"2025-02-03T04:05:06+01:00"`, "timestamp", `"2025-02-03T03:05:06Z"`},
		{`"type":"array","items":{` + cents + `}`, `["BNI=",null]`, "array<decimal(38,2)>", "[12.34,null]"},
		{`"type":"map","keys":{"type":"string"},"values":{` + day + `}`, `{"a\n":0}`, "map<date>", `{"a\n":"1970-01-01"}`},
		{`"type":"map","keys":{` + day + `},"values":{` + cents + `}`, `[[1,"BNI="]]`, "map<decimal(38,2)>", `{"1970-01-02":12.34}`},
		{`"type":"map","keys":{"type":"int32"},"values":{"type":"int32"}`, `[[null,1]]`, "map<int>", `null | rescued {"v":[[null,1]]}`},
		{`"type":"map","keys":{"type":"array","items":{"type":"int32"}},"values":{` + day + `}`, `[[[1],0]]`, "array<struct<key:array<int>,value:date>>", `[{"key":[1],"value":"1970-01-01"}]`},
	} {
		record := envelope(c.keys, c.value) // twice, since the second is known by its head
		decodetest.Match(t, decodetest.Load(t, connect.Format{}, record, record), "v "+c.column, c.want, c.want)
	}
}

func TestEnvelopesInAnyLayout(t *testing.T) {
	const schema = `{"type":"struct","fields":[{` + day + `,"field":"v"}]}`
	decodetest.Match(t, decodetest.Load(t, connect.Format{},
		`{"schema":`+schema+`,"payload":{"v":1}}`,
		"\uFEFF{\r\n \"schema\" : "+schema+",\r\n \"payload\" : {\"more\":true,\"v\":2}\r\n}\r\n",
		`{"payload":{"v":3},"schema":`+schema+`}`,
		`{"schema":null,"payload":{"more":false}}`,
		`{"schema":`+schema+`,"payload":null}`,
		`{"schema":{"type":"string"},"payload":"x"}`,
		`{"schema":{"type":"string"},"payload":"x"`),
		"v date, value string, more bool", `"1970-01-02" | null | null`, `"1970-01-03" | null | true`, `"1970-01-04" | null | null`,
		"null | null | false", "null | null | null", `null | "x" | null`, "dead 6: not JSON...")
}

func TestNullPayloadIsATombstone(t *testing.T) {
	w := decodetest.Worker(t, decodetest.Of(connect.Format{}), decode.Options{Tombstones: "skip"})
	decodetest.Match(t, decodetest.Describe(t, w, `{"schema":null,"payload":null}`), "filtered 1")
}

func TestOtherRecordsStayAsTheyAre(t *testing.T) {
	const wrapped = `{"schema":{"type":"int32"},"payload":1}`
	for _, record := range []string{
		`{"schema":"v1","payload":{"a":1}}`, `{"schema":{"type":"int32"},"payload":1,"id":2}`, `{"schema":{"type":"int32"},"other":1}`,
		`{"schema":{"type":"record","name":"r","fields":[]},"payload":1}`, `{"schema":{"type":"string","maxLength":3},"payload":"x"}`, `{"payload":1}`, `"schema"`,
	} {
		s := connect.Format{}.NewScanner()
		_, _ = decodetest.Render(s, []byte(wrapped))
		if rows, err := decodetest.Render(s, []byte(record)); err != nil || string(rows[0].Text) != record && record[0] == '{' {
			t.Errorf("%s became %q, %v", record, rows, err)
		}
	}
	decodetest.Match(t, decodetest.Load(t, connect.Options{Connect: new(false)}.Format(), wrapped), "schema struct<type:string>, payload long", `{"type":"int32"} | 1`)
}

func TestRecordsCostNoAllocations(t *testing.T) {
	decodetest.NoAllocations(t, decodetest.Of(connect.Format{}), decodetest.Values(envelope(cents, `"BNI="`))[0])
	decodetest.NoAllocations(t, decodetest.Of(connect.Format{}), decodetest.Values(`{"schema":"v1","payload":{"a":1}}`)[0])
}

// FuzzEnvelopes checks that only JSON passes, and that an earlier record changes nothing.
func FuzzEnvelopes(f *testing.F) {
	f.Add(envelope(cents, `"BNI="`), envelope(cents, "1"))
	f.Add(envelope(`"type":"map","keys":{`+day+`},"values":{"type":"array","items":{`+cents+`}}`, `[[1,["BNI="]]]`), `{"payload":1,"schema":null}`)
	f.Fuzz(func(t *testing.T, earlier, record string) {
		used := connect.Format{}.NewScanner()
		_, _ = decodetest.Render(used, []byte(earlier))
		got, err := decodetest.Render(used, []byte(record))
		want, _ := decodetest.Render(connect.Format{}.NewScanner(), []byte(record))
		_, plainErr := decodetest.Render(json.Format{}.NewScanner(), []byte(record))
		if (err == nil) != (plainErr == nil) || err == nil && fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("got %q, %v; want %q, %v", got, err, want, plainErr)
		}
		decodetest.Load(t, connect.Format{}, record)
	})
}
