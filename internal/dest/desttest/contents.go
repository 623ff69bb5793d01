package desttest

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"sync"

	"landfall/internal/dest"
	"landfall/internal/expr"
	"landfall/internal/record"
	"landfall/internal/scalar"
	"landfall/internal/schema"
)

var contentCases = []testCase{
	{"EveryTypeReadsBack", everyTypeReadsBack},
	{"UsualValuesPassTheirTests", usualValuesPassTheirTests},
	{"NestingReadsBack", nestingReadsBack},
	{"OddNamesKeepTheirFields", oddNamesKeepTheirFields},
	{"BufferTakesManySchemasAtOnce", bufferTakesManySchemasAtOnce},
	{"WideningRescuesWhatADoubleCannotHold", wideningRescues},
	{"WideningCoversRowsCommittedMeanwhile", wideningCoversRowsCommittedMeanwhile},
	{"PromotionsKeepEarlierValues", promotionsKeepEarlierValues},
	{"PartitionValuesReadBack", partitionValuesReadBack},
	{"DeadLettersKeepEveryByte", deadLettersKeepEveryByte},
}

// roundTrip commits rows, and expects them and their schema back through a new handle.
func (s site) roundTrip(of *schema.Schema, rows ...string) *writer {
	s.Helper()
	w := s.create(mainPipeline)
	w.land(w.prepare(p0, of, rows...))
	if got := s.writer(mainPipeline).head.Schema; !got.Equal(of) {
		s.Fatalf("schema:\n got %s %v\nwant %s %v", got.Type(), got.PartitionBy, of.Type(), of.PartitionBy)
	}
	s.expectRows(printed(s, of, rows)...)
	return w
}

// printed returns rows as a batch prints them, with nested nulls spelt out.
func printed(s site, of *schema.Schema, rows []string) []string {
	b, texts := build(s.T, of, rows...), make([]string, len(rows))
	for i := range texts {
		texts[i] = string(b.AppendJSON(nil, i))
	}
	return texts
}

// widenedText returns a whole number as a widened column prints it.
func widenedText(s site, number string) string {
	b := build(s.T, columns(field("x", s.widened())), `{"x":`+number+`}`)
	return string(b.Child("x").AppendText(nil, 0))
}

func decimal(name string, precision, scale int) schema.Field {
	return typed(name, schema.Type{Kind: schema.Decimal, Precision: precision, Scale: scale})
}

// longText returns 100,000 bytes, or fewer if the destination's limits say so.
func longText(s site) string {
	text, ruleOf := strings.Repeat("long ", 20000), s.writer(mainPipeline).table.Limits().Rule
	if ruleOf == nil {
		return text
	}
	for rule := ruleOf(field("text", schema.String)).Test; rule != nil && rule(schema.Value{Kind: schema.String, Bytes: []byte(text)}) != ""; {
		text = text[:len(text)-len("long ")]
	}
	return text
}

// usualValuesPassTheirTests holds each rule to its promise, since such values are never tested.
func usualValuesPassTheirTests(s site) {
	ruleOf := s.writer(mainPipeline).table.Limits().Rule
	if ruleOf == nil {
		return
	}
	for _, kind := range []schema.Kind{schema.String, schema.Binary, schema.JSON, schema.Date, schema.Timestamp, schema.TimestampNTZ} {
		for _, t := range []schema.Type{{Kind: kind}, schema.ListOf(schema.Type{Kind: kind})} {
			rule := ruleOf(typed("x", t))
			if rule.Usual == 0 {
				continue
			}
			for _, v := range usualValues(kind, min(rule.Usual, 32<<20)) {
				if problem := rule.Test(v); problem != "" {
					s.Errorf("a usual value in a column of %s %s", t, problem)
				}
			}
		}
	}
}

func usualValues(kind schema.Kind, most int) []schema.Value {
	switch kind {
	case schema.Date:
		return []schema.Value{{Kind: kind, Int: scalar.MinDays}, {Kind: kind, Int: scalar.MaxDays}}
	case schema.Timestamp, schema.TimestampNTZ:
		return []schema.Value{{Kind: kind, Int: scalar.MinMicros}, {Kind: kind, Int: scalar.MaxMicros}}
	case schema.JSON:
		deep := strings.Repeat("[", 250) + `{"":-0.` + strings.Repeat("9", 27) + `,"é":"\n"}` + strings.Repeat("]", 250)
		return []schema.Value{{Kind: kind, Bytes: []byte(deep)}, {Kind: kind, Bytes: []byte(`["` + strings.Repeat("x", most-4) + `"]`)}}
	}
	return []schema.Value{{Kind: kind}, {Kind: kind, Bytes: []byte("é" + strings.Repeat(" ", most-2))}}
}

func everyTypeReadsBack(s site) {
	nines := strings.Repeat("9", schema.MaxPrecision)
	s.roundTrip(columns(
		field("bool", schema.Bool), field("int", schema.Int), field("long", schema.Long),
		field("float", schema.Float), field("double", schema.Double),
		decimal("cents", 9, 2), decimal("money", 18, 4), decimal("huge", 38, 0),
		field("date", schema.Date), field("at", schema.Timestamp), field("local", schema.TimestampNTZ),
		field("text", schema.String), field("numeral", schema.Numeral), field("json", schema.JSON), field("bytes", schema.Binary)),
		`{"bool":true,"int":2147483647,"long":9223372036854775807,"float":3.4028235e38,"double":1.7976931348623157e308,
		  "cents":9999999.99,"money":0.0001,"huge":`+nines+`,"date":"9999-12-31","at":"9999-12-31T23:59:59.999999Z",
		  "local":"2025-02-03T04:05:06.789012","text":"naïve 😀 \"\\\n","numeral":`+nines+nines+`,"json":"{\"a\":[1]}","bytes":"AP+A"}`,
		`{"bool":false,"int":-2147483648,"long":-9223372036854775808,"float":-0.5,"double":5e-324,
		  "cents":-1.50,"money":-99999999999999.9999,"huge":-`+nines+`,"date":"0001-01-01","at":"1969-12-31T23:59:59.999999Z",
		  "local":"1900-01-01T00:00:00","text":"","bytes":""}`,
		`{"float":"NaN","double":"-Infinity","text":"`+longText(s)+`"}`,
		`{}`,
		`{"_kafka_topic":"orders","_kafka_partition":0,"_kafka_offset":4,"_kafka_timestamp":"2025-02-03T04:05:06.789Z","_kafka_key":"",
		  "_kafka_incarnation":1,"_kafka_headers":[{"key":"k","value":"AA=="},{"key":"k"},{"key":"","value":""}],"_rescued":"{\"a\":1}"}`)
}

func nestingReadsBack(s site) {
	long, text := schema.Type{Kind: schema.Long}, schema.Type{Kind: schema.String}
	inner := schema.StructOf(field("n", schema.Long), typed("tags", schema.ListOf(text)))
	s.roundTrip(columns(
		typed("struct", schema.StructOf(typed("inner", inner), field("b", schema.Bool))),
		typed("grid", schema.ListOf(schema.ListOf(long))),
		typed("items", schema.ListOf(inner)),
		typed("map", schema.MapOf(text, schema.ListOf(long)))),
		`{"struct":{"inner":{"n":1,"tags":["a",null,""]},"b":true},"grid":[[1,2],[],null,[null]],"items":[{"n":1},null,{},{"tags":[]}],"map":{"":[1],"a":null,"b":[]}}`,
		`{"struct":{},"grid":[],"items":[],"map":{}}`,
		`{"struct":{"inner":{}},"grid":[null],"items":[null]}`,
		`{}`)
}

func oddNamesKeepTheirFields(s site) {
	plain := field("a_b", schema.Long)
	w := s.roundTrip(columns(plain), `{"a_b":1}`)
	renamed, unnamed := field("A_B_2", schema.Long), field("_", schema.Long)
	renamed.Source, unnamed.Source = "A_B", ""
	odd := columns(plain, field("a b", schema.Long), field("a,b", schema.Long), field("p.q", schema.Long),
		typed("p", schema.StructOf(field("q", schema.Long), field("(é;=)", schema.Long))), renamed, unnamed)
	const row = `{"a_b":2,"a b":3,"a,b":4,"p.q":5,"p":{"q":6,"(é;=)":7},"A_B_2":8,"_":9}`
	w.land(w.prepare(p0, odd, row))
	s.expectRows(`{"a_b":1}`, row)
	got := s.writer(mainPipeline).head.Schema
	if !got.Equal(odd) || !got.Fields[got.Type().Index("a_b")].Inferred {
		s.Fatalf("the schema lost a field's source, or that its type was inferred: %+v", got.Fields)
	}
}

func bufferTakesManySchemasAtOnce(s site) {
	w := s.create(mainPipeline)
	schemas := []*schema.Schema{
		numbers,
		columns(field("n", schema.Long), field("s", schema.String)),
		columns(field("s", schema.String), field("n", s.widened()), field("unused", schema.Date)),
	}
	buffer := w.table.NewBuffer()
	defer buffer.Close()
	var adding sync.WaitGroup
	var want []string
	errs := make([]error, 12)
	for i := range errs {
		rows := build(s.T, schemas[i%len(schemas)], fmt.Sprintf(`{"n":%d}`, i))
		want = append(want, `{"n":`+widenedText(s, fmt.Sprint(i))+`}`)
		adding.Go(func() { errs[i] = buffer.Add(rows) })
		adding.Go(func() { buffer.Size() })
	}
	adding.Wait()
	s.must(errors.Join(errs...))
	if buffer.Size() <= 0 {
		s.Fatalf("a buffer with rows has size %d", buffer.Size())
	}
	c := w.move(p0, len(want))
	c.Schema = schemas[len(schemas)-1]
	// Staging again, as after an outage, must not double anything.
	for range 2 {
		staged, err := buffer.Stage(s.Context(), c.Base, c.Schema, nil)
		s.must(err)
		c.Staged = []dest.Staged{staged}
	}
	w.land(c)
	s.expectRows(want...)
}

func wideningRescues(s site) {
	s.skipUnlessWidening()
	of := func(kind schema.Kind) *schema.Schema {
		return columns(field("x", kind), typed("s", schema.StructOf(field("y", kind))))
	}
	narrow, wide := of(schema.Long), of(schema.Double)
	w := s.roundTrip(narrow, `{"x":1}`, `{"x":9007199254740993,"_rescued":"{\"z\":true}"}`)
	c := w.move(p0, 2)
	c.Schema = wide
	c.Staged = []dest.Staged{w.stage(wide, nil, part{narrow, []string{`{"s":{"y":9007199254740993}}`}}, part{wide, []string{`{"x":0.5}`}})}
	w.land(c)
	s.expectRows(printed(s, wide, []string{
		`{"x":1}`,
		`{"x":9007199254740992,"_rescued":"{\"z\":true,\"x\":9007199254740993}"}`,
		`{"s":{"y":9007199254740992},"_rescued":"{\"s.y\":9007199254740993}"}`,
		`{"x":0.5}`,
	})...)
}

func wideningCoversRowsCommittedMeanwhile(s site) {
	s.skipUnlessWidening()
	wide := columns(field("n", schema.Double))
	a := s.roundTrip(numbers, `{"n":1}`)
	b := s.writer(mainPipeline)
	widening := a.prepare(p0, wide, `{"n":0.5}`)
	b.land(b.prepare(p1, numbers, `{"n":2}`))
	stale := b.prepare(p1, numbers, `{"n":3}`)
	a.land(widening)
	b.expectConflict(stale)
	s.expectRows(printed(s, wide, []string{`{"n":1}`, `{"n":2}`, `{"n":0.5}`})...)
}

// Each step makes one change, so that no other column's rewrite can do its work.
func promotionsKeepEarlierValues(s site) {
	s.skipUnlessWidening()
	rows := []string{`{"x":-7}`}
	w := s.roundTrip(columns(field("x", schema.Int)), rows...)
	for _, step := range []struct {
		to  schema.Field
		row string
	}{
		{decimal("x", 12, 2), `{"x":1.25}`},
		{decimal("x", 14, 4), `{"x":0.0001}`},
		{decimal("x", 30, 4), `{"x":12345678901234567890.5}`},
	} {
		rows = append(rows, step.row)
		w.land(w.prepare(p0, columns(step.to), step.row))
		s.expectRows(printed(s, columns(step.to), rows)...)
	}
}

func partitionValuesReadBack(s site) {
	of := columns(field("c", schema.String), field("k", schema.Long), field("at", schema.Timestamp),
		typed("geo", schema.StructOf(field("zone", schema.String))), field("n", schema.Long))
	of.PartitionBy = []schema.Partition{
		{Column: expr.Path{"c"}, Name: "c"},
		{Column: expr.Path{"k"}, Name: "k"},
		{Column: expr.Path{"at"}, Transform: schema.Day, Name: "at_day"},
		{Column: expr.Path{"geo", "zone"}, Name: "geo_zone"},
	}
	rows := []string{
		`{"c":"a:b","k":-1,"at":"1969-12-31T23:59:59.999999Z","geo":{"zone":"eu"},"n":1}`,
		`{"c":"a:b","k":-1,"at":"1969-12-31T00:00:00Z","geo":{"zone":"eu"},"n":2}`,
		`{"c":"a%3Ab","geo":{},"n":3}`,
		`{"c":"../é /=?#+","n":4}`,
		`{"c":"__HIVE_DEFAULT_PARTITION__","n":5}`,
		`{"c":"` + strings.Repeat("long", 100) + `","n":6}`,
		`{"n":7}`,
	}
	if !s.writer(mainPipeline).table.Limits().NoEmptyPartition {
		rows = append(rows, `{"c":"","n":8}`)
	}
	w := s.roundTrip(of, rows...)
	w.land(w.prepare(p0, of, rows[0]))
	s.expectRows(printed(s, of, append(rows, rows[0]))...)
}

func letter(offset int64) record.DeadLetter {
	return record.DeadLetter{Partition: p0, Reason: "not JSON", Record: record.Record{Offset: offset, Timestamp: 1700000000123, Value: []byte("{")}}
}

func deadLettersKeepEveryByte(s site) {
	every := make([]byte, 256)
	for i := range every {
		every[i] = byte(i)
	}
	letters := []record.DeadLetter{letter(0), letter(1), letter(2), letter(3)}
	letters[0].Record = record.Record{Timestamp: record.NoTimestamp}
	letters[1].Record.Key, letters[1].Record.Value = []byte{}, []byte{}
	letters[2].Record.Key, letters[2].Record.Value = every, bytes.Repeat(every, 4096)
	letters[2].Record.Headers = []record.Header{{Key: "k", Value: every}, {Key: "k"}, {Key: "", Value: []byte{}}, {Key: "\xff\x00"}}
	letters[3].Partition, letters[3].Incarnation, letters[3].Reason = p1, 2, "a \"reason\"\nin two lines, é"

	w := s.create(mainPipeline)
	for _, some := range [][]record.DeadLetter{letters[:3], letters[3:]} {
		c := w.move(some[0].Partition, len(some))
		c.Staged = []dest.Staged{w.stage(c.Schema, some)}
		w.land(c)
	}
	s.expectLetters(mainPipeline, letters...)
	s.expectRows()
}
