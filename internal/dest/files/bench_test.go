package files

import (
	"testing"

	"landfall/internal/batch"
	"landfall/internal/decode"
	"landfall/internal/decode/json"
	"landfall/internal/record"
	"landfall/internal/sample"
)

const benchRows = 2000

func orders(b *testing.B) *batch.Batch {
	run, events := record.Run{Partition: p0}, sample.Orders(1, sample.Regular)
	for i := range int64(benchRows) {
		key, value := events.Next()
		run.Records = append(run.Records, record.Record{Offset: 100_000 + i, Timestamp: 1700000000000 + i/50, Key: key, Value: value})
	}
	d, err := decode.New(decode.Config{Formats: decode.Formats{Value: json.Format{}}}, nil, 0)
	must(b, err)
	result, err := d.NewWorker().Decode(b.Context(), []record.Run{run})
	must(b, err)
	return result.Rows
}

func BenchmarkEncode(b *testing.B) {
	const batchesPerFile = 20
	rows := orders(b)
	for _, name := range []string{"parquet,auto", "jsonl,none", "csv,none", "jsonl,zstd", "csv,zstd", "jsonl,gzip", "csv,gzip"} {
		b.Run(name, func(b *testing.B) {
			var size int64
			for b.Loop() {
				w := parseEncoding(name).newEncoder(rows.Schema)
				for range batchesPerFile {
					w.Add(rows)
				}
				file, err := w.finish()
				must(b, err)
				size = file.Size()
				w.Close()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*batchesPerFile*benchRows), "ns/row")
			b.ReportMetric(float64(size)/(batchesPerFile*benchRows), "B/row")
		})
	}
}
