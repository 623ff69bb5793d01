//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"landfall/integration/rig"
)

// worker is a running stream or serve.
type worker struct {
	cmd *exec.Cmd
	url string
	log bytes.Buffer
}

func startWorker(args ...string) *worker {
	free := get(net.Listen("tcp", "127.0.0.1:0"))
	must(free.Close())
	w := &worker{cmd: rig.Command(program, append(args, "--listen", free.Addr().String())...), url: "http://" + free.Addr().String()}
	w.cmd.Stderr = &w.log
	must(w.cmd.Start())
	await("a worker answers", func() bool { return w.page("/readyz") == "ok\n" })
	return w
}

func (w *worker) page(path string) string {
	response, err := http.Get(w.url + path)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	return string(get(io.ReadAll(response.Body)))
}

// figures is one scrape.
type figures string

func (w *worker) scrape() figures { return figures(w.page("/metrics")) }

// sum adds up the series of a metric whose labels hold all of parts.
func (f figures) sum(name string, parts ...string) (total float64) {
	for line := range strings.Lines(string(f)) {
		rest, found := strings.CutPrefix(line, name)
		for _, part := range parts {
			found = found && strings.Contains(rest, part)
		}
		if found && (rest[0] == ' ' || rest[0] == '{') {
			total += get(strconv.ParseFloat(strings.TrimSpace(rest[strings.LastIndex(rest, " "):]), 64))
		}
	}
	return total
}

func (f figures) count(name string) int { return strings.Count(string(f), "\n"+name+"{") }
func (f figures) cpu() float64          { return f.sum("process_cpu_seconds_total") }
func (f figures) rssMiB() float64       { return f.sum("process_resident_memory_bytes") / (1 << 20) }
func (f figures) read() int64           { return int64(f.sum("landfall_records_read_total")) }
func (f figures) commits() float64      { return f.sum("landfall_commit_duration_seconds_count") }

// peakMiB returns the most that has been resident.
func (w *worker) peakMiB() int {
	var kib int
	_, rest, _ := strings.Cut(string(get(os.ReadFile(fmt.Sprintf("/proc/%d/status", w.cmd.Process.Pid)))), "VmHWM:")
	get(fmt.Sscan(rest, &kib))
	return kib >> 10
}

func stop(workers ...*worker) {
	for _, w := range workers {
		must(w.cmd.Process.Signal(syscall.SIGTERM))
	}
	for _, w := range workers {
		if err := w.cmd.Wait(); err != nil {
			log.Panicf("%v\n%s", err, &w.log)
		}
	}
}

// expectRows has DuckDB count a Delta table's rows and their positions.
func expectRows(table string, want int64) {
	cmd := rig.Python("bench/digest.py", "delta", table)
	cmd.Stderr = os.Stderr
	var got struct{ Rows, Positions int64 }
	must(json.Unmarshal(get(cmd.Output()), &got))
	if want == 0 || got.Rows != want || got.Positions != want {
		log.Panicf("%d records became %d rows with %d distinct positions", want, got.Rows, got.Positions)
	}
	fmt.Printf("DuckDB finds each of %d records once\n", want)
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}
