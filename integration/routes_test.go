//go:build integration

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"landfall/integration/rig"
)

// letterCopies returns the records of a topic of one partition, which must hold just n.
func letterCopies(t *testing.T, k *rig.Kafka, topic string, n int) (copies []*kgo.Record) {
	ends, err := k.Admin(t).ListEndOffsets(t.Context(), topic)
	if mustPass(t, err); ends[topic][0].Offset != int64(n) {
		t.Fatalf("%s has %d records, want %d", topic, ends[topic][0].Offset, n)
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(k.Addr), kgo.ConsumeTopics(topic))
	mustPass(t, err)
	defer client.Close()
	for len(copies) < n {
		copies = append(copies, client.PollFetches(t.Context()).Records()...)
	}
	return copies
}

func TestDeadLetterTopicGetsWhatFits(t *testing.T) {
	t.Parallel()
	k := rig.SharedKafka(t)
	topic, small, large := k.Topic(t, 1, "max.message.bytes=4000000"), k.Topic(t, 1, "max.message.bytes=5000"), k.Topic(t, 1, "max.message.bytes=4000000")
	values := []string{"{", strings.Repeat("x", 6000), "", strings.Repeat("y", 2_000_000), "}"}
	producer, err := kgo.NewClient(kgo.SeedBrokers(k.Addr), kgo.ProducerBatchMaxBytes(4_000_000))
	mustPass(t, err)
	defer producer.Close()
	for _, value := range values {
		r := &kgo.Record{Topic: topic, Value: []byte(value), Headers: []kgo.RecordHeader{{Key: "null"}, {Key: "empty", Value: []byte{}}}}
		mustPass(t, producer.ProduceSync(t.Context(), r).FirstErr())
	}
	for dead, limit := range map[string]int{small: 5000, large: 4_000_000} {
		rig.Load(t, "-b", k.Addr, "-t", topic, "--to", t.TempDir(), "--set", "dead_letters.topic="+dead)
		seen := map[string]bool{}
		for _, c := range letterCopies(t, k, dead, len(values)) {
			headers := map[string][]byte{}
			for _, h := range c.Headers {
				headers[h.Key] = h.Value
			}
			offset := string(headers["landfall.offset"])
			seen[offset] = true
			value, whole := values[offset[0]-'0'], headers["landfall.omitted"] == nil
			if whole != (len(value) < limit) || whole && (string(c.Value) != value || c.Value == nil || c.Key != nil || c.Headers[0].Value != nil || c.Headers[1].Value == nil) {
				t.Errorf("with a limit of %d, the copy of offset %s has %d bytes and the headers %q", limit, offset, len(c.Value), c.Headers)
			}
		}
		if len(seen) != len(values) {
			t.Errorf("copies of %v", seen)
		}
	}
}

func TestDeadLetterTopicPermissionIsCheckedFirst(t *testing.T) {
	t.Parallel()
	k := rig.OwnKafka(t, rig.KafkaOptions{Properties: map[string]string{
		"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "allow.everyone.if.no.acl.found": "true",
	}})
	topic, dead := k.Topic(t, 1), k.Topic(t, 1)
	k.Produce(t, topic, "{")
	table := filepath.Join(t.TempDir(), "table")
	args := []string{"-b", k.Addr, "-t", topic, "--to", table, "--set", "dead_letters.topic=" + dead}
	allow := func(operation kadm.ACLOperation, status int) {
		_, err := k.Admin(t).CreateACLs(t.Context(), kadm.NewACLs().Topics(dead).ResourcePatternType(kadm.ACLPatternLiteral).Allow("User:ANONYMOUS").Operations(operation))
		mustPass(t, err)
		rig.Eventually(t, "the grant to hold", func() bool { return rig.Run(t, append([]string{"check"}, args...)...).Status == status })
	}
	allow(kadm.OpRead, 1)
	if r := rig.Run(t, append([]string{"load"}, args...)...); r.Status != 1 || !strings.Contains(r.Stderr, "may not write to the dead-letter topic") {
		t.Errorf("load: %+v", r)
	}
	if _, err := os.Stat(table); err == nil {
		t.Error("a table was made")
	}
	allow(kadm.OpWrite, 0)
	letterCopies(t, k, dead, 0)
	rig.Load(t, args...)
	letterCopies(t, k, dead, 1)
}

func TestReplayedRowsReadOutside(t *testing.T) {
	t.Parallel()
	k := rig.SharedKafka(t)
	topic, table := k.Topic(t, 1), t.TempDir()
	k.Produce(t, topic, `{"n":1,"x":1}`, `{"n":"many","x":0.5}`)
	rig.Load(t, "-b", k.Addr, "-t", topic, "--to", table, "--set", "columns=[{column: n, type: int}]")
	rig.Succeed(t, "dead", "replay", "--to", table, "--set", "columns=[{source_path: n, column: word, type: string}]")
	rig.Expect(t, table, "select _kafka_offset, n, word from t where x < 1", `{"_kafka_offset":1,"n":null,"word":"many"}`)
}

func TestMappingsFillTheUsersOwnTable(t *testing.T) {
	t.Parallel()
	k, dir := rig.SharedKafka(t), t.TempDir()
	topic, table, mappings := k.Topic(t, 1), filepath.Join(dir, "table"), filepath.Join(dir, "mappings.json")
	rig.DeltaWrite(t, table, "SELECT '' AS id, now() AS doc_date, ['a'] AS tags, '' AS other WHERE false", nil)
	mustPass(t, os.WriteFile(mappings, []byte("\ufeff{\"mappings\": [\r\n"+`{"source_path": "id", "column": "id", "type": "string",},
		{"source_path": "at", "column": "doc_date", "type": "date", "native_type": "TIMESTAMP"}, {"source_path": "m.tags", "column": "tags", "type": "array"}]}`), 0o600))
	k.Produce(t, topic, `{"id":"a","at":"2024-07-07T00:00:00.000Z","m":{"tags":["x"]},"other":"unmapped"}`)
	rig.Load(t, "-b", k.Addr, "-t", topic, "--to", table, "--set", "mappings_file="+mappings)
	rig.Expect(t, table, "select * from t", `{"id":"a","doc_date":"2024-07-07T00:00:00.000000Z","tags":["x"],"other":null}`)
}

func TestFortyTablesStreamInOneProcess(t *testing.T) {
	t.Parallel()
	k, dir := rig.SharedKafka(t), t.TempDir()
	producer, err := kgo.NewClient(kgo.SeedBrokers(k.Addr))
	mustPass(t, err)
	defer producer.Close()
	args := []string{"-b", k.Addr, "--pattern", `forty\.(\d+)`, "--to", filepath.Join(dir, "t{1}"), "--set", "flush.interval=200ms"}
	stream := rig.Start(t, append([]string{"stream", "--verbose", "--group", "forty"}, args...)...)
	admin := k.Admin(t)
	var records []*kgo.Record
	for i := range 40 {
		records = append(records, &kgo.Record{Topic: fmt.Sprint("forty.", i), Value: fmt.Appendf(nil, `{"n%d":%d}`, i, i)})
		mustPass(t, rig.CreateTopic(admin, records[i].Topic, 1))
	}
	mustPass(t, producer.ProduceSync(t.Context(), records...).FirstErr())
	rig.Eventually(t, "a commit to each table", func() bool { return strings.Count(stream.Stderr(), "committed records=1") == 40 })
	stream.Kill()
	if counts := rig.Load(t, args...); counts.Read != 0 {
		t.Errorf("a load after the stream: %+v", counts)
	}
	rig.Expect(t, filepath.Join(dir, "t39"), "select n39 from t", `{"n39":39}`)
}
