//go:build linux

// Postgres times Landfall and its peers as they load order events from Apache Kafka into
// PostgreSQL, appended and by key, beside the server's own time for data that is ready.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"landfall/bench/harness"
	"landfall/integration/rig"
	"landfall/internal/sample"
)

const (
	topic      = "orders"
	partitions = 6
	// key has 500,000 values, so some records of a keyed load insert and some update.
	key = "customer_id"
	// batchRows is how many rows the peers upsert at once.
	batchRows = 100_000
)

var (
	records   = flag.Int("records", 1_000_000, "events in the topic")
	runs      = flag.Int("runs", 3, "runs of each program, of which the median counts")
	workloads = flag.String("workloads", "plain,keyed", "comma-separated")
	programs  = flag.String("programs", "landfall,own,script", "comma-separated; there is also debezium")
	peers     = flag.String("peers", "", "the `folder` that bench/postgres/run installs the peers in")
)

// bench is the servers, and a workload.
type bench struct {
	ctx         context.Context //nolint:containedctx // it lives as long as the program
	kafka       *kgo.Client
	broker      string
	db          *rig.Postgres
	dir, binary string
	keyed       bool
}

func main() { harness.Main("postgres", run) }

func run(ctx context.Context, scratch string) (err error) {
	if *records < 1000 || *runs < 1 {
		return errors.New("-records must be 1000 at least, and -runs 1")
	}
	b := &bench{ctx: ctx, dir: scratch}
	if b.binary, err = harness.Landfall(scratch); err != nil {
		return err
	}
	kafka, err := rig.StartKafka(filepath.Join(b.dir, "kafka"), rig.KafkaOptions{})
	if err != nil {
		return err
	}
	defer kafka.Stop()
	// Commits are durable. Checkpoints and vacuums are kept from falling in one program's time.
	if b.db, err = rig.StartPostgres("shared_buffers=1GB", "max_wal_size=8GB", "checkpoint_timeout=1h", "autovacuum=off"); err != nil {
		return err
	}
	defer b.db.Stop()
	if b.kafka, err = kgo.NewClient(kgo.SeedBrokers(kafka.Addr), kgo.ProducerBatchCompression(kgo.Lz4Compression())); err != nil {
		return err
	}
	defer b.kafka.Close()
	b.broker = kafka.Addr
	if err := errors.Join(b.fill(), b.prepare()); err != nil {
		return err
	}
	for workload := range strings.SplitSeq(*workloads, ",") {
		b.keyed = workload == "keyed"
		if err := b.compare(workload); err != nil {
			return fmt.Errorf("%s: %w", workload, err)
		}
	}
	return nil
}

// fill produces the events.
func (b *bench) fill() error {
	if err := rig.CreateTopic(kadm.NewClient(b.kafka), topic, partitions); err != nil {
		return err
	}
	orders, sent := sample.Orders(1, sample.Regular), kgo.AbortingFirstErrPromise(b.kafka)
	for i := 0; i < *records && b.ctx.Err() == nil; i++ {
		key, value := orders.Next()
		b.kafka.Produce(b.ctx, &kgo.Record{Topic: topic, Key: key, Value: value}, sent.Promise())
	}
	return errors.Join(b.kafka.Flush(b.ctx), sent.Err())
}

// cost is what one run took. server is the CPU time of PostgreSQL's sessions.
type cost struct {
	wall, cpu, server time.Duration
	peakMiB           int64
}

func (b *bench) compare(workload string) error {
	names, costs := strings.Split(*programs, ","), map[string][]cost{}
	for i := range *runs {
		for _, name := range names {
			if name == "debezium" && i > 0 {
				continue
			}
			c, err := b.measure(name)
			if err := errors.Join(err, b.ctx.Err()); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			costs[name] = append(costs[name], c)
		}
	}
	median := func(name string) cost {
		slices.SortFunc(costs[name], func(a, b cost) int { return int(a.wall - b.wall) })
		return costs[name][len(costs[name])/2]
	}
	fmt.Printf("%s, %d records\n%-10s %8s %8s %13s %9s %22s\n", workload, *records, "program", "wall s", "CPU s", "server CPU s", "peak MiB", "Landfall's wall / this")
	for _, name := range names {
		c := median(name)
		used := fmt.Sprintf("%8.2f %13.2f %9d", c.cpu.Seconds(), c.server.Seconds(), c.peakMiB)
		if c.cpu == 0 {
			used = "not measured"
		}
		if fmt.Printf("%-10s %8.2f %32s", name, c.wall.Seconds(), used); costs["landfall"] != nil {
			fmt.Printf(" %22.2f", median("landfall").wall.Seconds()/c.wall.Seconds())
		}
		fmt.Println()
	}
	statements, err := b.statements()
	fmt.Printf("Landfall sends %d statements a commit.\n\n", statements)
	return err
}
