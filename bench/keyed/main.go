//go:build unix

// Keyed times Landfall and its peers as they apply batches of changes from Apache Kafka to a
// table with random keys. It checks each one's table against a count and a sum that it keeps.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"landfall/integration/rig"
)

const topic = "changes"

var (
	keys     = flag.Int("keys", 1_000_000, "rows in the table at the start")
	produced = flag.Int("produced", 20, "batches of 100,000 changes to put in the topic")
	batches  = flag.Int("batches", 0, "how many of them to apply; 0 is all")
	programs = flag.String("programs", "landfall,delta-rs,ducklake,spark", "comma-separated")
	prebuilt = flag.String("landfall", "", "time this `binary` instead of building one")
	keep     = flag.String("dir", "", "keep the topic and the first tables in this `folder`, for later runs")
	prepare  = flag.Bool("prepare", false, "time nothing: only fill the folder")
)

// job is what a program is to do. The peers read it from a file.
type job struct {
	Broker, Topic string
	Stages        []stage
	// First holds each program's table before the batches, and Work a copy to change.
	First, Work string

	binary, file string
}

// outcome is the seconds that each batch took, and how many of all those went on reading Kafka, where known.
type outcome struct {
	Seconds []float64
	Reading float64
	Digest  digest
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal("keyed: ", err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if *keys < 1 || *produced < 1 || *batches < 0 || *batches > *produced {
		return errors.New("-keys and -produced must be positive, and -batches no more than -produced")
	}
	scratch, err := os.MkdirTemp("", "landfall-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	dir := scratch
	if *keep != "" {
		if dir, err = filepath.Abs(*keep); err != nil {
			return err
		}
	}
	kafka, err := rig.StartKafka(filepath.Join(dir, "kafka"), rig.KafkaOptions{})
	if err != nil {
		return err
	}
	defer kafka.Stop()
	j := job{Broker: kafka.Addr, Topic: topic, Stages: history(*keys, *produced, nil), binary: *prebuilt,
		First: filepath.Join(dir, "first"), Work: filepath.Join(dir, "work"), file: filepath.Join(scratch, "job.json")}
	if err := fill(ctx, kafka.Addr, j.Stages[*produced]); err != nil {
		return err
	}
	if *batches > 0 {
		j.Stages = j.Stages[:*batches+1]
	}
	if j.binary == "" {
		j.binary, err = rig.Build("./cmd/landfall", scratch)
	}
	text, _ := json.Marshal(j)
	if err := errors.Join(err, os.WriteFile(j.file, text, 0o600)); err != nil {
		return err
	}
	return j.compare(ctx, strings.Split(*programs, ","))
}

func (j job) compare(ctx context.Context, names []string) error {
	for _, name := range append([]string{"landfall"}, names...) {
		if err := j.makeFirst(name); err != nil {
			return fmt.Errorf("make the first table of %s: %w", name, err)
		}
	}
	if *prepare {
		return nil
	}
	var ours float64
	for _, name := range names {
		o, err := j.apply(name)
		if err := errors.Join(err, ctx.Err()); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if want := j.Stages[len(j.Stages)-1].Digest; o.Digest != want {
			return fmt.Errorf("%s left %+v, and not %+v", name, o.Digest, want)
		}
		n, mean := len(o.Seconds), 0.0
		for _, seconds := range o.Seconds {
			mean += seconds / float64(n)
		}
		slices.Sort(o.Seconds)
		fmt.Printf("%s: %d batches into %d keys, checked: mean %.3f s, median %.3f s, longest %.3f s", name, n, *keys, mean, o.Seconds[n/2], o.Seconds[n-1])
		if name == "landfall" {
			ours = mean
		} else if fmt.Printf("; %.3f s of the mean is reading Kafka", o.Reading/float64(n)); ours > 0 {
			fmt.Printf("; Landfall is %.1fx as fast", mean/ours)
		}
		fmt.Println()
	}
	return nil
}

func (j job) makeFirst(name string) error {
	table := filepath.Join(j.First, name)
	if _, err := os.Stat(table); err == nil {
		return nil
	}
	err := errors.Join(os.RemoveAll(j.Work), os.MkdirAll(j.First, 0o700))
	if err == nil && name == "landfall" {
		err = j.loadFirst()
	} else if err == nil {
		err = j.python(nil, "create", name)
	}
	if err != nil {
		return err
	}
	return os.Rename(j.Work, table)
}

func (j job) apply(name string) (o outcome, err error) {
	defer os.RemoveAll(j.Work)
	if err := errors.Join(os.RemoveAll(j.Work), os.CopyFS(j.Work, os.DirFS(filepath.Join(j.First, name)))); err != nil {
		return o, err
	}
	syscall.Sync() // so that no program pays for earlier writes
	if name != "landfall" {
		err = j.python(&o, "apply", name)
		return o, err
	}
	if o.Seconds, err = j.loadBatches(); err != nil {
		return o, err
	}
	err = j.python(&o.Digest, "digest", name)
	return o, err
}

func (j job) python(result any, action, name string) error {
	cmd := rig.Python("bench/keyed/peers.py", j.file, action, name)
	cmd.Dir, cmd.Stderr = filepath.Dir(j.file), os.Stderr
	out, err := cmd.Output()
	if err != nil || result == nil {
		return err
	}
	return json.Unmarshal(out, result)
}
