package decode_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"landfall/internal/batch"
	"landfall/internal/decode"
	"landfall/internal/expr"
	"landfall/internal/parquet"
	"landfall/internal/schema"
)

// leaves maps each path in a record to its scalar, or to an empty object or list.
// Null fields are left out, as a table does not tell them from missing ones.
type leaves map[string]any

type empty string

func parse(text []byte) (v any) {
	d := json.NewDecoder(bytes.NewReader(text))
	d.UseNumber()
	if err := d.Decode(&v); err != nil {
		panic(fmt.Sprintf("%s: %v", text, err))
	}
	return v
}

func (l leaves) addJSON(path string, v any) {
	switch v := v.(type) {
	case nil:
	case map[string]any:
		l[path] = empty("object")
		for name, field := range v {
			l.addJSON(path+"."+expr.Quote(name), field)
		}
	case []any:
		l[path] = empty(fmt.Sprint("list of ", len(v)))
		for i, element := range v {
			l.addJSON(fmt.Sprintf("%s[%d]", path, i), element)
		}
	default:
		l[path] = v
	}
}

func (l leaves) addColumn(path string, c *batch.Column, slot int32) {
	i, ok := c.Find(slot)
	switch {
	case !ok || c.Field.Own:
	case c.Kind == schema.Struct:
		l[path] = empty("object")
		for _, child := range c.Children {
			l.addColumn(path+"."+expr.Quote(child.Field.Source), child, int32(i))
		}
	case c.Kind == schema.List:
		from, to := c.SlotsAt(i)
		l[path] = empty(fmt.Sprint("list of ", to-from))
		for s := from; s < to; s++ {
			l.addColumn(fmt.Sprintf("%s[%d]", path, s-from), c.Children[0], s)
		}
	case c.Kind == schema.Double:
		l[path] = c.Floats[i]
	case c.Kind == schema.Timestamp:
		l[path] = time.UnixMicro(c.Ints[i])
	case c.Kind == schema.JSON || c.Kind == schema.Numeral:
		l.addJSON(path, parse(c.BytesAt(i)))
	default:
		l[path] = parse(c.AppendJSON(nil, i))
	}
}

func leavesOfRow(b *batch.Batch, row int32) leaves {
	l := leaves{}
	l.addColumn("", &b.Column, row)
	rescued := b.Child(schema.RescuedColumn)
	if i, ok := rescued.Find(row); ok {
		for path, v := range parse(rescued.BytesAt(i)).(map[string]any) {
			l.addJSON("."+path, v)
		}
	}
	return l
}

func sameValue(landed, sent any) bool {
	number, isNumber := sent.(json.Number)
	equals := func(text string) bool {
		a, _ := new(big.Rat).SetString(text)
		b, _ := new(big.Rat).SetString(string(number))
		return a != nil && b != nil && a.Cmp(b) == 0
	}
	switch landed := landed.(type) {
	case json.Number:
		return landed == number || isNumber && equals(string(landed))
	case float64:
		return isNumber && (equals(strconv.FormatFloat(landed, 'g', -1, 64)) || equals(strconv.FormatFloat(landed, 'g', 17, 64)) || equals(strconv.FormatFloat(landed, 'f', 0, 64)) && landed == float64(int64(landed)) ||
			!strings.ContainsAny(string(number), ".eE") && equals(strconv.FormatFloat(landed, 'f', 0, 64)))
	case time.Time:
		text, _ := sent.(string)
		for _, zone := range []string{"Z07:00", "Z0700", "Z07"} {
			if at, err := time.Parse("2006-01-02T15:04:05"+zone, strings.ToUpper(strings.Replace(text, " ", "T", 1))); err == nil {
				return at.Equal(landed)
			}
		}
	}
	return landed == sent
}

// repeatsName reports whether an object in the JSON text has a name twice.
func repeatsName(d *json.Decoder) bool {
	token, _ := d.Token()
	if token != json.Delim('{') && token != json.Delim('[') {
		return false
	}
	for seen := map[any]bool{}; d.More(); {
		if token == json.Delim('{') {
			name, _ := d.Token()
			if seen[name] {
				return true
			}
			seen[name] = true
		}
		if repeatsName(d) {
			return true
		}
	}
	_, _ = d.Token()
	return false
}

var (
	surrogate    = regexp.MustCompile(`(?i)\\ud[89a-f]`)
	hugeExponent = regexp.MustCompile(`[0-9][eE][+-]?[0-9]{4}`)
)

// checkLossless loads chunks through a Parquet file each, and holds the rows, read under
// the last schema, to what encoding/json makes of the records.
func checkLossless(t failer, chunks [][]string) {
	d := newDecoder(t, decode.Config{}, nil)
	w := d.NewWorker()
	type stored struct {
		schema *schema.Schema
		file   []byte
	}
	var files []stored
	for _, chunk := range chunks {
		result := mustDecode(t, w, runOf(chunk...))
		dead := map[int64]string{}
		for _, letter := range result.Letters {
			dead[letter.Record.Offset] = letter.Reason
		}
		for i, value := range chunk {
			reason, isDead := dead[int64(i)]
			valid := json.Valid([]byte(strings.TrimPrefix(value, "\uFEFF"))) && utf8.ValidString(value)
			if valid == isDead && !strings.Contains(reason, "limit") && !strings.Contains(reason, "surrogate") {
				t.Fatalf("%q: valid is %v, and its dead letter says %q", value, valid, reason)
			}
		}
		equalCount := result.Rows.Rows()+len(dead) == len(chunk) && result.Counts.Rows == int64(result.Rows.Rows())
		if !equalCount {
			t.Fatalf("%d records made %d rows and %+v", len(chunk), result.Rows.Rows(), result.Counts)
		}
		writer := parquet.NewWriter(result.Rows.Schema)
		writer.Add(result.Rows)
		file, err := writer.Finish(result.Rows.Schema)
		var data bytes.Buffer
		if err != nil {
			t.Fatalf("Finish: %v", err)
		}
		_, _ = data.ReadFrom(file.Reader())
		files = append(files, stored{result.Rows.Schema, data.Bytes()})
	}
	for n, f := range files {
		for b, err := range parquet.Read(bytes.NewReader(f.file), int64(len(f.file)), f.schema) {
			if err == nil {
				b, err = batch.Convert(b, d.Schema())
			}
			if err != nil {
				t.Fatalf("read back: %v", err)
			}
			for row, offset := range b.Child(schema.OffsetColumn).Ints {
				checkRow(t, b, int32(row), strings.TrimPrefix(chunks[n][offset], "\uFEFF"))
			}
		}
	}
}

func checkRow(t failer, b *batch.Batch, row int32, value string) {
	tokens := json.NewDecoder(strings.NewReader(value))
	if tokens.UseNumber(); repeatsName(tokens) || hugeExponent.MatchString(value) {
		return
	}
	sent, v := leaves{}, parse([]byte(value))
	if _, isObject := v.(map[string]any); !isObject {
		v = map[string]any{"value": v}
	}
	sent.addJSON("", v)
	landed := leavesOfRow(b, row)
	for path, want := range sent {
		if !sameValue(landed[path], want) {
			t.Fatalf("%s of %s landed as %#v in %s", path, value, landed[path], b.AppendJSON(nil, int(row)))
		}
	}
	if len(landed) != len(sent) {
		t.Fatalf("%s landed with more values: %s", value, b.AppendJSON(nil, int(row)))
	}
	if !surrogate.MatchString(value) && !utf8.Valid(b.AppendJSON(nil, int(row))) {
		t.Fatalf("%s landed as text that is not UTF-8", value)
	}
}

func FuzzJSON(f *testing.F) {
	for _, seed := range []string{
		`{"a":1,"b":{"c":[1,2,{"d":null}]},"e":"x\n\u00e9\ud83d\ude00é"}`, ` { "a" : 1.5e3 , "A" : [ ] , "" : { } } `, `[[1],[],null,["a"]]`, `"2025-02-03T04:05:06.5+01:00"`,
		`{"a":9007199254740993}`, `{"a":1,"a":2}`, `{"a":"\ud800"}`, `{"a":01}`, `{"a":tru}`, "{\"a\":\"\xff\"}", `{"a":1,}`, "\uFEFF{}", `{"a":"0123456789abcdef\"\\\/"}`,
	} {
		f.Add(seed, `{"a":0.5,"b":{"c":["x"]}}`)
	}
	f.Fuzz(func(t *testing.T, first, second string) {
		checkLossless(t, [][]string{{first}, {second, first}})
	})
}

func jsonValue(depth int) *rapid.Generator[string] {
	scalars := rapid.OneOf(
		rapid.StringMatching(`-?(0|[1-9][0-9]{0,2}|[1-9][0-9]{15,21}|[1-9][0-9]{40})(\.[0-9]{1,2}|\.[0-9]{20}|e-?[0-9])?`),
		rapid.SampledFrom([]string{`null`, `true`, `false`, `""`, `"2025-02-03"`, `"2025-02-03T04:05:06+05:30"`, `"2025-02-03T04:05:06.123456789Z"`, `"12"`, `{}`, `[]`, `"\ud800"`}),
		rapid.Map(rapid.String(), func(s string) string { text, _ := json.Marshal(s); return string(text) }),
	)
	if depth == 0 {
		return scalars
	}
	list := rapid.Map(rapid.SliceOfN(jsonValue(depth-1), 0, 4), func(items []string) string { return "[" + strings.Join(items, ", ") + "]" })
	return rapid.OneOf(scalars, list, jsonObject(depth))
}

func jsonObject(depth int) *rapid.Generator[string] {
	name := rapid.SampledFrom([]string{"a", "A", "b", "a_2", "a b", "a.b", "", "value", "_rescued", "_kafka_offset", `q\"`, "é", "a`"})
	value := jsonValue(depth - 1)
	return rapid.Custom(func(t *rapid.T) string {
		var fields []string
		for _, name := range rapid.SliceOfNDistinct(name, 0, 5, rapid.ID).Draw(t, "names") {
			fields = append(fields, `"`+name+`":`+value.Draw(t, "value"))
		}
		return "{" + strings.Join(fields, ",") + "}"
	})
}

func TestEveryValueLandsUnchanged(t *testing.T) {
	records := rapid.OneOf(jsonObject(4), jsonObject(2), jsonObject(1), jsonValue(2), rapid.Map(jsonObject(3), func(s string) string { return s[:len(s)*3/4] }))
	rapid.Check(t, func(t *rapid.T) {
		checkLossless(t, rapid.SliceOfN(rapid.SliceOfN(records, 1, 30), 1, 4).Draw(t, "chunks"))
	})
}
