//go:build linux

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
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"time"

	"landfall/integration/rig"
	"landfall/internal/sleep"
)

// cost is the seconds of wall and CPU time that one run took.
type cost struct{ wall, cpu float64 }

func (c cost) print(name string) {
	fmt.Printf("%-9s %7.2f %7.2f %10.0f\n", name, c.wall, c.cpu, float64(*records)/c.wall)
}

func median(costs []cost) cost {
	slices.SortFunc(costs, func(a, b cost) int { return cmp.Compare(a.wall, b.wall) })
	return costs[len(costs)/2]
}

// compare returns the median run of Landfall and of the peer.
func (c contest) compare(ctx context.Context, p peer, j job, scratch string) (ours, theirs cost, err error) {
	var costs [2][]cost
	for run := -*warmUps; run < *runs; run++ {
		var digests [2]digest
		for i, load := range []func(context.Context, job) (cost, error){c.landfall, p.load} {
			// A peer would remember a folder that it had seen before.
			j.Output = filepath.Join(scratch, fmt.Sprint("table-", time.Now().UnixNano()))
			syscall.Sync() // so that no run pays for an earlier one's writes
			took, err := load(ctx, j)
			if err == nil && run >= 0 {
				costs[i] = append(costs[i], took)
				digests[i], err = digestOf(c.format, j)
			}
			if err := errors.Join(err, ctx.Err(), os.RemoveAll(j.Output)); err != nil {
				return ours, theirs, err
			}
			log.Printf("%s, run %d: %s took %.2f s, and %.2f s of CPU", j.Workload, run+1, []string{"Landfall", "the peer"}[i], took.wall, took.cpu)
		}
		if !reflect.DeepEqual(digests[0], digests[1]) {
			return ours, theirs, fmt.Errorf("the tables differ:\nLandfall's %v\nthe peer's %v", digests[0], digests[1])
		}
	}
	return median(costs[0]), median(costs[1]), nil
}

func (c contest) landfall(_ context.Context, j job) (cost, error) {
	settings := []string{"type=" + c.format, "location=" + j.Output}
	if c.format == "iceberg" {
		settings = append(settings, "table=bench.orders")
	}
	cmd := rig.Command(binary, append([]string{"load", j.pipeline}, rig.Settings(settings...)...)...)
	began := time.Now()
	if out, err := cmd.CombinedOutput(); err != nil {
		return cost{}, fmt.Errorf("%w\n%s", err, out)
	}
	return cost{time.Since(began).Seconds(), (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()}, nil
}

// digest is what ../digest.py prints.
type digest struct {
	Rows, Positions int
	Checksums       map[string]string
}

func digestOf(format string, j job) (d digest, err error) {
	out, err := python("bench/digest.py", format, j.Output).Output()
	if err := cmp.Or(err, json.Unmarshal(out, &d)); err != nil {
		return d, fmt.Errorf("read the output: %w", err)
	}
	if d.Rows != j.Records || d.Positions != j.Records {
		return d, fmt.Errorf("%d records became %d rows with %d distinct positions", j.Records, d.Rows, d.Positions)
	}
	return d, nil
}

// python returns a command for a script, which may import ../peer.py.
func python(script string, args ...string) *exec.Cmd {
	cmd := rig.Python(script, args...)
	cmd.Env, cmd.Stderr = append(cmd.Env, "PYTHONPATH="+filepath.Join(rig.Root(), "bench")), os.Stderr
	return cmd
}

// awaitCost returns the next line of "wall CPU" that a peer prints after the given output.
func awaitCost(ctx context.Context, p *rig.Process, earlier string) (c cost, err error) {
	var line string
	err = await(ctx, p, func() bool {
		line = p.Stdout()[len(earlier):]
		return strings.HasSuffix(line, "\n")
	})
	if err == nil {
		_, err = fmt.Sscan(line, &c.wall, &c.cpu)
	}
	return c, err
}

// await waits for something that a process brings about.
func await(ctx context.Context, p *rig.Process, done func() bool) error {
	for !done() {
		if p.Failed() {
			return fmt.Errorf("it failed:\n%s", p.Stderr())
		}
		if err := sleep.For(ctx, 100*time.Millisecond); err != nil {
			return fmt.Errorf("%w\n%s", err, p.Stderr())
		}
	}
	return nil
}
