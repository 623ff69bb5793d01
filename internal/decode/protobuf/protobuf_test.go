package protobuf

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"landfall/internal/decode"
	"landfall/internal/decode/decodetest"
	"landfall/internal/registry"
	"landfall/internal/scalar"
)

const proto3 = `syntax = "proto3"; `

// open returns the format of the message M, and its descriptor.
func open(t testing.TB, source string) (decode.Formats, protoreflect.MessageDescriptor) {
	t.Helper()
	doc := registry.Document{Name: "s", Text: source}
	f, err := CompileMessage(doc, "M")
	if err != nil {
		t.Fatal(err)
	}
	file, _ := link(doc)
	return decode.Formats{Value: f}, file.Messages().ByName("M")
}

// encode has the library write messages given as text. Those joined by + are written end
// to end, and one that starts with = is bytes already.
func encode(t testing.TB, d protoreflect.MessageDescriptor, text string) (wire string) {
	t.Helper()
	if raw, ok := strings.CutPrefix(text, "="); ok {
		return raw
	}
	for part := range strings.SplitSeq(text, " + ") {
		m := dynamicpb.NewMessage(d)
		if err := prototext.Unmarshal([]byte(part), m); err != nil {
			t.Fatal(err)
		}
		data, _ := proto.MarshalOptions{Deterministic: true}.Marshal(m)
		wire += string(data)
	}
	return wire
}

func TestValuesLandAsDeclared(t *testing.T) {
	deep := ""
	for range 300 {
		deep = "\x0a" + string(protowire.AppendString(nil, deep))
	}
	for name, c := range map[string]struct {
		source       string
		values, want []string
	}{
		"presence": {proto3 + `message M { int32 a = 1; optional int32 b = 2; uint64 c = 3; }`, []string{"c: 18446744073709551615", "b: 0"},
			[]string{"a int, b int, c decimal(20,0)", `{"a":0,"b":null,"c":18446744073709551615}`, `{"a":0,"b":0,"c":0}`}},
		"proto2": {`syntax = "proto2"; message M { required sint32 a = 1; optional string b = 2 [default = "x"]; repeated group G = 3 { optional fixed32 c = 4; } }`,
			[]string{"a: -1 G { c: 4294967295 } G {}", "=\x12\x00"},
			[]string{"a int, b string, g array<struct<c:long>>", `{"a":-1,"b":null,"g":[{"c":4294967295},{"c":null}]}`, "dead: the required field M.a is missing"}},
		"editions": {`edition = "2023"; message M { int32 a = 1; int32 b = 2 [features.field_presence = IMPLICIT]; N c = 3 [features.message_encoding = DELIMITED]; } message N { bool d = 1; }`,
			[]string{"c { d: true }"}, []string{"a int, b int, c struct<d:bool>", `{"a":null,"b":0,"c":{"d":true}}`}},
		"a fieldless arm": {proto3 + `message M { oneof o { Ping ping = 1; string s = 2; } repeated Ping all = 3; } message Ping {}`, []string{"ping {}", "", `ping {} + s: ""`},
			[]string{"s string", `{"s":null,"_rescued":"{\"ping\":{}}"}`, `{"s":null}`, `{"s":""}`}},
		"recursion": {proto3 + `message M { string name = 1; repeated M folders = 2; }`, []string{`name: "a" folders { name: "b" folders { name: "c" } }`},
			[]string{"name string, folders array<json>", `{"name":"a","folders":["{\"name\":\"b\",\"folders\":[{\"name\":\"c\",\"folders\":[]}]}"]}`}},
		"merging": {proto3 + `message M { int32 a = 1; N n = 2; repeated int32 r = 3; map<sint64, string> m = 4; } message N { int32 x = 1; int32 y = 2; }`,
			[]string{`a: 1 n { x: 1 } r: 1 m { key: -1 value: "old" } + a: 2 n { y: 2 } r: [2, 3] m { key: -1 value: "new" } m { key: 5 }`, "=\x18\x01\x1a\x01\x02\x18\x03"},
			[]string{"a int, n struct<x:int,y:int>, r array<int>, m map<string>", `{"a":2,"n":{"x":1,"y":2},"r":[1,2,3],"m":{"-1":"new","5":""}}`, `{"a":0,"n":null,"r":[1,2,3],"m":{}}`}},
		"a map as a registry spells it": {proto3 + `message M { repeated .M.TagsEntry tags = 1; message TagsEntry { option map_entry = true; string key = 1; int32 value = 2; } }`,
			[]string{"=\x0a\x05\x0a\x01k\x10\x07"}, []string{"tags map<int>", `{"tags":{"k":7}}`}},
		"the unknown": {proto3 + `message M { E e = 1; } enum E { A = 0; }`, []string{"e: 7", "=\x10\x01\x0a\x00"},
			[]string{"e string", `{"e":"7"}`, `{"e":"A","_rescued":"{\"_unknown_fields\":\"EAEKAA==\"}"}`}},
		"Google's types": {proto3 + `import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto"; import "google/protobuf/struct.proto";
			import "google/type/date.proto"; import "google/type/timeofday.proto";
			message M { google.protobuf.Timestamp t = 1; google.protobuf.Int64Value w = 2; google.protobuf.Struct s = 3; google.type.Date d = 4; google.type.TimeOfDay c = 5; }`,
			[]string{`t { seconds: -1 nanos: 1000 } w {} d { year: 2024 month: 2 day: 29 } c { hours: 1 nanos: 5 }
				s { fields { key: "k" value { list_value { values { null_value: 0 } values { number_value: 1.5 } values { struct_value {} } } } } }`, "d { month: 2 day: 30 }"},
			[]string{"t timestamp, w long, s json, d date, c string", `{"t":"1969-12-31T23:59:59.000001Z","w":0,"s":"{\"k\":[null,1.5,{}]}","d":"2024-02-29","c":"01:00:00.000000005"}`,
				`{"t":null,"w":null,"s":null,"d":null,"c":null,"_rescued":"{\"d\":{\"year\":0,\"month\":2,\"day\":30}}"}`}},
		"Confluent's decimals": {proto3 + `import "confluent/meta.proto"; import "confluent/type/decimal.proto"; message M { confluent.type.Decimal b = 2;
			confluent.type.Decimal a = 1 [(confluent.field_meta) = { params: [{ key: "precision", value: "8" }, { key: "scale", value: "2" }] }]; }`,
			[]string{`a { value: "\xf1" scale: 1 } b { value: "\x04\xd2" scale: 3 }`}, []string{"b numeral, a decimal(8,2)", `{"b":"1.234","a":-1.50}`}},
		"bad records": {proto3 + `message M { M m = 1; string s = 2; repeated double r = 3; }`, []string{"=\x12\x01\xff", "=\x12\x05a", "=\x00", "=\x1a\x01a", "=" + deep},
			[]string{"", "dead: M.s is not UTF-8", "dead: malformed or cut short", "dead: starts no field of M", "dead: M.r is cut short", "dead: 256 levels, which is the limit"}},
	} {
		t.Run(name, func(t *testing.T) {
			formats, d := open(t, c.source)
			for i, text := range c.values {
				c.values[i] = encode(t, d, text)
			}
			decodetest.Expect(t, formats, decodetest.Values(c.values...), c.want...)
		})
	}
}

func TestASchemaThatDoublesAtEachLevelIsBounded(t *testing.T) {
	source := proto3 + "message M { M1 a = 1; int32 n = 2; } message M60 { int32 n = 1; }"
	for i := 1; i < 60; i++ {
		source += fmt.Sprintf("message M%d { M%d a = 1; M%[2]d b = 2; }", i, i+1)
	}
	formats, _ := open(t, source)
	if result, err := decodetest.Worker(t, formats, decode.Options{}).Decode(t.Context(), decodetest.Runs(decodetest.Values("\x10\x01"))); err != nil || result.Counts.Rows != 1 {
		t.Errorf("got %+v, %v", result.Counts, err)
	}
}

func TestMessagesAreFoundByNameOrIndex(t *testing.T) {
	doc := registry.Document{Name: "s", Text: proto3 + `package p; message Line {} message Order { Line l = 1; message Note {} map<string, Line> by_name = 2; optional int32 a_b = 3; }`}
	for name, want := range map[string]string{"": "p.Order", "Line": "p.Line", ".p.Order.Note": "p.Order.Note", "ine": ""} {
		if f, err := CompileMessage(doc, name); want == "" != errors.Is(err, ErrWhichMessage) || err == nil && f.(*format).only.name != want {
			t.Errorf("%q: got %v, want %s", name, err, want)
		}
	}
	file, _ := link(doc)
	generated := protodesc.ToFileDescriptorProto(file)
	for _, f := range generated.MessageType[1].Field {
		f.JsonName = nil // as in generated code
	}
	descriptor, _ := proto.Marshal(generated)
	f, err := Compile(registry.Document{Name: "s", Text: base64.StdEncoding.EncodeToString(descriptor)})
	if err != nil {
		t.Fatal(err)
	}
	for indexes, want := range map[string]string{"\x00": "p.Line", "\x02\x02": "p.Order", "\x04\x02\x00": "p.Order.Note", "\x02\x04": "", "\x02\x01": "", "\x04\x02": "", "": ""} {
		s := f.NewScanner().(*scanner)
		if rest, err := s.Pick([]byte(indexes)); want == "" != (err != nil) || err == nil && (s.chosen.name != want || len(rest) > 0) {
			t.Errorf("%q: got %v, want %s", indexes, err, want)
		}
	}
}

const fuzzed = proto3 + `enum E { A = 0; B = 1; } message M {
	int32 a = 1; sint64 b = 2; uint64 c = 3; float d = 4; string e = 5; bytes f = 6; optional bool g = 7; E h = 8; M m = 9;
	repeated sint32 r = 10; repeated M rm = 11; map<string, M> sm = 12; map<uint32, double> ud = 13; oneof o { M om = 14; sfixed32 of = 15; } repeated fixed64 far = 5000; }`

const fuzzSeed = `a: -1 b: -2 c: 3 d: 1.5 e: "né" f: "\xff" g: false h: B r: [1, -1] ud { key: 2 value: 0.1 } ud { key: 1 } far: 1 + m { a: 1 } rm {} sm { key: "k" value { a: 1 } } of: 1 + om { a: 1 } + om { b: 1 }`

func TestRecordsCostNoAllocations(t *testing.T) {
	formats, d := open(t, fuzzed)
	decodetest.NoAllocations(t, formats, decodetest.Values(encode(t, d, fuzzSeed))[0])
}

func FuzzAgainstALibrary(f *testing.F) {
	formats, d := open(f, fuzzed)
	f.Add([]byte(encode(f, d, fuzzSeed)))
	scanner := formats.Value.NewScanner()
	f.Fuzz(func(t *testing.T, data []byte) {
		rows, err := decodetest.Render(scanner, data)
		got := rows[0].Text
		m := dynamicpb.NewMessage(d)
		if !unmarshals(data, m) || err != nil && (strings.Contains(err.Error(), "more than a key") || strings.Contains(err.Error(), "deeper")) {
			return // the library also checks values that later ones replace
		}
		var parsed any
		decoder := json.NewDecoder(strings.NewReader(string(got)))
		if decoder.UseNumber(); err != nil || decoder.Decode(&parsed) != nil || !reflect.DeepEqual(flagUnknown(parsed), plain(m)) {
			t.Fatalf("got %s, %v; want %v", got, err, plain(m))
		}
	})
}

// unmarshals also survives the library's panic over a map's key that comes twice, in two wire types.
func unmarshals(data []byte, m proto.Message) (ok bool) {
	defer func() { _ = recover() }()
	return proto.Unmarshal(data, m) == nil
}

// flagUnknown leaves only the presence of unknown fields, whose tags the library may rewrite.
func flagUnknown(v any) any {
	switch v := v.(type) {
	case []any:
		for _, element := range v {
			flagUnknown(element)
		}
	case map[string]any:
		for name, field := range v {
			if _, text := flagUnknown(field).(string); text && name == unknownFields.String() {
				v[name] = true
			}
		}
	}
	return v
}

func plain(m protoreflect.Message) map[string]any {
	object := map[string]any{}
	for i := range m.Descriptor().Fields().Len() {
		f := m.Descriptor().Fields().Get(i)
		switch name, v := string(f.Name()), m.Get(f); {
		case f.IsMap():
			entries := map[string]any{}
			v.Map().Range(func(key protoreflect.MapKey, v protoreflect.Value) bool {
				entries[key.String()] = plainValue(f.MapValue(), v)
				return true
			})
			object[name] = entries
		case f.IsList():
			list := []any{}
			for i := range v.List().Len() {
				list = append(list, plainValue(f, v.List().Get(i)))
			}
			object[name] = list
		case f.HasPresence() && !m.Has(f):
			object[name] = nil
		default:
			object[name] = plainValue(f, v)
		}
	}
	if len(m.GetUnknown()) > 0 {
		object[unknownFields.String()] = true
	}
	return object
}

func plainValue(f protoreflect.FieldDescriptor, value protoreflect.Value) any {
	switch v := value.Interface().(type) {
	case protoreflect.Message:
		return plain(v)
	case string, bool:
		return v
	case []byte:
		return base64.StdEncoding.EncodeToString(v)
	case float32, float64:
		text := string(scalar.AppendFloat(nil, value.Float(), reflect.TypeOf(v).Bits()))
		if math.IsNaN(value.Float()) || math.IsInf(value.Float(), 0) {
			return text
		}
		return json.Number(text)
	case protoreflect.EnumNumber:
		if known := f.Enum().Values().ByNumber(v); known != nil {
			return string(known.Name())
		}
	}
	return json.Number(fmt.Sprint(value.Interface()))
}
