//go:build integration

package integration

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"landfall/integration/rig"
)

var (
	crashSeed  = flag.Uint64("crash.seed", 1, "seed of the moments at which workers are killed")
	crashKills = flag.Int("crash.kills", 32, "how many workers to kill")
)

const crashPartitions = 4

// A landing is how a storm sees its destination.
type landing struct {
	// written counts the data files that workers have written, committed or not.
	written func() int
	// readers return the rows, with the columns p, o and n for partition, offset and value.
	// The first is also asked while workers run, when it may fail.
	readers []outsideReader
}

type outsideReader struct {
	name string
	rows func() ([]rig.Row, error)
}

// readersOfDelta read the Delta table at the location that place returns.
func readersOfDelta(place func() (string, error)) (readers []outsideReader) {
	for _, reader := range rig.Readers {
		readers = append(readers, outsideReader{reader.Name, func() ([]rig.Row, error) {
			location, err := place()
			if err != nil {
				return nil, err
			}
			return reader.Try(location, "select _kafka_partition as p, _kafka_offset as o, n from t")
		}})
	}
	return readers
}

// A storm keeps records arriving for two workers, and does them harm.
type storm struct {
	*pipeline
	landing
	rand    *rand.Rand
	workers [2]*rig.Process
	sent    map[string]int // each record's n, by "partition/offset"
}

func TestKilledAndFrozenWorkersLoseAndDoubleNothing(t *testing.T) {
	p := newPipeline(t, crashPartitions)
	written := func() int { return len(p.files("*.parquet")) }
	p.storm(*crashKills, landing{written, readersOfDelta(func() (string, error) { return p.table, nil })})
	p.expectOrphans(p.table)
}

// storm puts a pipeline of crashPartitions partitions through a storm, with one freeze
// for each eight kills or part thereof, and checks that every record has landed once.
func (p *pipeline) storm(kills int, l landing) {
	p.t.Logf("-crash.seed=%d", *crashSeed)
	s := &storm{pipeline: p, landing: l, rand: rand.New(rand.NewPCG(*crashSeed, 0)), sent: map[string]int{}}
	s.workers = [2]*rig.Process{s.stream(), s.stream()}
	for kill := range kills {
		if kill%8 == 1 {
			s.freeze(s.workers[0])
		}
		victim := s.rand.IntN(2)
		s.awaitCommits()
		s.awaitMoment()
		s.expectRunning(s.workers[:]...)
		s.workers[victim].Kill()
		s.workers[victim] = s.stream()
	}
	s.awaitCommits()
	s.awaitSent()
	s.stop(s.workers[:]...)
	for _, reader := range l.readers {
		s.expectEachRecordOnce(reader)
	}
}

// expectOrphans looks in a Delta table on disk for data files that no commit names. Each
// shows a worker stopped between writing and committing.
func (p *pipeline) expectOrphans(table string) {
	local := &pipeline{t: p.t, table: table}
	orphans, entries := len(local.files("*.parquet")), local.files("_delta_log/*.json")
	for _, path := range entries {
		entry, err := os.ReadFile(path)
		if err != nil {
			p.t.Fatal(err)
		}
		orphans -= bytes.Count(entry, []byte(`{"add":`))
	}
	p.t.Logf("%d commits, %d orphaned files", len(entries), orphans)
	if orphans == 0 {
		p.t.Error("no kill interrupted a commit, so this test proved little")
	}
}

// awaitSent waits until as many rows have landed as records were sent.
func (s *storm) awaitSent() {
	s.t.Helper()
	rig.Eventually(s.t, fmt.Sprint("the destination has ", len(s.sent), " rows"), func() bool {
		s.expectRunning(s.workers[:]...)
		rows, _ := s.readers[0].rows()
		return len(rows) >= len(s.sent)
	})
}

// feed sends a few records to every partition.
func (s *storm) feed() {
	n := len(s.sent)
	records := numbered(n, n+5*crashPartitions)
	for i := range records {
		records[i].Partition = int32(i % crashPartitions)
	}
	for i, offset := range s.send(rig.Batch{Records: records}) {
		s.sent[fmt.Sprint(records[i].Partition, "/", offset)] = n + i
	}
}

// awaitCommits keeps feeding until each worker has logged one more commit, so
// that no harm is wasted on one that is still starting or has no partitions.
func (s *storm) awaitCommits() {
	s.t.Helper()
	commits := func(i int) int { return strings.Count(s.workers[i].Stderr(), "committed") }
	first, second := commits(0), commits(1)
	rig.Eventually(s.t, "both workers commit", func() bool {
		s.expectRunning(s.workers[:]...)
		s.feed()
		return commits(0) > first && commits(1) > second
	})
}

// awaitMoment returns while workers hold records: at any time in a flush
// interval, or just after a data file appears, with its commit under way.
func (s *storm) awaitMoment() {
	anyTime, fraction := s.rand.IntN(3) == 0, s.rand.Float64()
	s.feed()
	if anyTime {
		time.Sleep(time.Duration(fraction * float64(60*time.Millisecond)))
		return
	}
	files := s.written()
	for deadline := time.Now().Add(200 * time.Millisecond); s.written() == files && time.Now().Before(deadline); {
		time.Sleep(100 * time.Microsecond)
	}
	time.Sleep(time.Duration(fraction * float64(2*time.Millisecond)))
}

// freeze stops a busy worker until the other has taken over its partitions
// and committed the records that it holds.
func (s *storm) freeze(w *rig.Process) {
	s.awaitCommits()
	s.awaitMoment()
	w.Signal(syscall.SIGSTOP)
	s.feed()
	s.awaitSent()
	w.Signal(syscall.SIGCONT)
}

func (s *storm) expectEachRecordOnce(reader outsideReader) {
	rows, err := reader.rows()
	if err != nil {
		s.t.Fatal(err)
	}
	found := map[string]int{}
	for _, row := range rows {
		position := fmt.Sprint(row["p"], "/", row["o"])
		found[position]++
		if n, ok := s.sent[position]; !ok || fmt.Sprint(n) != fmt.Sprint(row["n"]) {
			s.t.Fatalf("%s: row %v was never sent", reader.name, row)
		}
	}
	for position := range s.sent {
		if found[position] != 1 {
			s.t.Fatalf("%s: the record at %s has %d rows", reader.name, position, found[position])
		}
	}
}
