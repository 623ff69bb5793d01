//go:build linux

// Jvm times Landfall against Iceberg's sink for Kafka Connect, into Iceberg, and against Spark
// Structured Streaming, into Delta.
//
// All read the order events of one Apache Kafka broker, which ../main.go fills and serves, and
// write the same columns to a local disk. Every timed run fills a new table, whose digest must be
// that of Landfall's. They take turns, and medians count.
//
// Landfall's time is that of its whole process, with default settings, no schema and no table.
// A peer is given its schema and its table, a task per core and a heap of 4 GiB, and its one JVM
// first loads the topic several times, untimed. After that:
//
//   - Spark's time is that of its micro-batch, by its own report: all records, and one commit.
//     Part of that does not grow with the records: a small -records shows how much.
//   - The sink is timed as records reach it, from a tenth of them to the last, and that is scaled
//     to the whole. So it does not pay for joining its groups, for the wait until its next commit,
//     or for closing its last files and committing them.
//
// The sink is not run on Avro: Kafka has no converter for it, and Confluent's is not on Maven Central.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"landfall/bench/harness"
	"landfall/integration/rig"
)

var (
	chosen  = flag.String("peers", "connect,spark", "comma-separated")
	records = flag.Int("records", 1_000_000, "events in a topic")
	runs    = flag.Int("runs", 3, "timed runs of each program")
	warmUps = flag.Int("warm-ups", 2, "untimed runs of a peer before those")
	keep    = flag.String("dir", "", "keep the filled topics in this `folder`, as bench/run does")
	jars    = flag.String("jars", "", "the `folder` that bench/jvm/run installs the peers in")
)

// binary is the Landfall that is timed.
var binary string

// A peer is a JVM that loads one job after another.
type peer interface {
	load(ctx context.Context, j job) (cost, error)
	stop()
}

// A contest is what one peer is timed at.
type contest struct {
	format    string   // of the table
	workloads []string // of bench/run
	start     func(broker, dir string) (peer, error)
}

var contests = map[string]contest{
	"connect": {"iceberg", []string{"regular"}, startConnect},
	"spark":   {"delta", []string{"regular", "avro"}, startSpark},
}

// job is a filled topic, as ../workload.go describes it, and the folder for a table.
type job struct {
	Workload, Broker, Output string
	Topics                   []string
	Records                  int
	pipeline                 string
}

func main() { harness.Main("jvm", run) }

func run(ctx context.Context, scratch string) (err error) {
	names := strings.Split(*chosen, ",")
	if *records < 1000 || *runs < 1 || *warmUps < 0 || slices.ContainsFunc(names, func(name string) bool { return contests[name].start == nil }) {
		return errors.New("-records must be 1000 at least, -runs 1 and -warm-ups 0, and the peers are connect and spark")
	}
	if binary, err = harness.Landfall(scratch); err != nil {
		return err
	}
	jobs, stopKafka, err := serve(ctx, scratch, "regular", "avro")
	if err != nil {
		return err
	}
	defer stopKafka()
	for _, name := range names {
		if err := contests[name].hold(ctx, name, jobs, scratch); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// serve has the main benchmark fill the topics of some workloads, and keep its broker and registry up.
func serve(ctx context.Context, scratch string, workloads ...string) (jobs map[string]job, stop func(), err error) {
	dir := scratch
	if *keep != "" {
		dir = *keep
	}
	bench, err := rig.Build("./bench", scratch)
	if err != nil {
		return nil, nil, err
	}
	server, err := rig.Spawn(rig.Command(bench, "-serve", "-dir", dir, "-records", strconv.Itoa(*records), "-workloads", strings.Join(workloads, ",")))
	if err != nil {
		return nil, nil, err
	}
	stop = func() {
		server.Signal(syscall.SIGTERM)
		_ = await(context.Background(), server, server.Exited) // either way, it has gone
	}
	jobs, err = map[string]job{}, await(ctx, server, func() bool { return strings.Contains(server.Stderr(), "Kafka serves") })
	for _, name := range workloads {
		j := job{Workload: name, pipeline: filepath.Join(dir, name+".yaml")}
		text, readErr := os.ReadFile(filepath.Join(dir, name+".json"))
		if err = cmp.Or(err, readErr, json.Unmarshal(text, &j)); err != nil {
			stop()
			return nil, nil, err
		}
		jobs[name] = j
	}
	return jobs, stop, nil
}

// hold starts the peer, and compares it with Landfall at each workload.
func (c contest) hold(ctx context.Context, name string, jobs map[string]job, scratch string) error {
	p, err := c.start(jobs[c.workloads[0]].Broker, scratch)
	if err != nil {
		return err
	}
	defer p.stop()
	for _, workload := range c.workloads {
		ours, theirs, err := c.compare(ctx, p, jobs[workload], scratch)
		if err != nil {
			return fmt.Errorf("%s: %w", workload, err)
		}
		fmt.Printf("\n%s into %s: %d records; medians of %d runs; outputs checked\n", workload, c.format, *records, *runs)
		fmt.Printf("%-9s %7s %7s %10s\n", "", "wall s", "CPU s", "records/s")
		theirs.print(name)
		ours.print("landfall")
		fmt.Printf("Against %s: %.1fx its records/s (the goal is 5x), %.2fx its CPU time\n", name, theirs.wall/ours.wall, ours.cpu/theirs.cpu)
	}
	return nil
}
