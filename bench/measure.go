//go:build unix

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"landfall/integration/rig"
)

const mib = 1 << 20

// A program does a job from start to finish in one process.
type program struct {
	name    string
	writes  string // the records' form in the job's output folder: "delta", "iceberg", a format of plain files, or none
	command func() *exec.Cmd
}

// programs returns the floor first, and Landfall second.
func (j job) programs(floor, landfall string) []program {
	programs := []program{
		{"floor", "", func() *exec.Cmd { return rig.Command(floor, j.file) }},
		{"landfall", cmp.Or(j.files, "delta"), func() *exec.Cmd { return rig.Command(landfall, "load", j.pipeline) }},
	}
	if j.iceberg {
		programs[1].name = "delta"
		return append(programs, program{"landfall", "iceberg", func() *exec.Cmd {
			return rig.Command(landfall, append([]string{"load", j.pipeline}, rig.Settings("type=iceberg", "table=bench.orders")...)...)
		}})
	}
	if j.alone {
		return programs
	}
	if j.hasPreparedFloor() {
		programs = append(programs, program{"prepared", "", func() *exec.Cmd { return rig.Command(floor, j.file, j.preparedFile()) }})
	}
	return append(programs, program{"peer", "parquet", func() *exec.Cmd { return rig.Python(cmp.Or(j.peer, "bench/peer.py"), j.file) }})
}

// cost is what one run took: seconds of wall and CPU time, MiB of peak memory and output.
type cost struct{ wall, cpu, peak, output float64 }

// compare runs the programs in turn, so that a noisy moment hits them alike,
// and returns each one's costs by name.
func compare(ctx context.Context, j job, programs []program, runs int) (map[string][]cost, error) {
	// The broker's JIT and the page cache must be as warm for the first run as for the last.
	for range 2 {
		if _, err := measure(programs[0], j); err != nil {
			return nil, err
		}
	}
	costs := map[string][]cost{}
	outputs := checker{job: j}
	for run := range runs {
		for _, p := range programs {
			c, err := measure(p, j)
			if err == nil && p.writes != "" {
				err = outputs.check(p.writes)
			}
			if err == nil && run == 0 && p.name == "landfall" && j.hasPreparedFloor() {
				err = j.prepareColumns(ctx)
			}
			if err := errors.Join(err, ctx.Err()); err != nil {
				return nil, fmt.Errorf("%s: %w", p.name, err)
			}
			log.Printf("%s %d/%d: %s took %.2f s", j.name, run+1, runs, p.name, c.wall)
			costs[p.name] = append(costs[p.name], c)
		}
	}
	return costs, errors.Join(j.clear(), os.RemoveAll(j.aside()))
}

func measure(p program, j job) (cost, error) {
	if err := j.setAside(); err != nil {
		return cost{}, err
	}
	syscall.Sync() // so that no run pays for an earlier one's writes
	cmd := p.command()
	if j.oneCore {
		env := cmd.Env
		cmd = rig.Command("taskset", append([]string{"--cpu-list", "0"}, cmd.Args...)...)
		cmd.Env = env
	}
	took, _, err := rig.Measure(cmd, nil)
	if err != nil {
		return cost{}, err
	}
	written, err := j.written()
	return cost{took.Wall, took.CPU, took.PeakMiB, written / mib}, err
}

// A checker holds each output of a job to the same rows as the first.
type checker struct {
	job   job
	first map[string]string
}

func (c *checker) check(format string) error {
	cmd := rig.Python("bench/digest.py", format, c.job.Output)
	if c.job.minio {
		login, _ := json.Marshal(c.job.store.S3())
		cmd.Args = append(cmd.Args, string(login))
	}
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	var digest struct {
		Rows, Positions int
		Checksums       map[string]string
	}
	if err := errors.Join(err, json.Unmarshal(out, &digest)); err != nil {
		return fmt.Errorf("read the output: %w", err)
	}
	if rows := c.job.rows(); digest.Rows != rows || digest.Positions != rows {
		return fmt.Errorf("%d records became %d rows with %d distinct positions", c.job.Records, digest.Rows, digest.Positions)
	}
	if c.first == nil {
		c.first = digest.Checksums
	}
	var differing []string
	for _, sums := range []map[string]string{c.first, digest.Checksums} {
		for column := range sums {
			if c.first[column] != digest.Checksums[column] && !slices.Contains(differing, column) {
				differing = append(differing, column)
			}
		}
	}
	if differing != nil {
		return fmt.Errorf("these columns differ from Landfall's first output: %q", differing)
	}
	return nil
}
