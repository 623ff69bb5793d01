package rig

import "testing"

var producer = &script{file: "producer.py"}

// Record is a record to produce. A nil Key or Value is null.
type Record struct {
	Partition  int32
	Key, Value []byte
	Millis     int64 // the timestamp; 0 means now
	Headers    []Header
}

// Header is a record's header.
type Header struct {
	Key   string
	Value []byte
}

// Ending is how a transaction ends.
type Ending string

// The endings of a transaction. One left open holds back the last stable
// offset until the broker aborts it, a minute later.
const (
	Commit    Ending = "commit"
	Abort     Ending = "abort"
	LeaveOpen Ending = "open"
)

// Batch is records that are sent together.
type Batch struct {
	Records     []Record
	Compression string // gzip, snappy, lz4 or zstd; none by default
	Transaction Ending // no transaction by default
}

// Send produces a batch with confluent-kafka, and returns each record's offset.
func (k *Kafka) Send(t testing.TB, topic string, b Batch) []int64 {
	t.Helper()
	var offsets []int64
	check(t, producer.call("produce", Args{
		"brokers": k.Addr, "topic": topic,
		"records": b.Records, "compression": b.Compression, "transaction": b.Transaction,
	}, &offsets))
	return offsets
}

// Produce sends values without keys to partition 0.
func (k *Kafka) Produce(t testing.TB, topic string, values ...string) {
	t.Helper()
	var b Batch
	for _, value := range values {
		b.Records = append(b.Records, Record{Value: []byte(value)})
	}
	k.Send(t, topic, b)
}
