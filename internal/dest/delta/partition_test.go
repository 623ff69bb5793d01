package delta

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"landfall/internal/batch"
	"landfall/internal/dest"
	"landfall/internal/scalar"
	"landfall/internal/schema"
)

func partitioned(transform schema.Transform, fields ...schema.Field) *schema.Schema {
	level := schema.Partition{Column: []string{fields[0].Name}, Transform: transform, Name: fields[0].Name + string(transform)}
	return &schema.Schema{Fields: fields, PartitionBy: []schema.Partition{level}}
}

func (w *writer) commitBuffer(buffer dest.Buffer, s *schema.Schema) {
	w.Helper()
	defer buffer.Close()
	c := w.move(p0)
	staged, err := buffer.Stage(w.Context(), c.Base, s, nil)
	w.must(err)
	c.Schema, c.Staged = s, []dest.Staged{staged}
	w.land(c)
}

func TestOddPartitionValuesGetSafeFoldersOfTheirOwn(t *testing.T) {
	s := partitioned(schema.Identity, column("_c", schema.String), column("n", schema.Long))
	values := []string{"a:b", "a%3Ab", "__HIVE_DEFAULT_PARTITION__", "../../x", ".", "a.", `\`, strings.Repeat("é", 300), strings.Repeat("é", 301)}
	rows, want := []string{"null|1"}, []string{`{"n":1}`}
	for _, v := range values {
		rows, want = append(rows, v+"|1"), append(want, fmt.Sprintf(`{"_c":%q,"n":1}`, v))
	}
	w := create(t, columns(s.Fields...))
	w.land(w.prepare(p0, s, rows...))
	w.expectRows(want...)
	if folders := w.glob("%5Fc=*"); len(folders) != len(rows) {
		t.Errorf("the folders are %q", folders)
	}
	w.expectFinal(w.table.NewBuffer().Add(build(t, s, "|1")), "empty text")
}

func TestDaysAndHoursRoundDown(t *testing.T) {
	for transform, want := range map[schema.Transform][]string{
		schema.Day:  {"atday=1969-12-31", "atday=1970-01-01"},
		schema.Hour: {"athour=1969-12-31T23%3A00%3A00Z", "athour=1970-01-01T00%3A00%3A00Z", "athour=1970-01-01T23%3A00%3A00Z"},
	} {
		s := partitioned(transform, column("at", schema.Timestamp))
		w := create(t, s)
		w.land(w.prepare(p0, s, "1969-12-31T23:59:59.999999Z", "1970-01-01T00:00:00Z", "1970-01-02T00:30:00+01:00"))
		var got []string
		for _, folder := range w.glob("at*") {
			got = append(got, filepath.Base(folder))
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestRowsFromBeforePartitioningAreSplit(t *testing.T) {
	s := partitioned(schema.Identity, column("c", schema.String), column("n", schema.Long))
	w := create(t, columns(s.Fields...)).append("x|1", "y|2")
	w.land(w.prepare(p0, s, "x|3"))
	w.expectRows(`{"c":"x","n":1}`, `{"c":"y","n":2}`, `{"c":"x","n":3}`)
}

func TestAlternatingSchemasMakeOneFilePerPartition(t *testing.T) {
	early := partitioned(schema.Identity, column("c", schema.Long), column("n", schema.Long))
	late := partitioned(schema.Identity, append(slices.Clip(early.Fields), column("b", schema.Bool))...)
	w := create(t, early)
	buffer := w.table.NewBuffer()
	for i := range 100 {
		w.must(buffer.Add(build(t, []*schema.Schema{early, late}[i%2], fmt.Sprint(i/2%2, "|", i))))
	}
	if w.commitBuffer(buffer, late); len(w.glob("c=*/*")) != 2 {
		t.Errorf("wrote %v", w.glob("c=*/*"))
	}
}

func heapInUse() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// manyDays returns a row of 200 columns for each of so many days.
func manyDays(days int) *batch.Batch {
	s := partitioned(schema.Day, column("at", schema.Timestamp))
	for i := range 199 {
		s.Fields = append(s.Fields, column(fmt.Sprint("c", i), schema.Long))
	}
	rows := batch.New(s)
	for day := range int64(days) {
		rows.AddRow()
		rows.Children[0].AddInt(day * scalar.MicrosPerDay)
		rows.Children[1+day%199].AddInt(day)
	}
	return rows
}

func TestThousandsOfPartitionValuesTakeLittleMemory(t *testing.T) {
	rows := manyDays(5000)
	w := create(t, rows.Schema)
	buffer, before := w.table.NewBuffer(), heapInUse()
	w.must(buffer.Add(rows))
	if held := heapInUse() - before; held > buffer.Size()*5/4 || buffer.Size() > 4<<20 {
		t.Errorf("the buffer holds %d bytes, and says %d", held, buffer.Size())
	}
	buffer.Close()
}

func TestAnySpreadOfPartitionValuesKeepsEveryRow(t *testing.T) {
	t.Parallel()
	s := partitioned(schema.Identity, column("c", schema.Long), column("n", schema.Long), column("text", schema.String))
	w := create(t, s)
	pad := []byte(strings.Repeat("x", 8000))
	rapid.Check(t, func(r *rapid.T) {
		buffer, want := w.table.NewBuffer(), map[[2]int64]int{}
		var adding sync.WaitGroup
		for range rapid.IntRange(1, 4).Draw(r, "batches") {
			rows, spread := batch.New(s), rapid.Int64Range(1, 3).Draw(r, "spread")
			for range rapid.SampledFrom([]int{1, 5, 20, 40, 150}).Draw(r, "rows") {
				n := int64(len(want))
				rows.AddRow()
				rows.Children[0].AddInt(n % spread)
				rows.Children[1].AddInt(n)
				rows.Children[2].AddBytes(pad)
				want[[2]int64{n % spread, n}] = 1
			}
			adding.Go(func() { _ = buffer.Add(rows) }) // a failure shows as missing rows
		}
		adding.Wait()
		c := w.move(p0)
		staged, err := buffer.Stage(t.Context(), s, s, nil)
		w.must(err)
		buffer.Close()
		c.Staged, c.Overwrite = []dest.Staged{staged}, true
		w.land(c)
		for rows, err := range w.table.Rows(t.Context()) {
			w.must(err)
			for i := range rows.Rows() {
				want[[2]int64{rows.Children[0].Ints[i], rows.Children[1].Ints[i]}]--
			}
		}
		for row, missing := range want {
			if missing != 0 {
				r.Fatalf("row %v is there %d times", row, 1-missing)
			}
		}
	})
}
