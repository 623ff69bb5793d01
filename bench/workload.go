//go:build unix

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"landfall/integration/rig"
	"landfall/internal/sample"
)

type workload struct {
	name       string
	style      sample.Style
	topics     int     // 1 if unset
	partitions int32   // in each topic; 6 if unset
	scale      float64 // times -records; 1 if unset
	oneCore    bool    // for each program; the broker keeps both
	secure     bool
	alone      bool   // Landfall has no rival: the question is its memory, or its rate against itself
	files      string // the format of plain files, in place of a Delta table
	iceberg    bool   // an Iceberg table, in turns with a Delta table
	minio      bool
	delay      time.Duration // added to each request to MinIO
	topicsOf   string        // the workload whose records it shares
	against    string        // the workload whose rate it is compared with
	variant
}

var workloads = []workload{
	{name: "regular"},
	{name: "irregular", style: sample.Irregular},
	{name: "sasl-tls", secure: true},
	{name: "wide", topics: 50, partitions: 20},
	{name: "backlog", scale: 10},
	{name: "start-up", scale: 0.001},
	{name: "one-partition", partitions: 1},
	{name: "one-core", topicsOf: "regular", oneCore: true},
	{name: "tiny", scale: 2, variant: tinyShape.variant()},
	{name: "kilobyte", scale: 0.5, variant: kilobyteShape.variant()},
	{name: "large", scale: 0.005, variant: largeShape.variant()},
	{name: "sparse", scale: 0.5, variant: sparseShape.variant()},
	{name: "drifting", variant: driftingShape.variant()},
	{name: "deep", variant: deepShape.variant()},
	{name: "foreign", variant: foreignShape.variant()},
	{name: "numbers", scale: 0.5, variant: numbersShape.variant()},
	{name: "partitioned", variant: salesShape.partitionedBy("store")},
	{name: "text", topicsOf: "regular", variant: asText},
	{name: "binary", topicsOf: "regular", variant: asBinary},
	{name: "csv", variant: asCSV},
	{name: "fixed", variant: asFixed},
	{name: "xml", scale: 0.5, variant: asXML},
	{name: "avro", against: "regular", variant: asAvro},
	{name: "protobuf", against: "regular", variant: asProtobuf},
	{name: "json-schema", alone: true, topicsOf: "regular", against: "regular", variant: validated},
	{name: "drop-columns", alone: true, topicsOf: "regular", against: "regular", variant: fewColumns},
	{name: "drop-rows", alone: true, topicsOf: "regular", against: "regular", variant: fewRows},
	{name: "keyed", topics: 1, partitions: 6, scale: 1, alone: true, topicsOf: "regular", against: "regular", variant: byOrder},
	{name: "bad-records", alone: true, against: "regular", variant: badRecords},
	{name: "files-parquet", alone: true, topicsOf: "regular", files: "parquet"},
	{name: "files-jsonl", alone: true, topicsOf: "regular", files: "jsonl", against: "files-parquet"},
	{name: "files-csv", alone: true, topicsOf: "regular", files: "csv", against: "files-parquet"},
	{name: "iceberg", topicsOf: "regular", iceberg: true},
	{name: "iceberg-keyed", topicsOf: "regular", iceberg: true, variant: byOrder},
	{name: "minio", scale: 10, topicsOf: "backlog", minio: true},
	{name: "minio-slow", scale: 10, topicsOf: "backlog", minio: true, delay: 50 * time.Millisecond, alone: true, against: "minio"},
}

func workloadNames() string {
	var names []string
	for _, w := range workloads {
		names = append(names, w.name)
	}
	return strings.Join(names, ", ")
}

func choose(names []string) ([]workload, error) {
	var chosen []workload
	for _, name := range names {
		i := slices.IndexFunc(workloads, func(w workload) bool { return w.name == name })
		if i < 0 {
			return nil, fmt.Errorf("no workload is called %q; there are %s", name, workloadNames())
		}
		w := workloads[i]
		w.topics, w.partitions, w.scale = cmp.Or(w.topics, 1), cmp.Or(w.partitions, 6), cmp.Or(w.scale, 1)
		chosen = append(chosen, w)
	}
	return chosen, nil
}

// A job is a workload that is ready to run. The floor and the peer read its
// exported fields from a file, which spares them looking anything up.
type job struct {
	workload
	pipeline, file string

	Broker                     string
	CAFile, Username, Password string // empty unless secure
	Topics                     []string
	Partitions                 int32
	Records                    int
	Output                     string
	S3                         map[string]string // empty unless Output is in MinIO
	store                      *minio
}

// prepare fills the workload's topics and writes the files that describe it.
func prepare(ctx context.Context, b broker, store *minio, w workload, records int, dir string) (job, error) {
	base := filepath.Join(dir, w.name)
	j := job{
		workload: w, pipeline: base + ".yaml", file: base + ".json",
		Broker: b.Plain, Partitions: w.partitions, Records: max(1, int(float64(records)*w.scale)), Output: base + ".out",
	}
	for i := range w.topics {
		j.Topics = append(j.Topics, fmt.Sprintf("%s-%d-%d", cmp.Or(w.topicsOf, w.name), j.Records, i))
	}
	source := map[string]any{"topics": j.Topics}
	if w.secure {
		j.Broker, j.CAFile, j.Username, j.Password = b.Secure, b.CAFile, username, b.Password
		source["tls"] = map[string]string{"ca_file": j.CAFile}
		source["auth"] = map[string]string{"type": "plain", "username": j.Username, "password": j.Password}
	}
	source["brokers"] = j.Broker
	destination := map[string]any{"type": "delta"}
	if w.files != "" {
		destination = map[string]any{"type": "files", "format": w.files, "prefix": "orders"}
	}
	if w.minio {
		j.store, j.Output, j.S3 = store, "s3://"+rig.Bucket+"/"+w.name, store.delayed(w.delay)
		destination["s3"] = j.S3
	}
	if w.PartitionBy != "" {
		destination["partition_by"] = []string{w.PartitionBy}
	}
	destination["location"] = j.Output
	pipeline := map[string]any{"source": source, "destination": destination}
	return j, errors.Join(w.configure(pipeline, base), writeJSON(j.pipeline, pipeline), writeJSON(j.file, j), j.fill(ctx, b.Plain))
}

// fill produces the job's records, unless an earlier run did.
func (j job) fill(ctx context.Context, addr string) error {
	client, err := kgo.NewClient(
		kgo.SeedBrokers(addr),
		kgo.ProducerBatchCompression(kgo.Lz4Compression()),
		kgo.ProducerLinger(50*time.Millisecond),
		kgo.MaxBufferedRecords(20_000),
		kgo.MaxBufferedBytes(64<<20),
		kgo.MetadataMinAge(10*time.Millisecond),
	)
	if err != nil {
		return err
	}
	defer client.Close()
	admin := kadm.NewClient(client)
	for _, topic := range j.Topics {
		if err := rig.CreateTopic(admin, topic, j.Partitions); err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
			return err
		}
	}

	held, err := j.held(ctx, admin)
	if err == nil && held == 0 {
		log.Printf("Producing %d records for %s", j.Records, j.name)
		if err = j.produce(ctx, client); err == nil {
			held, err = j.held(ctx, admin)
		}
	}
	if err == nil && held != j.Records {
		return fmt.Errorf("the topics hold %d records, not %d: use an empty -dir", held, j.Records)
	}
	return err
}

func (j job) held(ctx context.Context, admin *kadm.Client) (records int, err error) {
	ends, err := admin.ListEndOffsets(ctx, j.Topics...)
	ends.Each(func(end kadm.ListedOffset) { records += int(end.Offset) })
	return records, errors.Join(err, ends.Error())
}

func (j job) produce(ctx context.Context, client *kgo.Client) error {
	orders := sample.Orders(1, j.style)
	sent := kgo.AbortingFirstErrPromise(client)
	for i := 0; i < j.Records && ctx.Err() == nil; i++ {
		key, value := orders.Next()
		client.Produce(ctx, &kgo.Record{Topic: j.Topics[i%len(j.Topics)], Key: key, Value: j.value(i, value)}, sent.Promise())
	}
	return errors.Join(client.Flush(ctx), sent.Err())
}
