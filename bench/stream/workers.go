//go:build linux

package main

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"time"

	"landfall/integration/rig"
)

const (
	crowd = 16
	// roundTrip is added to each request to MinIO, to stand for a cloud store's.
	roundTrip = 20 * time.Millisecond
)

// workers has one worker, and then many, commit to one table as often as they can. The first
// gives the cost of a commit, and the second how many a table takes and how fairly.
func (b *bench) workers() {
	minio := get(rig.MinIO.Start(filepath.Join(b.dir, "minio")))
	defer minio.Kill()
	proxy := minio.Proxy()
	far := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(roundTrip)
		proxy.ServeHTTP(w, r)
	}))
	defer far.Close()
	s3 := rig.Settings("s3.endpoint="+far.URL, "s3.region="+rig.Region, "s3.access_key_id="+rig.Account, "s3.secret_access_key="+rig.Key)
	keyed := []string{"--set", "primary_key=order_id:long"}

	fmt.Printf("%-24s %9s | %d workers: %9s %13s %12s %14s\n", "", "one commit", crowd, "commits/s", "fewest, most", "longest gap", "CPU a commit")
	for _, c := range []struct {
		name  string
		flags []string
	}{
		{"Delta, disk", []string{"--to", filepath.Join(b.dir, "crowded")}},
		{"Delta, MinIO + 20 ms", append([]string{"--to", "s3://" + rig.Bucket + "/plain"}, s3...)},
		{"keyed, MinIO + 20 ms", slices.Concat([]string{"--to", "s3://" + rig.Bucket + "/keyed"}, s3, keyed)},
		{"files, MinIO + 20 ms", slices.Concat([]string{"--to", "s3://" + rig.Bucket + "/files"}, s3, rig.Settings("type=files"))},
	} {
		t := b.newTopic(crowd)
		t.crowdOn(c.name, append([]string{"-b", b.kafka.Addr, "-t", t.name, "--set", "flush.interval=10ms", "--set", "memory=128MiB"}, c.flags...))
		t.remove()
	}
}

func (t *topic) crowdOn(name string, flags []string) {
	const rate = crowd * batchRecords * 2 // two batches a second for each worker
	args := append([]string{"stream"}, flags...)
	workers := []*worker{startWorker(args...)}
	cost := t.commitCost(workers[0])

	for len(workers) < crowd {
		workers = append(workers, startWorker(args...))
	}
	await("each worker has a partition", func() bool {
		return !slices.ContainsFunc(workers, func(w *worker) bool { return w.scrape().count("landfall_position") != 1 })
	})
	fed := make(chan float64)
	go func() { fed <- t.feed(rate, lasting(10*time.Second)) }()
	p := follow(workers, fed)
	fmt.Printf("%-24s %7.0f ms | %21.1f %8.0f, %3.0f %10.1f s %11.0f ms  (all make progress: %s)\n", name, 1000*cost,
		p.total/p.seconds, slices.Min(p.commits), slices.Max(p.commits), p.longestGap.Seconds(), 1000*p.cpu/p.total, verdict(slices.Min(p.commits) > 0))

	stop(workers...)
	for _, command := range []string{"load", "audit"} {
		if out, err := rig.Command(program, append([]string{command}, flags...)...).CombinedOutput(); err != nil {
			log.Panicf("%s: %v\n%s", command, err, out)
		}
	}
}

// commitCost returns the mean seconds that a worker takes, by itself, to write and commit one batch.
func (t *topic) commitCost(w *worker) float64 {
	const warmUp, timed = 2, 10
	var before figures
	for i := range warmUp + timed {
		if i == warmUp {
			before = w.scrape()
		}
		t.send(1)
		await("a batch is committed", func() bool { return w.scrape().read() == t.records() })
	}
	const total = "landfall_commit_duration_seconds_sum"
	after := w.scrape()
	return (after.sum(total) - before.sum(total)) / (after.commits() - before.commits())
}

// progress is what workers did while records came.
type progress struct {
	commits             []float64
	total, seconds, cpu float64
	longestGap          time.Duration
}

func follow(workers []*worker, fed <-chan float64) progress {
	began, p := time.Now(), progress{commits: make([]float64, len(workers))}
	var first []figures
	for _, w := range workers {
		first = append(first, w.scrape())
	}
	moved := slices.Repeat([]time.Time{began}, len(workers))
	for over := false; !over; {
		select {
		case <-fed:
			over = true
		case <-time.After(500 * time.Millisecond):
		}
		p.total, p.cpu, p.seconds = 0, 0, time.Since(began).Seconds()
		for i, w := range workers {
			now := w.scrape()
			p.longestGap = max(p.longestGap, time.Since(moved[i]))
			if commits := now.commits() - first[i].commits(); commits > p.commits[i] {
				p.commits[i], moved[i] = commits, time.Now()
			}
			p.total, p.cpu = p.total+p.commits[i], p.cpu+now.cpu()-first[i].cpu()
		}
	}
	return p
}
