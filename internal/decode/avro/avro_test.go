package avro_test

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	library "github.com/twmb/avro"

	"landfall/internal/decode"
	"landfall/internal/decode/avro"
	"landfall/internal/decode/decodetest"
	"landfall/internal/registry"
)

func long(v int64) string  { return string(binary.AppendVarint(nil, v)) }
func text(v string) string { return long(int64(len(v))) + v }
func double(v float64) string {
	return string(binary.LittleEndian.AppendUint64(nil, math.Float64bits(v)))
}

// recordOf returns a record whose fields, a, b and so on, have the given types.
func recordOf(name string, types ...string) string {
	for i, t := range types {
		types[i] = fmt.Sprintf(`{"name":"%c","type":%s}`, 'a'+i, t)
	}
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(types, ","))
}

func logical(base, name string) string {
	return fmt.Sprintf(`{"type":%q,"logicalType":%q}`, base, name)
}

func compile(t testing.TB, schema string, references ...registry.Reference) decode.Formats {
	t.Helper()
	f, err := avro.Compile(registry.Document{Name: "s", Text: schema, References: references})
	if err != nil {
		t.Fatal(err)
	}
	return decode.Formats{Value: f}
}

func TestValuesLandAsDeclared(t *testing.T) {
	for name, c := range map[string]struct {
		schema       string
		values, want []string
	}{
		"null is not the default": {`{"type":"record","name":"R","fields":[{"name":"tier","type":["string","null"],"default":"basic"}]}`,
			[]string{long(1), long(0) + text("gold")}, []string{"tier string", `{"tier":null}`, `{"tier":"gold"}`}},
		"a decimal of 64 digits": {recordOf("R", `["null",{"type":"bytes","logicalType":"decimal","precision":64,"scale":2}]`),
			[]string{long(1) + text("\xff\x6a"), long(1) + text("\x01"+strings.Repeat("\x00", 17))},
			[]string{"a decimal(38,2)", `{"a":-1.50}`, `{"a":null,"_rescued":"{\"a\":87112285931760246646623899502532662132736e-2}"}`}},
		"other decimals": {recordOf("R", `{"type":"fixed","name":"F","size":2,"logicalType":"decimal","precision":4}`, logical("bytes", "big-decimal")),
			[]string{"\xff\xfe" + text(text("\x04\xd2")+long(3))}, []string{"a decimal(4,0), b numeral", `{"a":-2,"b":"1.234"}`}},
		"infinity and NaN": {recordOf("R", `"double"`), []string{double(2), double(math.Inf(1)), double(math.NaN())},
			[]string{"a double", `{"a":2.0}`, `{"a":"Infinity"}`, `{"a":"NaN"}`}},
		"bytes and UUIDs": {recordOf("R", `"bytes"`, logical("string", "uuid"), `{"type":"fixed","name":"U","size":16,"logicalType":"uuid"}`),
			[]string{text("\x00\xff\x80") + text("x-y") + "0123456789abcdef"},
			[]string{"a binary, b string, c string", `{"a":"AP+A","b":"x-y","c":"30313233-3435-3637-3839-616263646566"}`}},
		"times": {recordOf("R", logical("int", "date"), logical("int", "time-millis"), logical("long", "time-micros"), logical("long", "timestamp-millis"), logical("long", "local-timestamp-micros")),
			[]string{long(-1) + long(3_723_004) + long(-90_000_000_000) + long(-1) + long(1)},
			[]string{"a date, b string, c string, d timestamp, e timestamp_ntz",
				`{"a":"1969-12-31","b":"01:02:03.004","c":"-25:00:00","d":"1969-12-31T23:59:59.999Z","e":"1970-01-01T00:00:00.000001"}`}},
		"nanoseconds and the end of time": {recordOf("R", logical("long", "timestamp-nanos"), logical("long", "timestamp-millis")), []string{long(1001) + long(math.MaxInt64)},
			[]string{"a timestamp, b timestamp", `{"a":"1970-01-01T00:00:00.000001Z","b":null,"_rescued":"{\"a\":\"1970-01-01T00:00:00.000001001Z\",\"b\":9223372036854775807}"}`}},
		"a duration": {recordOf("R", `{"type":"fixed","name":"D","size":12,"logicalType":"duration"}`), []string{"\x01\x00\x00\x00\x02\x00\x00\x00\xff\xff\xff\xff"},
			[]string{"a struct<months:long,days:long,milliseconds:long>", `{"a":{"months":1,"days":2,"milliseconds":4294967295}}`}},
		"Connect's names": {recordOf("R", `{"type":"long","connect.name":"io.debezium.time.MicroTimestamp"}`,
			`{"type":"bytes","connect.name":"org.apache.kafka.connect.data.Decimal","connect.parameters":{"scale":"2"}}`,
			`{"type":"record","name":"V","connect.name":"io.debezium.data.VariableScaleDecimal","fields":[{"name":"scale","type":"int"},{"name":"value","type":"bytes"}]}`, `"V"`,
			`{"type":"string","connect.name":"io.debezium.time.ZonedTimestamp"}`),
			[]string{long(1) + text("\x04\xd2") + long(1) + text("\x0f") + long(0) + text("\x07") + text("2025-01-01T01:00:00+01:00")},
			[]string{"a timestamp_ntz, b decimal(38,2), c numeral, d numeral, e timestamp", `{"a":"1970-01-01T00:00:00.000001","b":12.34,"c":"1.5","d":"7","e":"2025-01-01T00:00:00Z"}`}},
		"what Java lets pass": {"// A comment.\r\n" + `{"type":"record", /* "x" */ "name":"R","doc":"http://x","fields":[{"name":"a-b","type":{"type":"string","logicalType":"decimal"},"default":null}]}`,
			[]string{text("x")}, []string{"a-b string", `{"a-b":"x"}`}},
		"a union": {recordOf("R", `["null","long","string",`+recordOf("x.P", `"int"`)+`]`), []string{long(0), long(1) + long(5), long(3) + long(6)},
			[]string{"a struct<long:long,string:string,P:struct<a:int>>", `{"a":null}`, `{"a":{"long":5,"string":null,"P":null}}`, `{"a":{"long":null,"string":null,"P":{"a":6}}}`}},
		"recursion": {recordOf("n.R", `"int"`, `["null","R"]`), []string{long(1) + long(1) + long(2) + long(1) + long(3) + long(0)},
			[]string{"a int, b json", `{"a":1,"b":"{\"a\":2,\"b\":{\"a\":3,\"b\":null}}"}`}},
		"blocks": {recordOf("R", `{"type":"array","items":"int"}`, `{"type":"map","values":{"type":"enum","name":"E","symbols":["X","Y"]}}`),
			[]string{long(-2) + long(2) + long(1) + long(2) + long(1) + long(3) + long(0) + long(1) + text("k") + long(1) + long(0)},
			[]string{"a array<int>, b map<string>", `{"a":[1,2,3],"b":{"k":"Y"}}`}},
		"no record": {`"bytes"`, []string{text("\xff")}, []string{"value binary", `{"value":"/w=="}`}},
		"bad records": {recordOf("R", `"string"`, `"boolean"`, `["null","int"]`),
			[]string{"", text("\xff") + "\x00\x00", text("") + "\x00\x00!", long(-1), long(1 << 60), "\x00\x02", "\x00\x00" + long(2), "\x00\x00" + long(1) + long(1<<31), strings.Repeat("\xff", 11)},
			[]string{"", "dead: nor a tombstone", `dead: in field "a", a string is not UTF-8`, "dead: 1 bytes are left over", "dead: end too soon", "dead: end too soon",
				"dead: 2 is not a boolean", "dead: no branch 2", "dead: too large for an int", "dead: more than 64 bits"}},
		"huge counts": {recordOf("R", `{"type":"array","items":"null"}`), []string{long(1 << 40), long(math.MinInt64) + long(0)},
			[]string{"", "dead: the limit for its size", "dead: the limit for its size"}},
		"depth":  {recordOf("R", `["null","R"]`), []string{strings.Repeat(long(1), 300) + long(0)}, []string{"", "dead: 256 levels, which is the limit"}},
		"no end": {recordOf("R", `"R"`), []string{"x"}, []string{"", "dead: 256 levels, which is the limit"}},
	} {
		t.Run(name, func(t *testing.T) {
			decodetest.Expect(t, compile(t, c.schema), decodetest.Values(c.values...), c.want...)
		})
	}
}

func TestRecordsOfAUnionShareTheRow(t *testing.T) {
	formats := compile(t, `["shop.Paid","shop.Sent"]`,
		registry.Reference{Name: "shop.Paid", Text: recordOf("shop.Paid", `"string"`, `"int"`, `"int"`)},
		registry.Reference{Name: "shop.Sent", Text: recordOf("shop.Sent", `"string"`, `"long"`, `"string"`)})
	decodetest.Expect(t, formats, decodetest.Values(long(0)+text("x")+long(1)+long(2), long(1)+text("y")+long(1<<40)+text("2")),
		"_record string, a string, b long, c json", `{"_record":"shop.Paid","a":"x","b":1,"c":"2"}`, `{"_record":"shop.Sent","a":"y","b":1099511627776,"c":"\"2\""}`)
}

func TestASchemaThatDoublesAtEachLevelIsBounded(t *testing.T) {
	schema := recordOf("R0", `"null"`)
	for i := range 60 {
		schema = recordOf(fmt.Sprint("R", i+1), schema, fmt.Sprintf(`"R%d"`, i))
	}
	decodetest.Expect(t, compile(t, schema), decodetest.Values("x"), "", "dead: the limit for its size")
}

var fuzzed = recordOf("R", `"int"`, `["null","string"]`, `{"type":"array","items":"long"}`, `{"type":"map","values":["boolean","null"]}`,
	`"bytes"`, `{"type":"enum","name":"E","symbols":["X","Y"]}`, `{"type":"fixed","name":"F","size":2}`, `["null","R"]`)

var fuzzSeed = long(-7) + long(1) + text("né") + long(2) + long(1<<50) + long(0) + long(0) + long(1) + text("k") + long(0) + "\x01" + long(0) + text("\xff") + long(1) + "ab"

func TestRecordsCostNoAllocations(t *testing.T) {
	decodetest.NoAllocations(t, compile(t, fuzzed), decodetest.Values(fuzzSeed + long(1) + fuzzSeed + long(0))[0])
}

func FuzzAgainstALibrary(f *testing.F) {
	f.Add([]byte(fuzzSeed + long(0)))
	f.Add([]byte(fuzzSeed + long(1) + fuzzSeed + long(0)))
	scanner, reference := compile(f, fuzzed).Value.NewScanner(), library.MustParse(fuzzed)
	f.Fuzz(func(t *testing.T, data []byte) {
		rows, err := decodetest.Render(scanner, data)
		got := rows[0].Text
		var value any
		rest, refused := reference.Decode(data, &value)
		if refused != nil || len(rest) > 0 {
			// The library also refuses a small int that is padded to over five bytes.
			if err == nil && (refused == nil || !strings.Contains(refused.Error(), "overflow")) {
				t.Fatalf("got %s; the library leaves %d bytes and says %v", got, len(rest), refused)
			}
			return
		}
		if err != nil {
			stricter := !utf8.Valid(data) && strings.Contains(err.Error(), "UTF-8") || strings.Contains(err.Error(), "not a boolean") || strings.Contains(err.Error(), "deeper")
			if !stricter {
				t.Fatalf("%v; the library reads %v", err, value)
			}
			return
		}
		if want, _ := json.Marshal(value); !reflect.DeepEqual(parse(t, got), parse(t, want)) {
			t.Fatalf("got %s, want %s", got, want)
		}
	})
}

func parse(t *testing.T, text []byte) (v any) {
	decoder := json.NewDecoder(strings.NewReader(string(text)))
	if decoder.UseNumber(); decoder.Decode(&v) != nil {
		t.Fatalf("not JSON: %s", text)
	}
	return v
}
