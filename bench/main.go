//go:build unix

// Bench times Landfall, a peer script and two floors against one
// Apache Kafka broker, checks what they wrote, and prints the ratios.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"path/filepath"
	"strings"

	"landfall/bench/harness"
	"landfall/integration/rig"
)

var (
	chosen  = flag.String("workloads", "regular,irregular", "comma-separated, from: "+workloadNames())
	records = flag.Int("records", 1_000_000, "records in a workload; some have a multiple of that")
	runs    = flag.Int("runs", 5, "timed runs of each program")
	keep    = flag.String("dir", "", "keep the filled topics and pipeline files in this `folder`, for later runs")
	serve   = flag.Bool("serve", false, "time nothing: fill the topics and keep the broker up, for profiling and for runs with the same -dir")
)

func main() { harness.Main("bench", run) }

func run(ctx context.Context, scratch string) error {
	workloads, err := choose(strings.Split(*chosen, ","))
	if err != nil {
		return err
	}
	if *records < 1 || *runs < 1 {
		return errors.New("-records and -runs must be positive")
	}
	dir := scratch
	if *keep != "" {
		if dir, err = filepath.Abs(*keep); err != nil {
			return err
		}
	}

	b, stopBroker, err := openBroker(dir)
	if err != nil {
		return err
	}
	defer stopBroker()
	store, err := openMinIO(workloads, scratch)
	if err != nil {
		return err
	}
	defer store.stop()
	var jobs []job
	for _, w := range workloads {
		j, err := prepare(ctx, b, store, w, *records, dir)
		if err != nil {
			return fmt.Errorf("prepare %s: %w", w.name, err)
		}
		jobs = append(jobs, j)
	}

	if !*serve {
		return compareAll(ctx, jobs, scratch)
	}
	for _, j := range jobs {
		log.Printf("landfall load %s   # writes %s", j.pipeline, j.Output)
	}
	log.Printf("Kafka serves at %s until you interrupt.", b.Plain)
	<-ctx.Done()
	return nil
}

func compareAll(ctx context.Context, jobs []job, scratch string) error {
	floor, err := rig.Build("./bench/floor", scratch)
	if err != nil {
		return err
	}
	landfall, err := harness.Landfall(scratch)
	if err != nil {
		return err
	}
	walls := map[string]float64{}
	for _, j := range jobs {
		if *auditing {
			if err := compareAudits(ctx, j, landfall); err != nil {
				return err
			}
			continue
		}
		costs, err := compare(ctx, j, j.programs(floor, landfall), *runs)
		if err != nil {
			return fmt.Errorf("%s: %w", j.name, err)
		}
		report(j, costs)
		walls[j.name] = median(costs["landfall"]).wall
		if quick, ok := walls[j.against]; ok {
			fmt.Printf("Against %s: %.2fx its records/s\n", j.against, quick/walls[j.name])
		}
	}
	return nil
}
