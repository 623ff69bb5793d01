//go:build unix

// Keyed times Landfall and its peers as they apply batches of changes from Apache Kafka to a
// table with random keys. It checks every key and value of each one's table.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/twmb/franz-go/pkg/kgo"

	"landfall/bench/harness"
	"landfall/integration/rig"
)

var (
	keys        = flag.Int("keys", 10_000_000, "rows in the table at the start; Landfall is also timed with a tenth of them")
	batches     = flag.Int("batches", 100, "batches of 100,000 changes to apply; at 10 million keys, compaction falls due after about 80")
	slowBatches = flag.Int("slow-batches", 2, "how many of them delta-rs and Spark apply")
	peers       = flag.String("peers", "ducklake,delta-rs", "comma-separated; spark is a third")
	keep        = flag.String("dir", "", "keep the topics and the first tables in this `folder`, for later runs")
	prepare     = flag.Bool("prepare", false, "time nothing: only fill the folder")
)

// job is what a program is to do. The peers read it from a file.
type job struct {
	Broker, Topic string
	Stages        []stage
	// First holds each program's table before the batches, and Work a copy to change.
	First, Work string

	keys         int
	binary, file string
}

func main() { harness.Main("keyed", run) }

func run(ctx context.Context, scratch string) (err error) {
	if *keys < 10 || *batches < 2 || *slowBatches < 1 {
		return errors.New("-keys must be 10 or more, -batches 2 or more, and -slow-batches positive")
	}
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
	j := job{Broker: kafka.Addr, Work: filepath.Join(dir, "work"), file: filepath.Join(scratch, "job.json")}
	if j.binary, err = harness.Landfall(scratch); err != nil {
		return err
	}
	names := strings.FieldsFunc(*peers, func(r rune) bool { return r == ',' })
	small, err := j.ready(ctx, *keys/10, nil)
	if err != nil {
		return err
	}
	large, err := j.ready(ctx, *keys, names)
	if err != nil || *prepare {
		return err
	}
	return compare(small, large, names)
}

// ready returns the job for a table of so many keys, with its topic and first tables made.
func (j job) ready(ctx context.Context, keys int, names []string) (job, error) {
	j.keys, j.Topic, j.Stages = keys, fmt.Sprintf("changes-%d-%d", keys, *batches), history(keys, *batches, nil)
	j.First = filepath.Join(filepath.Dir(j.Work), "first-"+j.Topic)
	produce := func(send func(*kgo.Record)) { history(keys, *batches, send) }
	if err := rig.Fill(ctx, j.Broker, j.Topic, partitions, int64(keys+*batches*batchSize), produce); err != nil {
		return j, err
	}
	for _, name := range append([]string{"landfall"}, names...) {
		if err := j.makeFirst(name); err != nil {
			return j, fmt.Errorf("make the first table of %s: %w", name, err)
		}
	}
	return j, nil
}

func compare(small, large job, names []string) error {
	few, err := small.apply("landfall")
	if err != nil {
		return err
	}
	few.printOurs(small.keys)
	ours, err := large.apply("landfall")
	if err != nil {
		return err
	}
	ours.printOurs(large.keys)
	fmt.Printf("landfall: ten times the keys make a commit cost %s (goal: 3x at most)\n", ours.warm().over(few.warm()))
	for _, name := range names {
		theirs, err := large.apply(name)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		theirs.printPeer(name, ours)
	}
	return small.countFiles()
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
	if j.Stages = j.Stages[:batchesFor(name)+1]; name != "landfall" {
		err = j.python(&o, "apply", name)
	} else if o.Costs, err = j.loadBatches(); err == nil {
		err = errors.Join(j.python(&o.Digest, "digest", name), j.python(&o.Table, "files", name))
	}
	if want := j.Stages[len(j.Stages)-1].Digest; err == nil && o.Digest != want {
		err = fmt.Errorf("%s left %+v, and not %+v", name, o.Digest, want)
	}
	return o, err
}

func (j job) python(result any, action, name string) error {
	text, _ := json.Marshal(j)
	if err := os.WriteFile(j.file, text, 0o600); err != nil {
		return err
	}
	cmd := rig.Python("bench/keyed/peers.py", j.file, action, name)
	cmd.Dir, cmd.Stderr = filepath.Dir(j.file), os.Stderr
	out, err := cmd.Output()
	if err != nil || result == nil {
		return err
	}
	return json.Unmarshal(out, result)
}
