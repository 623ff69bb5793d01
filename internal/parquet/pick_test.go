package parquet

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"landfall/internal/batch"
	"landfall/internal/schema"
)

type countingReader struct {
	io.ReaderAt
	bytes int
}

func (r *countingReader) ReadAt(p []byte, offset int64) (int, error) {
	r.bytes += len(p)
	return r.ReaderAt.ReadAt(p, offset)
}

// pagedFile returns a file of two row groups of many pages, and its rows as JSON.
func pagedFile(t *testing.T, s *schema.Schema) (data []byte, want []string) {
	w := NewWriter(s)
	for page := range 60 {
		rows := batch.New(s)
		for range 1000 {
			n := len(want)
			rows.AddRow()
			rows.Children[0].AddBytes(fmt.Appendf(nil, "%x", uint64(n)*0x9e3779b97f4a7c15))
			if n%3 > 0 {
				rows.Children[1].AddBytes(fmt.Append(nil, n%7))
			}
			list := rows.Children[2]
			for list.AddList(); n%4 > 0; n-- {
				list.AddElement()
				list.Children[0].AddInt(int64(n))
			}
			want = append(want, string(rows.AppendJSON(nil, rows.Rows()-1)))
		}
		if w.Add(rows); page == 10 {
			w.idle = nil
		}
	}
	file, err := w.Finish(s)
	if err == nil {
		data, err = io.ReadAll(file.Reader())
	}
	if err != nil {
		t.Fatal(err)
	}
	return data, want
}

func TestPickReadsJustTheWantedRows(t *testing.T) {
	text := schema.Type{Kind: schema.String}
	fields := []schema.Field{schema.NewField("id", text), schema.NewField("few", text), schema.NewField("list", schema.ListOf(schema.Type{Kind: schema.Long}))}
	for _, s := range []*schema.Schema{{Fields: fields}, {Fields: append(fields, schema.KeyedFields()...)}} {
		data, want := pagedFile(t, s)
		pick := func(t rapid.TB, places ...int64) int {
			source, left := &countingReader{ReaderAt: bytes.NewReader(data)}, places
			for rows, err := range Pick(source, int64(len(data)), s, places) {
				if err != nil {
					t.Fatal(err)
				}
				for i := range rows.Rows() {
					if got := string(rows.AppendJSON(nil, i)); got != want[left[0]] {
						t.Fatalf("row %d is %s, want %s", left[0], got, want[left[0]])
					}
					left = left[1:]
				}
			}
			if len(left) > 0 {
				t.Fatalf("rows %v were left out", left)
			}
			return source.bytes
		}
		if pick(t, 0, 999, 1000, 10_999, 11_000, 59_999); !s.Keyed() {
			continue
		}
		if read := pick(t, 50_500); read > len(data)/4 {
			t.Errorf("one row took %d of %d bytes", read, len(data))
		}
		rapid.Check(t, func(t *rapid.T) {
			places := rapid.SliceOfNDistinct(rapid.Int64Range(0, int64(len(want)-1)), 0, 12, rapid.ID).Draw(t, "places")
			pick(t, slices.Sorted(slices.Values(places))...)
		})
	}
}
