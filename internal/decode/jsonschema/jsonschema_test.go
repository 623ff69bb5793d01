package jsonschema

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"landfall/internal/decode/decodetest"
	"landfall/internal/decode/plan"
	"landfall/internal/registry"
)

func mustCompile(t testing.TB, doc registry.Document) plan.Format {
	t.Helper()
	doc.Name = "schema 7"
	f, err := Compile(doc)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestDeclaredTypes(t *testing.T) {
	for _, c := range []struct{ schema, value, column, want string }{
		{`{"type":"integer"}`, "2.0", "long", "2"},
		{`{"type":"integer"}`, "99999999999999999999", "long", `null | rescued {"v":99999999999999999999}`},
		{`{"type":"integer","maximum":18446744073709551615}`, "18446744073709551615", "decimal(38,0)", "18446744073709551615"},
		{`{"type":"number"}`, "1", "double", "1.0"},
		{`{"type":"number"}`, "9007199254740993", "double", `9007199254740992.0 | rescued {"v":9007199254740993}`},
		{`{"type":"string"}`, `"2025-02-03"`, "string", `"2025-02-03"`},
		{`{"type":"string","format":"date"}`, `"2025-02-03"`, "date", `"2025-02-03"`},
		{`{"anyOf":[{"type":"string","format":"date-time"},{"type":"null"}]}`, `"2025-02-03T04:05:06+01:00"`, "timestamp", `"2025-02-03T03:05:06Z"`},
		{`{"type":"string","format":"date-time"}`, `"soon"`, "timestamp", `null | rescued {"v":"soon"}`},
		{`{"anyOf":[{"type":"string","format":"date"},{"type":"string"}]}`, `"x"`, "string", `"x"`},
		{`{"type":["string","null"],"default":"basic"}`, "null", "string", "null"},
		{`{"enum":["a","b",null]}`, `"a"`, "string", `"a"`},
		{`{"type":["string","integer","null"]}`, `"7"`, "struct<number:long,string:string>", `{"number":null,"string":"7"}`},
		{`{"oneOf":[{"type":"boolean"},{"type":"object"}]}`, `{"a":1}`, "struct<boolean:bool,object:struct<a:long>>", `{"boolean":null,"object":{"a":1}}`},
		{`{"type":"array","items":{"$ref":"#/$defs/a~1b%20c"}}`, `[{"z":1}]`, "array<struct<z:double,a:date>>", `[{"z":1.0,"a":null}]`},
		{`{"allOf":[{"$ref":"#/$defs/a~1b%20c"},{"properties":{"b":{"type":"boolean"}}}]}`, `{"x":1}`, "struct<z:double,a:date,b:bool,x:long>", `{"z":null,"a":null,"b":null,"x":1}`},
		{`{"type":"object","additionalProperties":{"type":"integer"}}`, `{"a":1}`, "map<long>", `{"a":1}`},
		{`{"type":"array"}`, "[1]", "array<long>", "[1]"},
		{`{}`, "1", "long", "1"},
		{`{"type":"array","items":{"$ref":"#"}}`, `[{"v":[{"v":[]}]}]`, "array<json>", `["{\"v\":[{\"v\":[]}]}"]`},
		{`{"type":"integer","connect.type":"int16"}`, "1", "int", "1"},
		{`{"type":"string","connect.type":"bytes"}`, `"AP+A"`, "binary", `"AP+A"`},
		{`{"oneOf":[{"type":"null"},{"type":"integer","title":"org.apache.kafka.connect.data.Timestamp","connect.type":"int64"}]}`, "1", "timestamp", `"1970-01-01T00:00:00.001Z"`},
		{`{"type":"number","title":"org.apache.kafka.connect.data.Decimal","connect.type":"bytes","connect.parameters":{"scale":"2"}}`, "1.5", "decimal(38,2)", "1.50"},
		{`{"type":"object","properties":{"b":{"type":"boolean","connect.index":1},"a":{"type":"string","connect.index":0}}}`, "{}", "struct<a:string,b:bool>", `{"a":null,"b":null}`},
	} {
		text := `{"type":"object","properties":{"v":` + c.schema + `},"$defs":{"a/b c":{"properties":{"z":{"type":"number"},"a":{"type":"string","format":"date"}}}}}`
		decodetest.Match(t, decodetest.Load(t, mustCompile(t, registry.Document{Text: text}), `{"v":`+c.value+`}`), "v "+c.column, c.want)
	}
}

const order = `{"$schema":"https://json-schema.org/draft/2020-12/schema","type":"object","required":["id"],"additionalProperties":false,"properties":{
	"id":{"type":"integer","minimum":1},"code":{"type":"string","pattern":"^[A-Z]{2}$"},"user":{"type":"string","pattern":"^(?!root)"},
	"items":{"type":"array","items":{"type":"object","properties":{"price":{"type":"number","multipleOf":0.01}}}}}}`

func TestInvalidRecordsAreDeadLettersWithTheirPath(t *testing.T) {
	decodetest.Match(t, decodetest.Load(t, mustCompile(t, registry.Document{Text: order}),
		`{"id":1,"code":"DE","user":"me"}`, `{}`, `{"id":"1"}`, `{"id":0,"code":"de"}`, `{"id":1,"items":[{},{"price":0.001}]}`, `{"id":1,"x":1}`, `{"id":1,"user":"root"}`, `{"id":`, `{"id":1e999999999}`),
		"id long, code string, user string, items array<struct<price:double>>", `1 | "DE" | "me" | null`,
		"dead 1: not valid under schema 7: the record: missing property 'id'",
		"dead 2: ...id: got string, want integer", "dead 3: ...code: 'de' does not match pattern...; id: minimum...", "dead 4: ...items[1].price: multipleOf...",
		"dead 5: ...additional properties 'x' not allowed", "dead 6: ...user: 'root' does not match...", "dead 7: not JSON...", "dead 8: ...the limit for validation")
}

func TestCommonRecordsNeverReachTheLibrary(t *testing.T) {
	decodetest.NoAllocations(t, decodetest.Of(mustCompile(t, registry.Document{Text: order})), decodetest.Values(`{"code":"DE","id":1,"items":[{"price":19.99}]}`)[0])
}

func TestEventTypesShareTheirColumns(t *testing.T) {
	event := func(name, field string) registry.Reference {
		return registry.Reference{Name: name, Text: `{"type":"object","required":["` + field + `"],"properties":{"shop":{"type":"string"},"` + field + `":{"type":"integer"}}}`}
	}
	f := mustCompile(t, registry.Document{
		Text:       `{"$id":"https://shop.example/events/all.json","oneOf":[{"$ref":"paid.json"},{"$ref":"https://shop.example/sent"}]}`,
		References: []registry.Reference{event("paid.json", "cents"), event("https://shop.example/sent", "parcels")},
	})
	decodetest.Match(t, decodetest.Load(t, f, `{"shop":"a","cents":1}`, `{"shop":"b","parcels":2}`), "shop string, cents long, parcels long", `"a" | 1 | null`, `"b" | null | 2`)
}

func TestReferencesAreReadBesideTheFile(t *testing.T) {
	load := func(name string) (string, error) {
		if text, ok := map[string]string{"sub/a b.json": `{"$ref":"../../day.json"}`, "../day.json": `{"type":"string","format":"date"}`}[name]; ok {
			return text, nil
		}
		return "", fs.ErrNotExist
	}
	for _, id := range []string{"", `"$id":"https://shop.example/schemas/order.json",`} {
		f := mustCompile(t, registry.Document{Text: `{` + id + `"properties":{"v":{"$ref":"sub/a%20b.json"}}}`, Load: load})
		decodetest.Match(t, decodetest.Load(t, f, `{"v":"2025-02-03"}`), "v date", `"2025-02-03"`)
	}
	for text, want := range map[string]string{
		`{"$ref":"https://shop.example/a.json"}`: "...no schema is fetched from a URL...",
		`{"$ref":"file:///a.json"}`:              "...no schema is fetched from a URL...",
		`{"$ref":"gone.json"}`:                   `..."gone.json"...does not exist`,
		`{"properties":{"a":{"type":"text"}}}`:   "not a valid JSON Schema: properties.a.type: ...",
		`{"type":"object",}`:                     "not JSON...",
	} {
		_, err := Compile(registry.Document{Text: text, Load: load})
		decodetest.Match(t, []string{fmt.Sprint(err)}, want)
	}
}

func TestReferencesThatMultiplyOrLoopEnd(t *testing.T) {
	var defs []string
	for i := range 40 {
		defs = append(defs, fmt.Sprintf(`"d%d":{"type":"object","properties":{"a":{"$ref":"#/$defs/d%d"},"b":{"$ref":"#/$defs/d%[2]d"}}}`, i, i+1))
	}
	wide := mustCompile(t, registry.Document{Text: `{"$ref":"#/$defs/d0","$defs":{` + strings.Join(defs, ",") + `,"d40":{"type":"string"}}}`})
	decodetest.Match(t, decodetest.Load(t, wide, "{}"), "a struct<...", "null...")
	decodetest.Match(t, decodetest.Load(t, mustCompile(t, registry.Document{Text: `{"allOf":[{"$ref":"#"}]}`}), "{}"), "dead 0: ...cycle...")
}

func TestUnionsThatRecurAreNotFollowedForEver(t *testing.T) {
	branch := func(name string) string {
		return `{"type":"object","required":["` + name + `"],"properties":{"in":{"$ref":"#"}}}`
	}
	f := mustCompile(t, registry.Document{Text: `{"oneOf":[` + branch("a") + "," + branch("b") + `]}`})
	nest := func(core string) string {
		return strings.Repeat(`{"a":1,"in":`, 100) + core + strings.Repeat("}", 100)
	}
	decodetest.Match(t, decodetest.Load(t, f, nest(`{"b":1}`), nest("{}")), "in json, a long", "... | 1", "dead 1: ...steps, which is the limit")
}
