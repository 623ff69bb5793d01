//go:build unix

package main

import (
	"cmp"
	"testing"

	"landfall/internal/decode"
	"landfall/internal/decode/decodetest"
	"landfall/internal/format"
	"landfall/internal/option"
	"landfall/internal/record"
	"landfall/internal/sample"
)

// BenchmarkFormats times the decoder alone, on the same events in each format.
func BenchmarkFormats(b *testing.B) {
	for _, v := range []variant{{}, asAvro, asProtobuf} {
		b.Run(cmp.Or(v.registered, "json"), func(b *testing.B) {
			options := format.Options{Value: v.registered}
			options.Registry.URL = option.Secret(registryURL())
			orders, records := sample.Orders(1, sample.Regular), make([]record.Record, 2000)
			for i := range records {
				key, event := orders.Next()
				records[i] = record.Record{Key: key, Value: v.value(i, event)}
			}
			w, runs := decodetest.Worker(b, must(options.Open()), decode.Options{}), decodetest.Runs(records)
			for b.Loop() {
				if result := must(w.Decode(b.Context(), runs)); result.Rows.Rows() != len(records) {
					b.Fatal(result.Letters[0].Reason)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(records)), "ns/record")
		})
	}
}
