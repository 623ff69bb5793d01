//go:build integration

package integration

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"landfall/integration/rig"
)

// kafkaFill sends n records across partitions, record i at second i+1 of 1970.
func kafkaFill(t *testing.T, k *rig.Kafka, topic string, partitions, n int) {
	b := rig.Batch{Records: []rig.Record{}}
	for i := range n {
		b.Records = append(b.Records, rig.Record{Partition: int32(i % partitions), Value: fmt.Appendf(nil, `{"n":%d}`, i), Millis: int64(i+1) * 1000})
	}
	k.Send(t, topic, b)
}

func kafkaExpectRows(t *testing.T, table string, rows, distinct int) {
	t.Helper()
	rig.DuckDB.Expect(t, table, "select count(*) as n, count(distinct (_kafka_topic, _kafka_partition, _kafka_offset)) as d from t", fmt.Sprintf(`{"n":%d,"d":%d}`, rows, distinct))
}

func TestKafkaUniqueGroupLoadsInFullEachRun(t *testing.T) {
	t.Parallel()
	k := rig.SharedKafka(t)
	topic := k.Topic(t, 2)
	kafkaFill(t, k, topic, 2, 100)
	file, table := kafkaPipeline(t, k.Addr, fmt.Sprintf("topics: [%s], group: %[1]s, unique_group: true", topic))
	for run := 1; run <= 3; run++ {
		rig.Load(t, file)
		kafkaExpectRows(t, table, 100*run, 100)
	}
}

func TestKafkaLoadsShareAGroup(t *testing.T) {
	t.Parallel()
	k := rig.SharedKafka(t)
	topic := k.Topic(t, 6)
	kafkaFill(t, k, topic, 6, 3000)
	file, table := kafkaPipeline(t, k.Addr, fmt.Sprintf("topics: [%s], group: %[1]s, max_offsets_per_trigger: 300", topic))
	for _, p := range []*rig.Process{rig.Start(t, "load", file), rig.Start(t, "load", file), rig.Start(t, "load", file)} {
		if r := p.Wait(t); r.Status != 0 {
			t.Errorf("status %d:\n%s", r.Status, r.Stderr)
		}
	}
	kafkaExpectRows(t, table, 3000, 3000)
}

func TestKafkaIncrementalLoadsShowNoLag(t *testing.T) {
	t.Parallel()
	k := rig.SharedKafka(t)
	topic := k.Topic(t, 2)
	file, table := kafkaPipeline(t, k.Addr, fmt.Sprintf("topics: [%s], group: %[1]s", topic))
	for _, n := range []int{100, 10, 0} {
		kafkaFill(t, k, topic, 2, n)
		if counts := rig.Load(t, file); counts.Loaded != n {
			t.Errorf("loaded %d, want %d", counts.Loaded, n)
		}
	}
	kafkaExpectRows(t, table, 110, 110)
	offsets, err := k.Admin(t).FetchOffsets(t.Context(), topic)
	if kafkaMust(t, err); offsets[topic][0].At != 55 || offsets[topic][1].At != 55 {
		t.Errorf("the group is at %v", offsets)
	}
}

func TestKafkaStartAndEndChooseRecords(t *testing.T) {
	t.Parallel()
	k := rig.SharedKafka(t)
	topic := k.Topic(t, 2)
	kafkaFill(t, k, topic, 2, 8)
	var committed kadm.Offsets
	committed.AddOffset(topic, 0, 3, -1)
	committed.AddOffset(topic, 1, 2, -1)
	for source, want := range map[string]string{
		`topics: [@], start: "group:connect-@"`:                                 "5,6,7",
		`topics: [@], start: group, group: connect-@`:                           "5,6,7",
		`topics: [@], start: 1970-01-01T00:00:03Z, end: "1970-01-01T00:00:06Z"`: "2,3,4",
		`topics: [@], start: {@: {0: 2, 1: -2}}, end: {@: {"0": -1, "1": 1}}`:   "1,4,6",
		`partitions: {@: [1]}`:                                                  "1,3,5,7",
		`partitions: '{"@": [0]}', group: own-@`:                                "0,2,4,6",
	} {
		// A run moves its own group's offsets, so they are set before each.
		kafkaMust(t, k.Admin(t).CommitAllOffsets(t.Context(), "connect-"+topic, committed))
		file, table := kafkaPipeline(t, k.Addr, strings.ReplaceAll(source, "@", topic))
		rig.Load(t, file)
		rig.DuckDB.Expect(t, table, "select string_agg(n::text, ',' order by n) as s from t", fmt.Sprintf(`{"s":%q}`, want))
	}

	k.Send(t, topic, rig.Batch{Records: []rig.Record{{Value: []byte("{}")}}, Transaction: rig.LeaveOpen})
	file, _ := kafkaPipeline(t, k.Addr, fmt.Sprintf("topics: [%s], end: {%[1]s: {0: 5}}", topic))
	if r := rig.Run(t, "load", file); r.Status != 1 || !strings.Contains(r.Stderr, "last stable offset") {
		t.Errorf("status %d:\n%s", r.Status, r.Stderr)
	}
}

func TestKafkaPatternPicksUpANewTopic(t *testing.T) {
	t.Parallel()
	k, prefix := rig.SharedKafka(t), rand.Text()
	create := func(topic string) {
		kafkaMust(t, rig.CreateTopic(k.Admin(t), topic, 2))
		kafkaFill(t, k, topic, 2, 4)
	}
	create(prefix + ".a")
	create("not-" + prefix + ".a")
	file, table := kafkaPipeline(t, k.Addr, fmt.Sprintf(`pattern: '%s\..*', properties: {metadata.max.age.ms: 200}`, prefix))
	p := rig.Start(t, "stream", file)
	kafkaAwaitRows(t, p, table, 4)
	create(prefix + ".b")
	kafkaAwaitRows(t, p, table, 8)
	p.Signal(syscall.SIGTERM)
	if r := p.Wait(t); r.Status != 0 {
		t.Errorf("status %d:\n%s", r.Status, r.Stderr)
	}
	kafkaExpectRows(t, table, 8, 8)
}

func TestKafkaGroupAdmitsNoStranger(t *testing.T) {
	t.Parallel()
	k := rig.SharedKafka(t)
	topic := k.Topic(t, 2)
	kafkaFill(t, k, topic, 2, 2)
	refused := func(group string) {
		t.Helper()
		file, _ := kafkaPipeline(t, k.Addr, fmt.Sprintf("topics: [%s], group: %s", topic, group))
		if r := rig.Run(t, "stream", file); r.Status != 1 || !strings.Contains(r.Stderr, "not Landfall, or that writes to another table") {
			t.Errorf("%s: status %d:\n%s", group, r.Status, r.Stderr)
		}
	}
	file, table := kafkaPipeline(t, k.Addr, fmt.Sprintf("topics: [%s], group: %[1]s", topic))
	p := rig.Start(t, "stream", file)
	kafkaAwaitRows(t, p, table, 2)
	refused(topic)
	kafkaFill(t, k, topic, 2, 2)
	kafkaAwaitRows(t, p, table, 4)

	for protocol, opts := range map[string][]kgo.Opt{"classic": nil, "consumer": {kgo.ServerSideBalancer()}} {
		consumer, err := kgo.NewClient(append(opts, kgo.SeedBrokers(k.Addr), kgo.ConsumeTopics(topic), kgo.ConsumerGroup(protocol+topic))...)
		kafkaMust(t, err)
		t.Cleanup(consumer.Close)
		kafkaMust(t, consumer.PollRecords(t.Context(), 1).Err())
		refused(protocol + topic)
	}
}

func TestKafkaCompactedTopicLoadsToItsEnd(t *testing.T) {
	t.Parallel()
	k := rig.SharedKafka(t)
	topic := k.Topic(t, 1, "cleanup.policy=compact", "segment.ms=1", "min.cleanable.dirty.ratio=0", "delete.retention.ms=0")
	for n, key := range strings.Fields("a b b b b c") {
		k.Send(t, topic, rig.Batch{Records: []rig.Record{{Key: []byte(key), Value: fmt.Appendf(nil, `{"n":%d}`, n), Millis: int64(n+1) * 1000}}})
	}
	rig.Eventually(t, "compaction to leave one record below offset 3", func() bool {
		file, _ := kafkaPipeline(t, k.Addr, fmt.Sprintf("topics: [%s], end: {%[1]s: {0: 3}}", topic))
		return rig.Load(t, file).Loaded == 1
	})
}

func TestKafkaInterleavedTransactionsUnderSmallFetches(t *testing.T) {
	t.Parallel()
	k := rig.SharedKafka(t)
	topic := k.Topic(t, 3)
	var producers [2]*kgo.Client
	for i := range producers {
		client, err := kgo.NewClient(kgo.SeedBrokers(k.Addr), kgo.DefaultProduceTopic(topic), kgo.TransactionalID(fmt.Sprint(topic, i)),
			kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
		kafkaMust(t, err)
		t.Cleanup(client.Close)
		producers[i] = client
	}
	// In each round both write to every partition in turn; one commits and the other aborts.
	for round := range 6 {
		kafkaMust(t, errors.Join(producers[0].BeginTransaction(), producers[1].BeginTransaction()))
		for i := range 12 {
			value := fmt.Appendf(nil, `{"kept":%t}`, i%2 == round%2)
			kafkaMust(t, producers[i%2].ProduceSync(t.Context(), &kgo.Record{Partition: int32(i % 3), Value: value}).FirstErr())
		}
		kafkaMust(t, errors.Join(producers[0].EndTransaction(t.Context(), round%2 == 0), producers[1].EndTransaction(t.Context(), round%2 == 1)))
	}
	rig.Eventually(t, "the last markers", func() bool {
		stable, err := k.Admin(t).ListCommittedOffsets(t.Context(), topic)
		return err == nil && stable[topic][0].Offset+stable[topic][1].Offset+stable[topic][2].Offset == 6*(12+2*3)
	})
	for _, size := range []int{1, 300, 1 << 20} {
		file, table := kafkaPipeline(t, k.Addr, fmt.Sprintf("topics: [%s], properties: {fetch.max.bytes: %d}", topic, size))
		rig.Load(t, file)
		rig.DuckDB.Expect(t, table, "select kept, count(*) as n from t group by kept", `{"kept":true,"n":36}`)
	}
}

func TestKafkaStreamOutlivesARestart(t *testing.T) {
	t.Parallel()
	k := rig.OwnKafka(t, rig.KafkaOptions{})
	topic := k.Topic(t, 2)
	kafkaFill(t, k, topic, 2, 4)
	file, table := kafkaPipeline(t, k.Addr, fmt.Sprintf("topics: [%s]", topic))
	p := rig.Start(t, "stream", file)
	kafkaAwaitRows(t, p, table, 4)
	k.Stop()
	rig.Eventually(t, "the outage to be logged", func() bool { return strings.Contains(p.Stderr(), "refused") })
	if r := rig.Run(t, "load", file); r.Status != 1 || !strings.Contains(r.Stderr, "cannot reach broker "+k.Addr) {
		t.Errorf("a new run: status %d:\n%s", r.Status, r.Stderr)
	}
	kafkaMust(t, k.Start())
	kafkaFill(t, k, topic, 2, 4)
	kafkaAwaitRows(t, p, table, 8)
	kafkaExpectRows(t, table, 8, 8)
}
