//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"landfall/integration/rig"
)

// cost is what one process took.
type cost struct {
	seconds float64
	peakMiB int64
}

func (j job) cache() string { return filepath.Join(filepath.Dir(j.file), "cache") }

// load runs a whole process, with default settings, up to a stage.
func (j job) load(to stage) (cost, error) {
	ends := map[string]int64{}
	for partition, end := range to.Ends {
		ends[strconv.Itoa(partition)] = end
	}
	end, _ := json.Marshal(map[string]any{topic: ends})
	cmd := rig.Command(j.binary, "load", "-b", j.Broker, "-t", topic, "--to", j.Work, "--set", "primary_key=id:string", "--set", "source.end="+string(end))
	cmd.Env = append(os.Environ(), "LANDFALL_CACHE_DIR="+j.cache())
	began := time.Now()
	if out, err := cmd.CombinedOutput(); err != nil {
		return cost{}, fmt.Errorf("%w\n%s", err, out)
	}
	peak := int64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) >> 10 //nolint:unconvert // it has 32 bits on some systems
	if runtime.GOOS == "darwin" {
		peak >>= 10
	}
	return cost{time.Since(began).Seconds(), peak}, nil
}

func (j job) loadFirst() error {
	c, err := j.load(j.Stages[0])
	if err != nil {
		return err
	}
	fmt.Printf("landfall: the first %d rows took %.1f s and %d MiB\n", *keys, c.seconds, c.peakMiB)
	return os.RemoveAll(j.cache())
}

// loadBatches runs a load for each batch. The first finds no index, and its time counts like any other.
func (j job) loadBatches() (seconds []float64, err error) {
	var peak int64
	for _, to := range j.Stages[1:] {
		c, err := j.load(to)
		if err != nil {
			return nil, err
		}
		seconds, peak = append(seconds, c.seconds), max(peak, c.peakMiB)
	}
	fmt.Printf("landfall: a cold start took %.3f s; the highest peak was %d MiB\n", seconds[0], peak)
	return seconds, nil
}
