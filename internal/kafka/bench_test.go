package kafka

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"landfall/internal/sample"
)

// BenchmarkRead reads a backlog of orders and throws it away, beside franz-go's own consumer.
// The embedded broker's work is in both.
func BenchmarkRead(b *testing.B) {
	const count = 300_000
	for _, setup := range []struct {
		codec      string
		partitions int32
	}{{"lz4", 1}, {"lz4", 6}, {"lz4", 1000}, {"zstd", 6}, {"none", 6}} {
		b.Run(fmt.Sprintf("%s/%d", setup.codec, setup.partitions), func(b *testing.B) {
			f := newFake(b, setup.partitions)
			client, events := f.client(kgo.ProducerBatchCompression(codecs[setup.codec]), kgo.ManualFlushing(), kgo.MaxBufferedRecords(count)), sample.Orders(1, sample.Regular)
			for i := range int32(count) {
				key, value := events.Next()
				client.Produce(b.Context(), &kgo.Record{Partition: i % setup.partitions, Key: key, Value: value}, nil)
			}
			must(b, client.Flush(b.Context()))
			for name, readAll := range map[string]func(*testing.B, fake, int){"landfall": readWithOurs, "franz-go": readWithConsumer} {
				b.Run(name, func(b *testing.B) {
					b.ReportAllocs()
					for b.Loop() {
						readAll(b, f, count)
					}
					b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/record")
				})
			}
		})
	}
}

func readWithOurs(b *testing.B, f fake, count int) {
	c := f.open()
	defer c.Close()
	from, until := whole(b, c)
	r := read(b, c, from, until, plenty)
	for {
		fetch, err := r.Poll(b.Context())
		if errors.Is(err, io.EOF) && count == 0 {
			return
		}
		must(b, err)
		for _, run := range fetch.Runs {
			count -= len(run.Records)
		}
		fetch.Release()
	}
}

func readWithConsumer(b *testing.B, f fake, count int) {
	client := f.client(kgo.ConsumeTopics("orders"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	defer client.Close()
	for count > 0 {
		count -= client.PollFetches(b.Context()).NumRecords()
	}
}
