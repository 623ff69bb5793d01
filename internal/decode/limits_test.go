package decode_test

import (
	"strings"
	"testing"

	"landfall/internal/decode"
	"landfall/internal/schema"
)

// picky holds no text with a "!", no nested value of over 30 bytes, and three values in a row beside Landfall's own.
var picky = schema.Limits{
	Keys: true, MaxKey: 12, MaxNested: 30, MaxRow: 3 + 5 + 1, Width: func(schema.Value) int { return 1 },
	Rule: func(f schema.Field) schema.Rule {
		return schema.Rule{Test: func(v schema.Value) string {
			if !f.Own && strings.Contains(string(v.Bytes), "!") {
				return "shouts"
			}
			return ""
		}}
	},
}

// outcomes returns each row's _rescued, and then each letter's reason.
func outcomes(t *testing.T, config decode.Config, values ...string) string {
	result := mustDecode(t, newDecoder(t, config, nil).NewWorker(), runOf(values...))
	var all []string
	for rescued, row := result.Rows.Child(schema.RescuedColumn), int32(0); row < result.Rows.Slots; row++ {
		if i, ok := rescued.Find(row); ok {
			all = append(all, string(rescued.BytesAt(i)))
		} else {
			all = append(all, "-")
		}
	}
	for _, letter := range result.Letters {
		all = append(all, letter.Reason)
	}
	return strings.Join(all, "\n")
}

func TestValuesPastTheDestinationsLimitsAreRescued(t *testing.T) {
	got := outcomes(t, decode.Config{Limits: picky},
		`{"a":"x","l":["y"]}`, `{"a":"x!"}`, `{"l":["y","z!"]}`, `{"l":["y"]}`, `{"l":["123456789012345678901234567"]}`, `{"a":"x","b":1,"c":2,"d":3}`)
	equal(t, "rescued", got, strings.Join([]string{"-", `{"a":"x!"}`, `{"l":["y","z!"]}`, "-", `{"l":["123456789012345678901234567"]}`, `{"d":3}`}, "\n"))
}

func TestOneValuePastALimitIsFoundAmongAChunksRows(t *testing.T) {
	limits := schema.Limits{MaxNested: 5000, MaxBytes: 9000, Rule: func(schema.Field) schema.Rule {
		return schema.Rule{Test: func(v schema.Value) string {
			if v.Int == 13 || strings.Contains(string(v.Bytes), "?") || string(v.Bytes) == "x!" {
				return "is unlucky"
			}
			return ""
		}}
	}}
	good, long := `{"a":"x","n":1,"l":["y"]}`, strings.Repeat("y", 5000)
	for value, want := range map[string]string{
		good:                          "-\n-\n-",
		`{"a":"x!"}`:                  "-\n" + `{"a":"x!"}` + "\n-",
		`{"n":13}`:                    "-\n" + `{"n":13}` + "\n-",
		`{"l":["y","x!"]}`:            "-\n" + `{"l":["y","x!"]}` + "\n-",
		`{"l":["` + long + `"]}`:      "-\n" + `{"l":["` + long + `"]}` + "\n-",
		`{"n":"?"}`:                   "with it _rescued is unlucky",
		`{"a":"` + long + long + `"}`: "is the largest value in a row",
	} {
		if got := outcomes(t, decode.Config{Limits: limits}, good, value, good); !strings.Contains(got, want) {
			t.Errorf("%.30s: got %.100q", value, got)
		}
	}
}

func TestDeclaredValuesAndKeysPastTheLimitsAreDeadLetters(t *testing.T) {
	config := decode.Config{Limits: picky}
	config.Limits.MaxRow = 0
	config.Columns, config.PrimaryKey = []decode.Column{{Column: "d", Type: schema.Type{Kind: schema.String}}}, make([]decode.KeyField, 1)
	if err := config.PrimaryKey[0].UnmarshalText([]byte("id:string")); err != nil {
		t.Fatal(err)
	}
	got := strings.Split(outcomes(t, config, `{"id":"1234"}`, `{"id":"a","d":"!"}`, `{"id":"!"}`, `{"id":"12345"}`), "\n")
	for i, want := range []string{"-", "shouts", "shouts", "12 bytes"} {
		if len(got) != 4 || !strings.Contains(got[i], want) {
			t.Fatalf("got %q", got)
		}
	}
}

func TestObjectsStayWholeAndFoldedColumnsTakeAnyCase(t *testing.T) {
	id := schema.NewField("userid", schema.Type{Kind: schema.Long})
	id.AnyCase = true
	config := decode.Config{Limits: schema.Limits{WholeNested: true}, Formats: decode.Formats{Name: "json"}}
	config.KafkaColumns = new(false)
	rows := mustDecode(t, newDecoder(t, config, &schema.Schema{Fields: []schema.Field{id}}).NewWorker(),
		runOf(`{"userId":1,"in":{"a":1,"b":null}}`, `{"USERID":2,"in":{"a":"x"}}`)).Rows
	equal(t, "rows", string(rows.AppendJSON(rows.AppendJSON(nil, 0), 1)), `{"userid":1,"in":{"a":1,"b":null}}{"userid":2,"in":{"a":"x"}}`)
}

func TestColumnsWithNoRuleCountTowardsTheSizeOfARow(t *testing.T) {
	limits := schema.Limits{MaxBytes: 1000, Rule: func(schema.Field) schema.Rule { return schema.Rule{} }}
	half := `{"a":"` + strings.Repeat("x", 500)
	got := outcomes(t, decode.Config{Limits: limits}, half+`"}`, half+strings.Repeat("x", 500)+`"}`, half+`"}`, half+`"}`)
	if !strings.HasPrefix(got, "-\n-\n-\n") || !strings.Contains(got, "the destination holds 1000") {
		t.Errorf("got %q", got)
	}
}

func TestOnlyUsualValuesAreSparedTheirTest(t *testing.T) {
	limits := schema.Limits{WholeNested: true, Rule: func(f schema.Field) schema.Rule {
		if f.Own {
			return schema.Rule{}
		}
		return schema.Rule{Usual: 60, Test: func(v schema.Value) string {
			if strings.Contains(string(v.Bytes), "!") { // which breaks the promise, and so shows what was tested
				return "was tested"
			}
			return ""
		}}
	}}
	for field, tested := range map[string]bool{
		`"a":"!"`: false, `"a":"!\u0000"`: true, `"a":"!` + strings.Repeat("x", 60) + `"`: true,
		`"j":{"!":{"!":[-1.5,true]},"é":{"é":1}}`: false, `"j":{"!":1,"b":{}, "!" :2}`: true, `"j":[{"é":"!","é":2}]`: true,
		`"j":["!",1e2]`: true, `"j":["!",0.1E2]`: true, `"j":["!",` + strings.Repeat("1", 31) + `]`: true, `"j":["!\u0000"]`: true,
	} {
		good := `{"a":"x","j":[1]}`
		if got := outcomes(t, decode.Config{Limits: limits, Formats: decode.Formats{Name: "json"}}, good, "{"+field+"}", good); (got != "-\n-\n-") != tested {
			t.Errorf("%s: got %q", field, got)
		}
	}
}

func TestRescuedObjectsKeepTheRecordsNames(t *testing.T) {
	limits := schema.Limits{Rule: picky.Rule}
	const object = `{"a":1,"A":2,"":3,"l":[{"b":1e999,"B":2},null],"s":"x!"}`
	equal(t, "past a limit", outcomes(t, decode.Config{Limits: limits}, `{"o":`+object+`}`, `{"o":{"other":1}}`), `{"o":`+object+"}\n-")
	equal(t, "superseded", outcomes(t, decode.Config{}, `{"o":`+object+`,"o":{"other":1}}`), `{"o":`+object+`}`)
}

func TestANameWithNULIsRescuedWithItsObject(t *testing.T) {
	config := decode.Config{Limits: schema.Limits{WholeNested: true, Rule: func(schema.Field) schema.Rule { return schema.Rule{} }}}
	config.BlankNulls = true // which must not give the field a value
	const good, bad = `{"o":{"l":[{"a":1}]}}`, `{"o":{"l":[{"a":1,"k\u0000":"x"},{"a":2}]}}`
	equal(t, "rescued", outcomes(t, config, good, bad, good), "-\n"+bad+"\n-")
}

func TestScaleCountsRescuedValuesOnce(t *testing.T) {
	config := changing(t, "id:long", nil)
	config.Limits.Rule, config.Limits.MaxBytes = picky.Rule, 1000
	result := mustDecode(t, newDecoder(t, config, nil).NewWorker(),
		runOf(`{"id":1,"s":"`+strings.Repeat("x", 600)+`"}`, `{"id":2,"s":"!`+strings.Repeat("x", 600)+`"}`))
	if result.Rows.Rows() != 2 {
		t.Fatalf("the letters are %v", result.Letters)
	}
	if err := decode.Scale(config.Limits)(result.Rows)(); err != nil {
		t.Errorf("a row that fitted is refused: %v", err)
	}
}
