package delta

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/uuid"

	"landfall/internal/batch"
	"landfall/internal/dest"
	"landfall/internal/schema"
)

// BenchmarkCommit commits one file at a time, checkpoints included, to tables of several sizes.
func BenchmarkCommit(b *testing.B) {
	for _, files := range []int{100, 1000, 10_000, 100_000} {
		b.Run(fmt.Sprint(files, " files"), func(b *testing.B) {
			rows := manyDays(1)
			w := create(b, rows.Schema).append("1970-01-01T00:00:00Z|1")
			adds := make([]action, files)
			for i, newest := 0, w.newestAdd(); i < files; i++ {
				adds[i].Add = new(*newest)
				adds[i].Add.Path += fmt.Sprint(i)
			}
			w.outside(adds...)
			commit := func() {
				buffer := w.table.NewBuffer()
				w.must(buffer.Add(rows))
				w.commitBuffer(buffer, rows.Schema)
			}
			for range defaultCheckpointInterval {
				commit()
			}
			for b.Loop() {
				commit()
			}
		})
	}
}

func BenchmarkFlushOf5000Days(b *testing.B) {
	rows := manyDays(5000)
	for b.Loop() {
		w := create(b, rows.Schema)
		buffer := w.table.NewBuffer()
		w.must(buffer.Add(rows))
		w.commitBuffer(buffer, rows.Schema)
	}
}

// BenchmarkWidening rewrites a table of a million rows.
func BenchmarkWidening(b *testing.B) {
	fields := func(kind schema.Kind) *schema.Schema {
		return columns(column("n", kind), column("text", schema.String))
	}
	rows := batch.New(fields(schema.Long))
	for n := range int64(10_000) {
		rows.AddRow()
		rows.Children[0].AddInt(n)
		rows.Children[1].AddBytes([]byte(uuid.NewString() + uuid.NewString()))
	}
	for b.Loop() {
		b.StopTimer()
		w := create(b, rows.Schema)
		buffer := w.table.NewBuffer()
		for range 100 {
			w.must(buffer.Add(rows))
		}
		w.commitBuffer(buffer, rows.Schema)
		b.SetBytes(w.head.Size)
		b.StartTimer()
		w.land(w.prepare(p0, fields(schema.Double), "0.5"))
	}
}

// BenchmarkCompaction merges 1,000 files of 10 rows, and 40 of 8 MB.
func BenchmarkCompaction(b *testing.B) {
	for _, c := range []struct{ files, rows int }{{1000, 10}, {40, 8000}} {
		b.Run(fmt.Sprint(c.files, " files"), func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				w := create(b, noisy)
				w.appendBatch(noise(noisy, 0, c.rows))
				w.operate("WRITE", nil, w.moved(slices.Repeat(w.live(), c.files-1)))
				b.SetBytes(w.refresh().head.Size)
				b.StartTimer()
				w.upkeep(dest.Upkeep{Memory: 170 << 20, Thorough: true})
			}
		})
	}
}
