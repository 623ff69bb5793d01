package json_test

import (
	stdjson "encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"landfall/internal/decode/decodetest"
	"landfall/internal/decode/json"
)

// FuzzTape holds the tape to the scanner's own refusals, and to the values of encoding/json.
func FuzzTape(f *testing.F) {
	for _, seed := range []string{
		` {"a":[1,-2.5e3,true,null,{}],"b\n":{"c":"é\u00e9\ud800"},"a":[[]]} `, `{"a":1,}`, `[1 2]`, `{"\ud800":1}`, `tru`, `{"a"`, `[`, `1 1`, ``, strings.Repeat("[", 300),
	} {
		f.Add(seed)
	}
	var tape json.Tape
	f.Fuzz(func(t *testing.T, text string) {
		v, err := tape.Read([]byte(text))
		if _, want := decodetest.Render(json.Format{}.NewScanner(), []byte(text)); fmt.Sprint(err) != fmt.Sprint(want) {
			t.Fatalf("got %v; want %v", err, want)
		}
		if err != nil {
			return
		}
		var want any
		d := stdjson.NewDecoder(strings.NewReader(strings.TrimPrefix(text, "\uFEFF")))
		d.UseNumber()
		if err := d.Decode(&want); err != nil || !reflect.DeepEqual(plain(v), want) {
			t.Errorf("got %#v; want %#v, %v", plain(v), want, err)
		}
	})
}

func plain(v json.Value) any {
	list, object := []any{}, map[string]any{}
	for element := range v.Elements() {
		list = append(list, plain(element))
	}
	for key, value := range v.Fields() {
		name := string(key.Text())
		object[name] = plain(value)
	}
	text := string(v.Text())
	return map[json.Kind]any{json.Bool: text == "true", json.Number: stdjson.Number(text), json.Text: text, json.List: list, json.Object: object}[v.Kind()]
}
