package kafka

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"

	"landfall/internal/fault"
	"landfall/internal/ledger"
	"landfall/internal/record"
	"landfall/internal/source"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "8") // these tests wait far more than they compute
	goleak.VerifyTestMain(m)
}

const plenty = 128 << 20

// fake is an embedded cluster with a topic "orders".
type fake struct {
	*kfake.Cluster
	t testing.TB
}

func newFake(t testing.TB, partitions int32, opts ...kfake.Opt) fake {
	cluster, err := kfake.NewCluster(append([]kfake.Opt{kfake.NumBrokers(1), kfake.SeedTopics(partitions, "orders"), kfake.GroupMinSessionTimeout(time.Millisecond)}, opts...)...)
	must(t, err)
	t.Cleanup(cluster.Close)
	return fake{cluster, t}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f fake) options() Options {
	return Options{Connection{Brokers: f.ListenAddrs()}, Selection{Topics: []string{"orders"}}}
}

func (f fake) open(changes ...func(*Options)) *Cluster {
	o := f.options()
	for _, change := range changes {
		change(&o)
	}
	c, err := Open(o)
	must(f.t, err)
	f.t.Cleanup(c.Close)
	return c
}

func with(properties Properties) func(*Options) {
	return func(o *Options) { o.Properties = properties }
}

func (f fake) client(opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(f.ListenAddrs()...), kgo.DefaultProduceTopic("orders"), kgo.RecordPartitioner(kgo.ManualPartitioner()),
	}, opts...)...)
	must(f.t, err)
	f.t.Cleanup(client.Close)
	return client
}

// produce sends values to one partition of orders, as one batch.
func (f fake) produce(partition int32, values ...string) {
	client := f.client(kgo.ManualFlushing())
	for _, value := range values {
		client.Produce(f.t.Context(), &kgo.Record{Partition: partition, Value: []byte(value)}, nil)
	}
	must(f.t, client.Flush(f.t.Context()))
}

// answer has the cluster answer every request of one kind with what reply returns, unless that is nil.
func (f fake) answer(key kmsg.Key, reply func(kmsg.Request) kmsg.Response) {
	f.ControlKey(key.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		f.KeepControl()
		response := reply(request)
		if response != nil {
			response.SetVersion(request.GetVersion())
		}
		return response, nil, response != nil
	})
}

// serve answers every fetch of orders/0 with batches, in a log that ends at end.
func (f fake) serve(batches []byte, end int64) {
	id := f.TopicInfo("orders").TopicID
	f.answer(kmsg.Fetch, func(kmsg.Request) kmsg.Response {
		p := kmsg.NewFetchResponseTopicPartition()
		p.RecordBatches, p.HighWatermark, p.LastStableOffset = batches, end, end
		return &kmsg.FetchResponse{Topics: []kmsg.FetchResponseTopic{{Topic: "orders", TopicID: id, Partitions: []kmsg.FetchResponseTopicPartition{p}}}}
	})
}

func orders(index int32) record.Partition { return record.Partition{Topic: "orders", Index: index} }

func at(offset int64) ledger.Positions {
	return ledger.Positions{orders(0): {Offset: offset, Epoch: ledger.NoEpoch}}
}

func upTo(offset int64) source.Offsets { return source.Offsets{orders(0): offset} }

// whole returns the positions and ends that cover all that the selection holds.
func whole(t testing.TB, c *Cluster) (ledger.Positions, source.Offsets) {
	s, err := c.Survey(t.Context())
	must(t, err)
	from, until := ledger.Positions{}, source.Offsets{}
	for p, span := range s.Partitions {
		from[p], until[p] = ledger.Position{TopicID: span.TopicID, Offset: span.Earliest, Epoch: ledger.NoEpoch}, span.Latest
	}
	return from, until
}

func read(t testing.TB, c *Cluster, from ledger.Positions, until source.Offsets, memory int64) source.Reader {
	r, err := c.Read(t.Context(), from, until, memory)
	must(t, err)
	t.Cleanup(r.Close)
	return r
}

// haul is copies of all that a reader gave.
type haul struct {
	records map[record.Partition][]record.Record
	next    ledger.Positions
	largest int // the most records in one fetch
	err     error
}

// drain polls until an error, or until it has enough records if that is not negative.
// It checks that positions never run behind the records that come with them.
func drain(t testing.TB, r source.Reader, enough int) haul {
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	h := haul{records: map[record.Partition][]record.Record{}, next: ledger.Positions{}}
	for total := 0; enough < 0 || total < enough; {
		fetch, err := r.Poll(ctx)
		if err != nil {
			if !errors.Is(err, io.EOF) {
				h.err = err
			}
			break
		}
		count := 0
		for _, run := range fetch.Runs {
			for _, rec := range run.Records {
				if rec.Offset < h.next[run.Partition].Offset || rec.Offset >= fetch.Next[run.Partition].Offset {
					t.Errorf("offset %d came between positions %v and %v", rec.Offset, h.next[run.Partition], fetch.Next[run.Partition])
				}
				h.records[run.Partition] = append(h.records[run.Partition], record.NewDeadLetter(run, rec, "").Record)
				count++
			}
		}
		for p, next := range fetch.Next {
			h.next[p] = next
		}
		total, h.largest = total+count, max(h.largest, count)
		if fetch.Release != nil {
			fetch.Release()
		}
	}
	return h
}

// expect compares orders/0 with want, which is written "0=a 1=b ->2".
func (h haul) expect(t testing.TB, want string) {
	t.Helper()
	must(t, h.err)
	var got string
	for _, r := range h.records[orders(0)] {
		got += fmt.Sprintf("%d=%s ", r.Offset, r.Value)
	}
	if got += fmt.Sprint("->", h.next[orders(0)].Offset); got != want {
		t.Errorf("read %.300q, want %.300q", got, want)
	}
}

// wantError checks that err matches class and that its text and hint hold each of parts.
func wantError(t testing.TB, err, class error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", parts)
	}
	if class != nil && !errors.Is(err, class) {
		t.Errorf("%v: is not of the class %q", err, class)
	}
	for _, part := range parts {
		if text := err.Error() + "\n" + fault.Hint(err); !strings.Contains(text, part) {
			t.Errorf("%q lacks %q", text, part)
		}
	}
}

// listen returns a loopback listener that takes connections and never answers.
func listen(t testing.TB) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

// downAddress returns an address that refuses connections. It is the near end of a
// connection of ours, so that no other server can take the port meanwhile.
func downAddress(t testing.TB) string {
	conn, err := net.Dial("tcp", listen(t).Addr().String())
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn.LocalAddr().String()
}

// fail closes the cluster, and keeps its port to hang up on whoever calls.
func (f fake) fail() {
	address := f.ListenAddrs()[0]
	f.Close()
	listener, err := net.Listen("tcp", address)
	must(f.t, err)
	f.t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
}
