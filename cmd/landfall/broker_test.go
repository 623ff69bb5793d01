package main

import (
	"context"
	"flag"
	"strconv"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
)

// brokers holds a script's brokers by address. Commands act on the one at $BROKER.
type (
	brokers    map[string]broker
	brokersKey struct{}
)

type broker struct {
	*kgo.Client
	stop func()
}

func current(ts *testscript.TestScript) broker {
	return ts.Value(brokersKey{}).(brokers)[ts.Getenv("BROKER")]
}

func number(ts *testscript.TestScript, text string) int64 {
	n, err := strconv.ParseInt(text, 10, 64)
	ts.Check(err)
	return n
}

// broker [USER PASSWORD] starts a cluster of its own id, and sets $BROKER.
func startBroker(ts *testscript.TestScript, args []string) {
	all := ts.Value(brokersKey{}).(brokers)
	server := []kfake.Opt{kfake.NumBrokers(1), kfake.ClusterID("cluster-" + strconv.Itoa(len(all)+1))}
	client := []kgo.Opt{kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.MetadataMinAge(10 * time.Millisecond)}
	if len(args) == 2 {
		server = append(server, kfake.EnableSASL(), kfake.Superuser("PLAIN", args[0], args[1]))
		client = append(client, kgo.SASL(plain.Auth{User: args[0], Pass: args[1]}.AsMechanism()))
	}
	cluster, err := kfake.NewCluster(server...)
	ts.Check(err)
	ts.Defer(cluster.Close)
	address := cluster.ListenAddrs()[0]
	producer, err := kgo.NewClient(append(client, kgo.SeedBrokers(address))...)
	ts.Check(err)
	ts.Defer(producer.Close)
	all[address] = broker{producer, cluster.Close}
	ts.Setenv("BROKER", address)
}

// stop-broker
func stopBroker(ts *testscript.TestScript, _ []string) { current(ts).stop() }

// topic NAME PARTITIONS
func createTopic(ts *testscript.TestScript, args []string) {
	_, err := kadm.NewClient(current(ts).Client).CreateTopic(context.Background(), int32(number(ts, args[1])), 1, nil, args[0])
	ts.Check(err)
}

// delete-topic NAME
func deleteTopic(ts *testscript.TestScript, args []string) {
	_, err := kadm.NewClient(current(ts).Client).DeleteTopic(context.Background(), args[0])
	ts.Check(err)
	current(ts).PurgeTopicsFromClient(args[0])
}

// delete-records TOPIC OFFSET removes what lies before an offset of partition 0, as retention would.
func deleteRecords(ts *testscript.TestScript, args []string) {
	var before kadm.Offsets
	before.AddOffset(args[0], 0, number(ts, args[1]), -1)
	deleted, err := kadm.NewClient(current(ts).Client).DeleteRecords(context.Background(), before)
	ts.Check(err)
	ts.Check(deleted.Error())
}

// produce [-p PARTITION] [-key KEY] [-header KEY=VALUE] [-ms TIME] TOPIC VALUE...
// The value NULL is a tombstone, and one between double quotes is read as a Go string.
func produce(ts *testscript.TestScript, args []string) {
	var like kgo.Record
	flags := flag.NewFlagSet("produce", flag.ContinueOnError)
	partition, millis := flags.Int("p", 0, ""), flags.Int64("ms", 1_700_000_000_000, "")
	flags.Func("key", "", func(key string) error { like.Key = []byte(key); return nil })
	flags.Func("header", "", func(pair string) error {
		key, value, _ := strings.Cut(pair, "=")
		like.Headers = append(like.Headers, kgo.RecordHeader{Key: key, Value: []byte(value)})
		return nil
	})
	ts.Check(flags.Parse(args))
	for _, value := range flags.Args()[1:] {
		r := &kgo.Record{Topic: flags.Arg(0), Partition: int32(*partition), Timestamp: time.UnixMilli(*millis), Key: like.Key, Headers: like.Headers}
		if unquoted, err := strconv.Unquote(value); err == nil {
			r.Value = []byte(unquoted)
		} else if value != "NULL" {
			r.Value = []byte(value)
		}
		ts.Check(current(ts).ProduceSync(context.Background(), r).FirstErr())
	}
}
