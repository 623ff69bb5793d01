package files

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"landfall/internal/batch"
	"landfall/internal/batch/batchtest"
	"landfall/internal/dest"
	"landfall/internal/dest/desttest"
	"landfall/internal/schema"
	"landfall/internal/store"
)

func TestConforms(t *testing.T) {
	for _, o := range []Options{
		{},
		{Format: jsonlFormat, Compression: "zstd", Prefix: "orders"},
		{Format: csvFormat, Compression: "gzip", Folder: "out"},
	} {
		t.Run(o.encoding().String(), func(t *testing.T) {
			t.Parallel()
			desttest.Run(t, func(t *testing.T) desttest.Open {
				dir := t.TempDir()
				return func(pipeline string) dest.Table { return New(store.NewDisk(dir), o, pipeline) }
			})
		})
	}
}

// encode returns the file that holds the batches, which share a schema.
func encode(t rapid.TB, e encoding, batches ...*batch.Batch) string {
	w := e.newEncoder(batches[0].Schema)
	defer w.Close()
	for _, rows := range batches {
		w.Add(rows)
	}
	file, err := w.finish()
	if err != nil {
		t.Fatal(err)
	}
	data, _ := io.ReadAll(file)
	return string(data)
}

func decodeFile(e encoding, file string, s *schema.Schema) (rows []string, err error) {
	for b, err := range e.rows(strings.NewReader(file), int64(len(file)), s) {
		if err != nil {
			return nil, err
		}
		rows = append(rows, batchtest.JSON(b)...)
	}
	return rows, nil
}

func TestEveryEncodingKeepsEveryValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := batchtest.Schema().Draw(t, "schema")
		a, b := batchtest.Batch(s).Draw(t, "a"), batchtest.Batch(s).Draw(t, "b")
		compression := rapid.SampledFrom([]string{"auto", "none", "gzip", "zstd"}).Draw(t, "compression")
		for _, e := range []encoding{{parquetFormat, compression, false}, {jsonlFormat, compression, false}, {csvFormat, compression, false}, {csvFormat, compression, true}} {
			got, err := decodeFile(parseEncoding(e.String()), encode(t, e, a, b), s)
			if want := slices.Concat(batchtest.JSON(a), batchtest.JSON(b)); err != nil || !slices.Equal(got, want) {
				t.Fatalf("%s: %v\n got %s\nwant %s", e, err, got, want)
			}
		}
	})
}

func TestLinesOfAnyLengthCrossBlocks(t *testing.T) {
	var lines []string
	for i := range 3000 {
		lines = append(lines, fmt.Sprintf(`{"n":%d,"c":"%s"}`, i, strings.Repeat(`a\"`, i%100+i/2999*blockSize)))
	}
	rows := build(t, plain, lines...)
	for _, format := range []string{jsonlFormat, csvFormat} {
		for _, compression := range []string{"none", "gzip", "zstd"} {
			e := encoding{format, compression, false}
			if got, err := decodeFile(e, encode(t, e, rows), plain); err != nil || !slices.Equal(got, lines) {
				t.Errorf("%s: %d rows came back changed: %v", e, len(got), err)
			}
		}
	}
}

func TestSparseRowsWaitInLittleMemory(t *testing.T) {
	s := &schema.Schema{}
	for i := range 1000 {
		s.Fields = append(s.Fields, schema.NewField(fmt.Sprintf("%0100d", i), schema.Type{Kind: schema.Long}))
	}
	var sparse []string
	for i := range 250 {
		sparse = append(sparse, fmt.Sprintf(`{"%0100d":%d}`, i, i))
	}
	e := encoding{jsonlFormat, "none", false}
	l := e.newEncoder(s).(*lines)
	defer l.Close()
	rows := build(t, s, sparse...)
	l.Add(rows)
	held := len(slices.Concat(l.pieces...))
	for _, b := range l.rest {
		held += len(b.frame)
	}
	body, err := l.finish()
	must(t, err)
	if int64(held) > body.Size()/2 || l.Size() < body.Size() {
		t.Errorf("a file of %d bytes holds %d, and counts as %d", body.Size(), held, l.Size())
	}
	file, err := io.ReadAll(body)
	must(t, err)
	got, err := decodeFile(e, string(file), s)
	must(t, err)
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(batchtest.JSON(rows)))) {
		t.Errorf("%d rows came back changed", len(got))
	}
}

func TestCSVAsWritten(t *testing.T) {
	s := &schema.Schema{Fields: slices.Concat(plain.Fields, []schema.Field{
		schema.NewField("=list", schema.ListOf(schema.Type{Kind: schema.String})), schema.OwnFields()[0]})}
	rows := build(t, s, `{"n":-1,"_kafka_topic":"t"}`, `{"c":""}`, `{"c":"a,\"b\"\r\n","=list":["x",null]}`, `{"c":"=1+1"}`, `{"c":"'q"}`)
	const common = "t,-1,,\n,,\"\",\n,,\"a,\"\"b\"\"\r\n\",\"[\"\"x\"\",null]\"\n"
	for escaped, want := range map[bool]string{
		false: "_kafka_topic,n,c,=list\n" + common + ",,=1+1,\n,,'q,\n",
		true:  "_kafka_topic,n,c,\"'=list\"\n" + common + ",,\"'=1+1\",\n,,\"''q\",\n",
	} {
		e := encoding{csvFormat, "none", escaped}
		equal(t, "the file", encode(t, e, rows), want)
		back, err := decodeFile(e, want, s)
		must(t, err)
		equal(t, "its rows", back, batchtest.JSON(rows))
	}
}

func FuzzReadText(f *testing.F) {
	s := &schema.Schema{Fields: slices.Concat(plain.Fields, schema.OwnFields()[7:8], []schema.Field{
		schema.NewField("m", schema.MapOf(schema.Type{Kind: schema.String}, schema.Type{Kind: schema.Double}))})}
	f.Add("n,c,m\n1,\"a\"\"\n\",\"{\"\"k\"\":1}\"\n")
	f.Add(`{"n":1,"c":"a","_kafka_headers":[{"key":"k"},null],"m":{"a":"NaN"}}` + "\n")
	f.Fuzz(func(_ *testing.T, file string) {
		for _, format := range []string{jsonlFormat, csvFormat} {
			_, _ = decodeFile(encoding{format, "none", true}, file, s) // it must only not panic
		}
	})
}
