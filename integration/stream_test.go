//go:build integration

package integration

import (
	"strings"
	"testing"
	"time"

	"landfall/integration/rig"
)

// awaitGroup waits until the topic's consumer group is stable with all the workers, and returns its name.
func (p *pipeline) awaitGroup(workers ...*rig.Process) (name string) {
	p.t.Helper()
	admin := p.kafka.Admin(p.t)
	rig.Eventually(p.t, "every worker is in the group", func() bool {
		p.expectRunning(workers...)
		groups, _ := admin.DescribeGroups(p.t.Context())
		for _, g := range groups {
			if g.State == "Stable" && len(g.Members) == len(workers) && strings.Join(g.JoinTopics(), ",") == p.topic {
				name = g.Group
			}
		}
		return name != ""
	})
	return name
}

func TestFourWorkersStartAtOnce(t *testing.T) {
	p := newPipeline(t, 1)
	p.send(rig.Batch{Records: numbered(0, 4)})
	workers := []*rig.Process{p.stream(), p.stream(), p.stream(), p.stream()}
	p.awaitGroup(workers...)
	p.awaitRows(4, workers...)
	p.stop(workers...)
	p.expectNumbers(0, 1, 2, 3)
}

func TestTwoWorkersAddDifferentColumns(t *testing.T) {
	p := newPipeline(t, 2)
	workers := []*rig.Process{p.stream(), p.stream()}
	p.awaitGroup(workers...)
	p.send(rig.Batch{Records: []rig.Record{{Partition: 0, Value: []byte(`{"a":1}`)}, {Partition: 1, Value: []byte(`{"b":2}`)}}})
	p.awaitRows(2, workers...)
	p.stop(workers...)
	p.expect("select a, b from t order by _kafka_partition", `{"a":1,"b":null}`, `{"a":null,"b":2}`)
}

func TestStreamCommitsAfterSilenceAndShowsItsLag(t *testing.T) {
	p := newPipeline(t, 1)
	worker := p.stream()
	group := p.awaitGroup(worker)
	p.produce(`{"n":0}`)
	p.awaitRows(1, worker)

	commits := len(p.files("_delta_log/*.json"))
	time.Sleep(6 * time.Second) // longer than the poll time-out
	if now := len(p.files("_delta_log/*.json")); now != commits {
		t.Errorf("an idle stream made %d commits", now-commits)
	}

	p.produce(`{"n":1}`)
	p.awaitRows(2, worker)
	admin := p.kafka.Admin(t)
	rig.Eventually(t, "the group's offset mirrors the ledger", func() bool {
		offsets, _ := admin.FetchOffsets(t.Context(), group)
		return offsets[p.topic][0].At == 2
	})
	p.stop(worker)
	p.expectNumbers(0, 1)
}

func TestStreamPicksUpNewPartitions(t *testing.T) {
	p := newPipeline(t, 1)
	p.produce(`{"n":0}`)
	worker := rig.Start(t, p.args("stream", "--set", "flush.interval=50ms", "-X", "metadata.max.age.ms=500")...)
	p.awaitRows(1, worker)
	admin := p.kafka.Admin(t)
	if added, err := admin.CreatePartitions(t.Context(), 1, p.topic); err != nil || added.Error() != nil {
		t.Fatal(err, added.Error())
	}
	rig.Eventually(t, "the new partition serves", func() bool {
		ends, _ := admin.ListEndOffsets(t.Context(), p.topic)
		return ends.Error() == nil && len(ends[p.topic]) == 2
	})
	p.send(rig.Batch{Records: []rig.Record{{Partition: 1, Value: []byte(`{"n":1}`)}}})
	p.awaitRows(2, worker)
	p.stop(worker)
	p.expectNumbers(0, 1)
}

func TestStreamOutlivesABrokerCrash(t *testing.T) {
	t.Parallel()
	p := pipelineOn(t, rig.OwnKafka(t, rig.KafkaOptions{}), 1)
	worker := p.stream()
	p.send(rig.Batch{Records: numbered(0, 2)})
	p.awaitRows(2, worker)

	p.kafka.Kill()
	if err := p.kafka.Start(); err != nil {
		t.Fatal(err)
	}
	p.send(rig.Batch{Records: numbered(2, 4)})
	p.awaitRows(4, worker)
	p.stop(worker)
	p.expectNumbers(0, 1, 2, 3)
}
