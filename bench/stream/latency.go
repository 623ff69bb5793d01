//go:build linux

package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"landfall/integration/rig"
	"landfall/internal/dest/delta"
	"landfall/internal/store"
)

const latencyPartitions = 6

// latency times each record from its sending until a commit that holds it can be read.
func (b *bench) latency() {
	peak := b.peakRate()
	t, table := b.newTopic(latencyPartitions), filepath.Join(b.dir, "latency")
	defer t.remove()
	defer os.RemoveAll(table)
	w := startWorker("stream", "-b", b.kafka.Addr, "-t", t.name, "--to", table, "--set", "flush.interval=1s")

	ctx, fed := context.WithCancel(context.Background())
	landed := make(chan [][]time.Time)
	go func() { landed <- watchTable(ctx, table) }()
	began := time.Now()
	rate := t.feed(peak/2, lasting(10*time.Second))
	await("all is committed", func() bool { return w.scrape().read() == t.records() })
	cpu, wall := w.scrape().cpu(), time.Since(began).Seconds()
	fed()

	var waits []time.Duration
	for partition, times := range <-landed {
		for i, sent := range t.sent[partition] {
			waits = append(waits, times[i].Sub(sent))
		}
	}
	stop(w)
	slices.Sort(waits)
	p99 := waits[len(waits)*99/100]
	fmt.Printf("fed %.0f records/s, %.0f%% of the peak; the stream took %.1f s of CPU in %.1f s\n", rate, 100*rate/peak, cpu, wall)
	fmt.Printf("readable after: median %.2f s, 99%% %.2f s, longest %.2f s (99%% within 2 s at half of the peak: %s)\n",
		waits[len(waits)/2].Seconds(), p99.Seconds(), waits[len(waits)-1].Seconds(), verdict(p99 <= 2*time.Second && rate > 0.49*peak))
	expectRows(table, t.records())
}

// peakRate returns the best rate of three loads of a backlog, each timed as a whole process.
func (b *bench) peakRate() (peak float64) {
	t, table := b.newTopic(latencyPartitions), filepath.Join(b.dir, "peak")
	defer t.remove()
	for t.records() < 1_500_000 {
		t.send(latencyPartitions)
	}
	for range 3 {
		began := time.Now()
		must(rig.Command(program, "load", "-b", b.kafka.Addr, "-t", t.name, "--to", table).Run())
		peak = max(peak, float64(t.records())/time.Since(began).Seconds())
		must(os.RemoveAll(table))
	}
	fmt.Printf("peak: a load does %.0f records/s\n", peak)
	return peak
}

// watchTable reads a table's log until ctx has ended, and returns when it first showed each batch.
func watchTable(ctx context.Context, location string) (landed [][]time.Time) {
	table := delta.New(store.NewDisk(location), "default", slog.Default())
	defer table.Close()
	landed = make([][]time.Time, latencyPartitions)
	for last := false; !last; time.Sleep(20 * time.Millisecond) {
		last = ctx.Err() != nil
		for p, at := range get(table.Head(context.Background())).Ledger.Positions {
			for int64(len(landed[p.Index])+1)*batchRecords <= at.Offset {
				landed[p.Index] = append(landed[p.Index], time.Now())
			}
		}
	}
	return landed
}
