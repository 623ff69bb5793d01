//go:build linux

// Stream measures Landfall at its long-running work: how soon records can be read, what idle
// pipelines cost, how many workers one table bears, and whether memory stays flat. Each
// measure runs the real binary against Apache Kafka, and has its output checked.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"landfall/bench/harness"
	"landfall/integration/rig"
)

var (
	only     = flag.String("only", "latency,idle,budget,workers", "the measures to take, of latency, idle, budget, workers and memory")
	length   = flag.Duration("for", 0, "how long each lasts (default 10s; 20s for idle; 20m for memory)")
	measures = map[string]func(*bench){
		"latency": (*bench).latency, "idle": (*bench).idle, "budget": (*bench).budget, "workers": (*bench).workers, "memory": (*bench).memory,
	}
)

// program is the Landfall that is measured.
var program string

// bench is what the measures share.
type bench struct {
	dir     string
	kafka   *rig.Kafka
	client  *kgo.Client
	batches []batch
}

func main() {
	flag.Parse()
	log.SetFlags(log.Ltime)
	names := strings.Split(*only, ",")
	for _, name := range names {
		if measures[name] == nil {
			log.Fatalf("there is no measure %q", name)
		}
	}
	b := &bench{dir: get(os.MkdirTemp("", "landfall-bench-")), batches: newBatches()}
	defer os.RemoveAll(b.dir)
	program = get(harness.Landfall(b.dir))
	b.kafka = get(rig.StartKafka(filepath.Join(b.dir, "kafka"), rig.KafkaOptions{}))
	defer b.kafka.Kill()
	b.client = get(kgo.NewClient(kgo.SeedBrokers(b.kafka.Addr), kgo.MetadataMinAge(10*time.Millisecond)))
	defer b.client.Close()
	for _, name := range names {
		fmt.Printf("\n== %s\n", name)
		measures[name](b)
	}
}

func lasting(usual time.Duration) time.Duration { return cmp.Or(*length, usual) }

func (b *bench) admin() *kadm.Client { return kadm.NewClient(b.client) }

// must ends the benchmark on an error, by a panic so that what it started is cleared away.
func must(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func get[T any](value T, err error) T {
	must(err)
	return value
}

// await waits until done returns true.
func await(what string, done func() bool) {
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			log.Panicf("waited in vain until %s", what)
		}
	}
}
