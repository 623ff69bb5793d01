// Floor fetches a benchmark job's records with franz-go and throws them away. Given prepared
// columns, it also writes as many rows of those: a load with nothing to decode.
package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"log"
	"os"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
)

type job struct {
	Broker, CAFile, Username, Password string
	Topics                             []string
	Records                            int
	Output, PartitionBy                string
}

func main() {
	if len(os.Args) < 2 {
		log.Fatal("usage: floor JOB.json [PREPARED]")
	}
	if err := run(os.Args[1], os.Args[2:]); err != nil {
		log.Fatal(err)
	}
}

func run(jobFile string, prepared []string) error {
	var j job
	text, err := os.ReadFile(jobFile)
	if err := errors.Join(err, json.Unmarshal(text, &j)); err != nil {
		return err
	}
	client, err := connect(j)
	if err != nil {
		return err
	}
	if len(prepared) == 0 {
		return fetch(client, j.Records, func(int) {})
	}
	w, err := newWriter(j, prepared[0])
	if err != nil {
		return err
	}
	return errors.Join(fetch(client, j.Records, w.add), w.close())
}

func fetch(client *kgo.Client, records int, fetched func(records int)) error {
	for records > 0 {
		fetches := client.PollFetches(context.Background())
		if err := fetches.Err(); err != nil {
			return err
		}
		count := fetches.NumRecords()
		fetches.EachRecord((*kgo.Record).Recycle)
		fetched(count)
		records -= count
	}
	return nil
}

func connect(j job) (*kgo.Client, error) {
	options := []kgo.Opt{
		kgo.SeedBrokers(j.Broker),
		kgo.ConsumeTopics(j.Topics...),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.WithPools(&pools{}),
		kgo.FetchMaxBytes(8 << 20), // the default is slower with many partitions
	}
	if j.CAFile != "" {
		pem, err := os.ReadFile(j.CAFile)
		if err != nil {
			return nil, err
		}
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(pem)
		options = append(options,
			kgo.DialTLSConfig(&tls.Config{RootCAs: roots}),
			kgo.SASL(plain.Auth{User: j.Username, Pass: j.Password}.AsMechanism()))
	}
	return kgo.NewClient(options...)
}

// pools lets the client reuse its buffers.
type pools struct {
	bytes   pool[byte]
	records pool[kgo.Record]
}

func (p *pools) GetDecompressBytes(compressed []byte, _ kgo.CompressionCodecType) []byte {
	return p.bytes.get(3 * len(compressed))
}
func (p *pools) PutDecompressBytes(b []byte)     { p.bytes.Put(&b) }
func (p *pools) GetRecords(n int) []kgo.Record   { return p.records.get(n) }
func (p *pools) PutRecords(records []kgo.Record) { p.records.Put(&records) }

type pool[T any] struct{ sync.Pool }

func (p *pool[T]) get(n int) []T {
	if s, ok := p.Get().(*[]T); ok && cap(*s) >= n {
		return (*s)[:n]
	}
	return make([]T, n)
}
