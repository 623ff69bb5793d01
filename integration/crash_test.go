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

// A storm keeps records arriving for two workers, and does them harm.
type storm struct {
	*pipeline
	rand    *rand.Rand
	workers [2]*rig.Process
	sent    map[string]int // each record's n, by "partition/offset"
}

func TestKilledAndFrozenWorkersLoseAndDoubleNothing(t *testing.T) {
	t.Logf("-crash.seed=%d", *crashSeed)
	s := &storm{pipeline: newPipeline(t, crashPartitions), rand: rand.New(rand.NewPCG(*crashSeed, 0)), sent: map[string]int{}}
	s.workers = [2]*rig.Process{s.stream(), s.stream()}

	for kill := range *crashKills {
		if kill%8 == 4 {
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
	s.awaitRows(len(s.sent), s.workers[:]...)
	s.stop(s.workers[:]...)

	for _, reader := range rig.Readers {
		s.expectEachRecordOnce(reader)
	}
	// A data file that no commit names shows a worker stopped between writing and committing.
	orphans := len(s.files("*.parquet")) - s.committedFiles()
	t.Logf("%d records, %d commits, %d orphaned files", len(s.sent), len(s.files("_delta_log/*.json")), orphans)
	if orphans == 0 {
		t.Error("no kill interrupted a commit, so this test proved little")
	}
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
	files := len(s.files("*.parquet"))
	for deadline := time.Now().Add(200 * time.Millisecond); len(s.files("*.parquet")) == files && time.Now().Before(deadline); {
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
	s.awaitRows(len(s.sent), s.workers[:]...)
	w.Signal(syscall.SIGCONT)
}

func (s *storm) committedFiles() (n int) {
	for _, path := range s.files("_delta_log/*.json") {
		entry, err := os.ReadFile(path)
		if err != nil {
			s.t.Fatal(err)
		}
		n += bytes.Count(entry, []byte(`{"add":`))
	}
	return n
}

func (s *storm) expectEachRecordOnce(reader rig.Reader) {
	found := map[string]int{}
	for _, row := range reader.Query(s.t, s.table, "select _kafka_partition as p, _kafka_offset as o, n from t") {
		position := fmt.Sprint(row["p"], "/", row["o"])
		found[position]++
		if n, ok := s.sent[position]; !ok || fmt.Sprint(n) != fmt.Sprint(row["n"]) {
			s.t.Fatalf("%s: row %v was never sent", reader.Name, row)
		}
	}
	for position := range s.sent {
		if found[position] != 1 {
			s.t.Fatalf("%s: the record at %s has %d rows", reader.Name, position, found[position])
		}
	}
}
