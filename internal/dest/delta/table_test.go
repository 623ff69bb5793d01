package delta

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"landfall/internal/schema"
)

func note(text string) func(*writer) {
	return func(w *writer) {
		w.alter(func(m *metadata) {
			m.SchemaString = strings.Replace(m.SchemaString, `"metadata":{}`, `"metadata":{`+text+`}`, 1)
		})
	}
}

func listed(reader, writerOnly []string) func(*writer) {
	return func(w *writer) {
		w.outside(action{Protocol: &protocol{3, 7, append([]string{}, reader...), slices.Concat(reader, writerOnly)}})
	}
}

func TestFeatureTurnedOnUnderAWriterIsRefusedByName(t *testing.T) {
	set := func(key, value string) func(*writer) { return func(w *writer) { w.set(key, value) } }
	for words, change := range map[string]func(*writer){
		"invariants":                      note(`"delta.invariants":"{}"`),
		"generatedColumns":                note(`"delta.generationExpression":"1"`),
		"identityColumns":                 note(`"delta.identity.start":1`),
		"allowColumnDefaults":             note(`"CURRENT_DEFAULT":"1"`),
		"typeWidening":                    note(`"delta.typeChanges":[]`),
		"varchar":                         note(`"__CHAR_VARCHAR_TYPE_STRING":"varchar(3)"`),
		"checkConstraints":                set("delta.constraints.positive", "n > 0"),
		"changeDataFeed":                  set("delta.enableChangeDataFeed", "TRUE"),
		"inCommitTimestamp":               set("delta.enableInCommitTimestamps", "true"),
		"setTransactionRetentionDuration": set("delta.setTransactionRetentionDuration", "interval 1 day"),
		"columnMapping in id mode":        set(mappingModeKey, "id"),
		"rowTracking, icebergCompatV2":    listed(nil, []string{"rowTracking", "icebergCompatV2"}),
		"catalogManaged":                  listed([]string{"catalogManaged"}, nil),
		"writer version 8":                func(w *writer) { w.outside(action{Protocol: &protocol{Reader: 1, Writer: 8}}) },
		"reader version 4":                func(w *writer) { w.outside(action{Protocol: &protocol{Reader: 4, Writer: 7}}) },
		`type "void"`: func(w *writer) {
			w.alter(func(m *metadata) { m.SchemaString = strings.Replace(m.SchemaString, "long", "void", 1) })
		},
	} {
		w := create(t, plain)
		c := w.prepare(p0, plain, "1")
		change(w)
		_, err := w.table.Commit(t.Context(), c)
		w.expectFinal(err, words)
		w.expectFinal(w.table.Check(t.Context()), words)
		if entries := w.glob("_delta_log/*.json"); len(entries) != 2 {
			t.Errorf("%s: the log is %v", words, entries)
		}
	}
}

func TestUnusedFeaturesAreNoObstacle(t *testing.T) {
	w := create(t, plain)
	listed([]string{"variantType", "vacuumProtocolCheck"}, slices.Concat(impliedFeatures[:]...))(w)
	w.set("delta.enableChangeDataFeed", "false")
	w.append("1").expectN("1")
}

func TestTableThatCannotBeWrittenCanBeRead(t *testing.T) {
	w := create(t, plain).append("1")
	listed(nil, []string{"rowTracking"})(w)
	w.expectN("1")
}

func TestAppendOnlyTableKeepsItsFiles(t *testing.T) {
	w := create(t, plain)
	w.set(appendOnlyKey, "true")
	w.append("1")
	overwrite := w.prepare(p0, plain, "2")
	overwrite.Overwrite = true
	_, err := w.table.Commit(t.Context(), overwrite)
	w.expectFinal(err, "appendOnly")
	_, err = w.table.Commit(t.Context(), w.prepare(p0, widened, "0.5"))
	w.expectFinal(err, "appendOnly")
	if !w.table.Limits().NoRewrite {
		t.Error("the limits allow widening")
	}
	w.expectN("1")
}

func TestProtocolRisesNoFurtherThanNeeded(t *testing.T) {
	for _, c := range []struct {
		from     *protocol
		features []string
		want     string
	}{
		{nil, nil, "{1 2 [] []}"},
		{nil, []string{columnMapping}, "{2 5 [] []}"},
		{&protocol{Reader: 1, Writer: 6}, []string{columnMapping}, "{2 6 [] []}"},
		{&protocol{Reader: 2, Writer: 5}, []string{columnMapping}, "{2 5 [] []}"},
		{nil, []string{timestampNtz}, "{3 7 [timestampNtz] [appendOnly invariants timestampNtz]}"},
		{&protocol{Reader: 2, Writer: 5}, []string{columnMapping, timestampNtz},
			"{3 7 [columnMapping timestampNtz] [appendOnly changeDataFeed checkConstraints columnMapping generatedColumns invariants timestampNtz]}"},
		{&protocol{1, 7, nil, []string{"domainMetadata"}}, nil, "{1 7 [] [domainMetadata]}"},
		{&protocol{1, 7, nil, []string{"domainMetadata"}}, []string{columnMapping}, "{3 7 [columnMapping] [columnMapping domainMetadata]}"},
	} {
		if got := fmt.Sprint(*c.from.supporting(c.features)); got != c.want {
			t.Errorf("%v with %v is %s, want %s", c.from, c.features, got, c.want)
		}
	}
}

func TestSchemaComesBackWithAllItsMarks(t *testing.T) {
	inferred := func(f schema.Field) schema.Field { f.Inferred = true; return f }
	numerals := schema.ListOf(schema.ListOf(schema.Type{Kind: schema.Numeral}))
	numerals.Fields[0].Inferred = true
	renamed := schema.Field{Name: "_empty", Type: schema.Type{Kind: schema.JSON}, Required: true}
	s := columns(append(schema.OwnFields()[1:], column(schema.TopicColumn, schema.String), renamed,
		inferred(schema.NewField("l", numerals)),
		schema.NewField("m", schema.MapOf(schema.Type{Kind: schema.Int}, schema.StructOf(inferred(column("x", schema.Long))))),
		schema.NewField("o", schema.StructOf(column("p.q", schema.TimestampNTZ))))...)
	s.PartitionBy = []schema.Partition{{Column: []string{"o", "p.q"}, Transform: schema.Hour, Name: "h"}}
	if got := create(t, s).restart().head.Schema; !reflect.DeepEqual(got, s) {
		t.Errorf("got  %+v\nwant %+v", got, s)
	}
}

func TestEvolvingKeepsOthersMetadata(t *testing.T) {
	const comment = `"comment":"Units.","owner":{"id":9007199254740993}`
	w := create(t, plain)
	note(comment)(w)
	w.alter(func(m *metadata) { m.Description, m.Configuration["team"] = new("Orders."), "sales" })
	before := w.log().at.metadata
	w.land(w.prepare(p0, columns(column("n", schema.Long), column("b", schema.Bool)), "1|true"))
	after := w.log().at.metadata
	if before.SchemaString = after.SchemaString; !strings.Contains(after.SchemaString, comment) || !reflect.DeepEqual(before, after) {
		t.Errorf("got %+v", after)
	}
}

func TestFlushesOfOneCommitMayPrecedeItsMapping(t *testing.T) {
	n, odd, other := column("n", schema.Long), column("a b", schema.Long), column("c,d", schema.Long)
	w := create(t, plain).append("1")
	c, err := w.stage(w.prepare(p0, plain, "2"), columns(n, odd), nil, "3|4")
	w.must(err)
	c, err = w.stage(c, columns(other, n, odd), nil, "5|6|7") // the new column takes the id that "a b" had
	w.must(err)
	w.store.SetCue(nil)
	w.land(c)
	if rewritten := w.count("Open", ".parquet"); rewritten != 1 {
		t.Errorf("rewrote %d files, want the one with wrong ids", rewritten)
	}
	w.expectRows(`{"n":1}`, `{"n":2}`, `{"a b":4,"n":3}`, `{"a b":7,"c,d":5,"n":6}`)
}

func TestColumnDoesNotInheritTheDataOfADroppedOne(t *testing.T) {
	both := columns(column("n", schema.Long), column("a b", schema.Long))
	w := create(t, both).append("1|2")
	w.alter(func(m *metadata) {
		dropped, err := w.log().at.table.evolve(plain)
		w.must(err)
		*m = *dropped.metadata
	})
	w.refresh().land(w.prepare(p0, both, "3|4"))
	w.expectRows(`{"n":1}`, `{"a b":4,"n":3}`)
}

func (w *writer) newestAdd() *add {
	actions, err := parseEntry([]byte(w.get(entryPath(w.log().at.version))))
	w.must(err)
	return actions[len(actions)-1].Add
}

func (w *writer) stats() string { return w.newestAdd().Stats }

func TestStatisticsAreTrueBoundsOrAbsent(t *testing.T) {
	kind := func(k schema.Kind) schema.Type { return schema.Type{Kind: k} }
	for _, c := range []struct {
		t         schema.Type
		values    string
		low, high string
	}{
		{kind(schema.Long), "9007199254740993 -9223372036854775808", "-9223372036854775808", "9007199254740993"},
		{schema.Type{Kind: schema.Decimal, Precision: 38, Scale: 23}, "0.12345678901234567890123", "0.12345678901234567890123", "0.12345678901234567890123"},
		{kind(schema.Double), "2.0 Infinity", "", ""},
		{kind(schema.Double), "2.0 NaN", "", ""},
		{kind(schema.Float), "0.1", "0.10000000149011612", "0.10000000149011612"},
		{kind(schema.Timestamp), "2025-02-03T04:05:06.789012Z", `"2025-02-03T04:05:06.789Z"`, `"2025-02-03T04:05:06.790Z"`},
		{kind(schema.Timestamp), "1969-12-31T23:59:59.999001Z", `"1969-12-31T23:59:59.999Z"`, `"1970-01-01T00:00:00.000Z"`},
		{kind(schema.TimestampNTZ), "2025-02-03T04:05:06", `"2025-02-03T04:05:06.000"`, `"2025-02-03T04:05:06.000"`},
		{kind(schema.Timestamp), "9999-12-31T23:59:59.999999Z", "", ""},
		{kind(schema.String), strings.Repeat("a", 70), `"` + strings.Repeat("a", 64) + `"`, `"` + strings.Repeat("a", 63) + `b"`},
	} {
		s := columns(schema.NewField("v", c.t))
		w := create(t, s)
		w.land(w.prepare(p0, s, append(strings.Fields(c.values), "null")...))
		var got struct{ MinValues, MaxValues, NullCount map[string]json.RawMessage }
		w.must(json.Unmarshal([]byte(w.stats()), &got))
		if string(got.MinValues["v"]) != c.low || string(got.MaxValues["v"]) != c.high || string(got.NullCount["v"]) != "1" {
			t.Errorf("%s: got %s, want %s to %s", c.values, w.stats(), c.low, c.high)
		}
	}
}

func TestStatisticsCoverTheColumnsAskedFor(t *testing.T) {
	s := columns()
	for i := range 40 {
		s.Fields = append(s.Fields, column(fmt.Sprint("c", i), schema.Long))
	}
	s.Fields = append(s.Fields, schema.OwnFields()[2], schema.NewField("o", schema.StructOf(column("a,b", schema.Long), column("c", schema.Long))))
	for setting, want := range map[string]int{
		"team=sales": 33, "delta.dataSkippingNumIndexedCols=2": 2, "delta.dataSkippingNumIndexedCols=-1": 43,
		"delta.dataSkippingStatsColumns=C39, o.`a,b`,gone": 2, "delta.dataSkippingStatsColumns=o": 2,
	} {
		w := create(t, s)
		key, value, _ := strings.Cut(setting, "=")
		w.set(key, value)
		_, nulls, _ := strings.Cut(w.refresh().append("null").stats(), "nullCount")
		if got := strings.Count(nulls, ":1"); got != want {
			t.Errorf("%s: statistics of %d columns, want %d", setting, got, want)
		}
	}
}
