package decode_test

import (
	"bytes"
	"testing"

	"landfall/internal/decode"
	"landfall/internal/parquet"
	"landfall/internal/record"
	"landfall/internal/sample"
)

const chunkRecords = 2000

func orderChunks(style sample.Style, n int) (chunks [][]record.Run) {
	orders := sample.Orders(1, style)
	for c := range n {
		run := record.Run{Partition: record.Partition{Topic: "orders"}}
		for i := range chunkRecords {
			key, value := orders.Next()
			offset := int64(c*chunkRecords + i)
			run.Records = append(run.Records, record.Record{Offset: offset, Timestamp: 1.7e12 + offset/50, Key: bytes.Clone(key), Value: bytes.Clone(value)})
		}
		chunks = append(chunks, []record.Run{run})
	}
	return chunks
}

var styles = map[string]sample.Style{"regular": sample.Regular, "irregular": sample.Irregular}

func TestRecordsCostNoAllocations(t *testing.T) {
	for name, style := range styles {
		chunk, w := orderChunks(style, 1)[0], newDecoder(t, decode.Config{}, nil).NewWorker()
		if allocations := testing.AllocsPerRun(3, func() { mustDecode(t, w, chunk) }); allocations > 10 {
			t.Errorf("%d %s records made %v allocations", chunkRecords, name, allocations)
		}
	}
}

func BenchmarkOrders(b *testing.B) {
	for name, style := range styles {
		chunks := orderChunks(style, 50)
		for _, stage := range []string{"decode", "parquet"} {
			b.Run(name+"/"+stage, func(b *testing.B) {
				w := newDecoder(b, decode.Config{}, nil).NewWorker()
				s := mustDecode(b, w, chunks[0]).Rows.Schema
				var size int64
				for b.Loop() {
					file := parquet.NewWriter(s)
					for _, chunk := range chunks {
						if rows := mustDecode(b, w, chunk).Rows; stage == "parquet" {
							file.Add(rows)
						}
					}
					size = file.Size()
				}
				records := float64(len(chunks) * chunkRecords)
				b.ReportMetric(float64(b.Elapsed())/float64(b.N)/records, "ns/record")
				b.ReportMetric(float64(size)/records, "bytes/record")
			})
		}
	}
}
