package decode_test

import (
	"strings"
	"testing"

	"landfall/internal/decode"
	"landfall/internal/keyed"
	"landfall/internal/schema"
)

// updated returns the row that a document's fields and its updates make, and then each letter's reason.
func updated(t *testing.T, config decode.Config, base *schema.Schema, fields string, updates ...string) string {
	t.Helper()
	values := []string{`{"operationType":"insert","fullDocument":{"_id":1,` + fields + `}}`}
	for _, update := range updates {
		values = append(values, `{"operationType":"update","documentKey":{"_id":1},"updateDescription":{`+update+`}}`)
	}
	result := mustDecode(t, newDecoder(t, config, base).NewWorker(), runOf(values...))
	events, err := keyed.Events(result.Rows, result.Changes)
	if err != nil {
		t.Fatal(err)
	}
	out, built := new(keyed.Folder).Fold(keyed.Past{}, events), keyed.NewBuilder(result.Rows.Schema)
	if err := built.Add(nil, 0, out.Steps, out.Rank); err != nil {
		t.Fatal(err)
	}
	var all []string
	for _, c := range built.Rows.Children {
		switch {
		case !c.Filled():
		case c.Field.Name == schema.RescuedColumn:
			all = append(all, "rescued="+string(c.BytesAt(0)))
		case !c.Field.Own && c.Field.Key == 0:
			all = append(all, c.Field.Name+"="+string(c.AppendSource(nil, 0)))
		}
	}
	for _, letter := range result.Letters {
		all = append(all, letter.Reason)
	}
	return strings.Join(all, " ")
}

func TestAPartialUpdateTakesARescuedObjectApart(t *testing.T) {
	config := changing(t, "_id:long", mongoOwn)
	config.Limits.Rule = picky.Rule
	for _, c := range []struct {
		object  string
		updates []string
		want    string
	}{
		{`{"a":1,"b":2,"s":"!"}`, []string{`"updatedFields":{"o.a":7},"removedFields":["o.b"]`}, `o={"a":7} rescued={"o.s":"!"}`},
		{`{"a":1,"b":2,"s":"x"}`, []string{`"updatedFields":{"o.a":7,"o.s":"!"}`}, `o={"b":2} rescued={"o.a":7,"o.s":"!"}`},
		{`{"a":1,"s":"!"}`, []string{`"updatedFields":{"o.t":"!"}`, `"updatedFields":{"o.s":"x"}`}, `o={"s":"x"} rescued={"o.t":"!","o.a":1}`},
		{`{"p":{"a":1,"A b":2},"q":{"s":"!"}}`, []string{`"updatedFields":{"o.p.a":7}`}, "o={\"p\":{\"a\":7}} rescued={\"o.p.`A b`\":2,\"o.q\":{\"s\":\"!\"}}"},
		{`{"a":1,"s":"!"}`, []string{`"updatedFields":{"o.a":7}`, `"updatedFields":{"o":{"a":8}}`}, `o={"a":8}`},
		{`{"a":1,"s":"!"}`, []string{`"updatedFields":{"n":1}`}, `n=1 rescued={"o":{"a":1,"s":"!"}}`},
		{`{"s":"!"}`, []string{`"updatedFields":{"o.s":"x"}`}, `o={"s":"x"}`},
		{`{"s":"!"}`, []string{`"removedFields":["o.s"]`}, `rescued={"o":{}}`},
		{`{"s":"!"}`, []string{`"removedFields":["o.s"]`, `"updatedFields":{"o.a":7}`}, `o={"a":7}`},
		{`{"a":1,"p":{"s":"!"}}`, []string{`"removedFields":["o.a"]`, `"removedFields":["o.p.s"]`}, `rescued={"o.p":{}}`},
		{`{"a":1,"s":"!"}`, []string{`"removedFields":["o.a"]`, `"removedFields":["o.s"]`}, `rescued={"o":{}}`},
	} {
		equal(t, c.object+" after "+strings.Join(c.updates, " and "), updated(t, config, nil, `"o":`+c.object, c.updates...), c.want)
	}
}

func TestAPartialUpdateCannotReachIntoAColumnOfAnotherType(t *testing.T) {
	base := &schema.Schema{Fields: []schema.Field{schema.NewField("o", schema.Type{Kind: schema.Long})}}
	got := updated(t, changing(t, "_id:long", mongoOwn), base, `"o":{"a":1}`, `"updatedFields":{"o.a":7}`)
	if !strings.HasPrefix(got, `rescued={"o":{"a":1}} `) || !strings.Contains(got, "inside a column") {
		t.Errorf("got %s", got)
	}
}

func TestAPartialUpdateFindsAColumnInAnyCase(t *testing.T) {
	f := schema.NewField("userid", schema.Type{Kind: schema.Long})
	f.AnyCase = true
	base := &schema.Schema{Fields: []schema.Field{f}}
	equal(t, "row", updated(t, changing(t, "_id:long", mongoOwn), base, `"userId":"x"`, `"updatedFields":{"userId":7}`), "userid=7")
}

func TestAPartialUpdateCannotEmptyARequiredColumn(t *testing.T) {
	text := schema.Type{Kind: schema.String}
	name, x := schema.NewField("name", text), schema.NewField("x", text)
	name.Required, x.Required = true, true
	base := &schema.Schema{Fields: []schema.Field{name, schema.NewField("o", schema.StructOf(x, schema.NewField("y", text)))}}
	const whole, refusal = `name="a" o={"x":"b"}`, " needs a value of type string: its column is NOT NULL"
	for update, want := range map[string]string{
		`"removedFields":["name"]`:        whole + " name" + refusal,
		`"updatedFields":{"name":null}`:   whole + " name" + refusal,
		`"removedFields":["o.x"]`:         whole + " o.x" + refusal,
		`"updatedFields":{"o.x":null}`:    whole + " o.x" + refusal,
		`"updatedFields":{"o":{"y":"c"}}`: whole + " o.x" + refusal,
		`"updatedFields":{"o.x":"c"}`:     `name="a" o={"x":"c"}`,
		`"updatedFields":{"o.y":"c"}`:     `name="a" o={"x":"b","y":"c"}`,
		`"removedFields":["o"]`:           `name="a"`,
	} {
		equal(t, update, updated(t, changing(t, "_id:long", mongoOwn), base, `"name":"a","o":{"x":"b"}`, update), want)
	}
}
