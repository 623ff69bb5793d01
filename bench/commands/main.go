//go:build unix

// Commands times what is done to a table beside loading it, on a Delta table and on one with
// ten times the rows, commits and dead letters. It checks what each command says it did.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"path/filepath"

	"landfall/bench/harness"
	"landfall/integration/rig"
)

const growth = 10

var (
	records = flag.Int("records", 500_000, "records of the smaller table, a multiple of 5,000")
	keep    = flag.String("dir", "", "keep the topics in this `folder`, for later runs")
	prepare = flag.Bool("prepare", false, "time nothing: only fill the folder")
)

func main() { harness.Main("commands", run) }

func run(ctx context.Context, scratch string) error {
	if *records < 2*perCommit || *records%perCommit != 0 {
		return errors.New("-records must be a multiple of 5,000, and 10,000 or more")
	}
	kafka, err := rig.StartKafka(filepath.Join(cmp.Or(*keep, scratch), "kafka"), rig.KafkaOptions{})
	if err != nil {
		return err
	}
	defer kafka.Stop()
	binary, err := harness.Landfall(scratch)
	if err != nil {
		return err
	}
	tables := []*table{{records: *records}, {records: growth * *records}}
	for _, t := range tables {
		t.binary, t.broker, t.dir = binary, kafka.Addr, filepath.Join(scratch, t.topic())
		if err := t.prepare(ctx); err != nil {
			return err
		}
	}
	if *prepare {
		return nil
	}
	return compare(ctx, tables[0], tables[1])
}

// compare does each step to one table and then the other, so that a noisy moment hits them alike.
func compare(ctx context.Context, small, large *table) error {
	fmt.Printf("%-34s %-27s %-27s %s\n", "", fmt.Sprint(small.records, " records"), fmt.Sprint(large.records, " records"), "growth")
	fmt.Printf("%-34s %-27s %-27[2]s wall     CPU\n", "", " wall s   CPU s  peak MiB")
	for _, s := range steps {
		a, err := s.measure(small)
		b, errLarge := s.measure(large)
		if err := errors.Join(err, errLarge, ctx.Err()); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		fmt.Printf("%-34s %7.3f %7.3f %9.0f   %7.3f %7.3f %9.0f  %4.1fx   %4.1fx\n",
			s.name, a.Wall, a.CPU, a.PeakMiB, b.Wall, b.CPU, b.PeakMiB, b.Wall/a.Wall, b.CPU/a.CPU)
	}
	if err := errors.Join(small.checkRows(), large.checkRows()); err != nil {
		return err
	}
	fmt.Println("DuckDB finds one row for each record that was not rolled back.")
	return nil
}
