package kafka

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"landfall/internal/fault"
	"landfall/internal/ledger"
	"landfall/internal/record"
	"landfall/internal/source"
)

var codecs = map[string]kgo.CompressionCodec{
	"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

func TestRecordsArriveUnchangedUnderEveryCompression(t *testing.T) {
	t.Parallel()
	want := []record.Record{
		{Timestamp: 5, Key: []byte("k"), Value: bytes.Repeat([]byte("long "), 100_000)},
		{Timestamp: 1, Key: []byte{}, Value: []byte{}},
		{Timestamp: 1 << 41},
		{Timestamp: 7, Value: []byte{0, 255}, Headers: []record.Header{{Key: "a", Value: []byte("1")}, {Key: "a"}, {Value: []byte{}}}},
	}
	for name, codec := range codecs {
		f := newFake(t, 1)
		client := f.client(kgo.ProducerBatchCompression(codec), kgo.ManualFlushing())
		for i, r := range want {
			want[i].Offset = int64(i)
			sent := &kgo.Record{Key: r.Key, Value: r.Value, Timestamp: time.UnixMilli(r.Timestamp)}
			for _, h := range r.Headers {
				sent.Headers = append(sent.Headers, kgo.RecordHeader(h))
			}
			client.Produce(t.Context(), sent, nil)
		}
		must(t, client.Flush(t.Context()))
		h := drain(t, read(t, f.open(), at(0), upTo(4), plenty), -1)
		if must(t, h.err); !reflect.DeepEqual(h.records[orders(0)], want) {
			t.Errorf("%s: the records differ", name)
		}
	}
}

func TestReadsExactlyTheRangeAskedFor(t *testing.T) {
	t.Parallel()
	for name, opts := range map[string][]kfake.Opt{"with topic ids": nil, "without": {kfake.MaxVersions(kversion.V2_4_0())}} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t, 1, opts...)
			f.produce(0, "a", "b", "c")
			f.produce(0, "d", "e")
			c := f.open()
			drain(t, read(t, c, at(1), upTo(4), plenty), -1).expect(t, "1=b 2=c 3=d ->4")
			drain(t, read(t, c, at(1), upTo(2), plenty), -1).expect(t, "1=b ->2")
			drain(t, read(t, c, at(5), upTo(5), plenty), -1).expect(t, "->0")
		})
	}
}

func TestMarkersAndAbortedRecordsOnlyMoveThePosition(t *testing.T) {
	t.Parallel()
	f := newFake(t, 1)
	client := f.client(kgo.TransactionalID("t"))
	send := func(value string) {
		must(t, client.BeginTransaction())
		must(t, client.ProduceSync(t.Context(), &kgo.Record{Value: []byte(value)}).FirstErr())
	}
	for _, value := range []string{"no", "a", "no", "b", "no"} {
		send(value)
		must(t, client.EndTransaction(t.Context(), value != "no"))
	}
	send("open")
	c := f.open()
	from, until := whole(t, c)
	drain(t, read(t, c, from, until, plenty), -1).expect(t, "2=a 6=b ->10")
	drain(t, read(t, c, at(3), upTo(5), plenty), -1).expect(t, "->5")

	c = f.open(func(o *Options) { must(t, o.End.UnmarshalText([]byte(`{"orders":{"0":11}}`))) })
	s, err := c.Survey(t.Context())
	must(t, err)
	_, err = c.Ends(t.Context(), s)
	wantError(t, err, fault.ErrFinal, "last stable offset, 10", "transaction")
}

func TestAnEndInsideAGapStillEnds(t *testing.T) {
	t.Parallel()
	f := newFake(t, 1)
	f.serve(append(makeBatch(0, 3, "a"), makeBatch(8, 8, "b")...), 9)
	h := drain(t, read(t, f.open(), at(0), upTo(6), plenty), -1)
	if h.expect(t, "0=a ->6"); h.next[orders(0)].Epoch == ledger.NoEpoch {
		t.Error("a position in a gap has no epoch, so a truncation would not show")
	}
}

func TestSilenceBelowTheEndIsAGapOnlyInACompactedTopic(t *testing.T) {
	t.Parallel()
	for _, policy := range []string{"compact", "delete"} {
		f := newFake(t, 1)
		must(t, f.DeleteTopic("orders"))
		must(t, f.CreateTopic("orders", 1, map[string]string{"cleanup.policy": policy}))
		f.serve(nil, 9)
		h := drain(t, read(t, f.open(), at(4), upTo(9), plenty), -1)
		if policy == "compact" {
			h.expect(t, "->9")
		} else if wantError(t, h.err, nil, "sends nothing for orders/0 from offset 4"); errors.Is(h.err, fault.ErrFinal) || len(h.next) > 0 {
			t.Errorf("late records: position %v, error %v; want an outage", h.next, h.err)
		}
	}
}

func wantBreak(t *testing.T, h haul, offset int64) source.BreakError {
	t.Helper()
	broken, ok := errors.AsType[*source.BreakError](h.err)
	if !ok || broken.Offset != offset || len(h.records) > 0 {
		t.Fatalf("got %d partitions' records and %v, want a break at %d", len(h.records), h.err, offset)
	}
	return *broken
}

func TestAPositionOutOfRangeIsNeverReset(t *testing.T) {
	t.Parallel()
	f := newFake(t, 1)
	f.produce(0, "a", "b")
	f.produce(0, "c")
	must(t, f.DeleteRecords("orders", 0, 2))
	wantBreak(t, drain(t, read(t, f.open(), at(1), nil, plenty), 1), 1)
	wantBreak(t, drain(t, read(t, f.open(), at(9), nil, plenty), 1), 9)
}

func TestADeletedOrRecreatedTopicBreaks(t *testing.T) {
	t.Parallel()
	for _, again := range []bool{false, true} {
		t.Run(fmt.Sprint("created again: ", again), func(t *testing.T) {
			t.Parallel()
			f := newFake(t, 1)
			f.produce(0, "a")
			c := f.open()
			from, _ := whole(t, c)
			r := read(t, c, from, nil, plenty)
			drain(t, r, 1).expect(t, "0=a ->1")
			must(t, f.DeleteTopic("orders"))
			if again {
				must(t, f.CreateTopic("orders", 1, nil))
				f.produce(0, "x", "y", "z")
				wantBreak(t, drain(t, read(t, c, from, nil, plenty), 1), 0)
			}
			wantBreak(t, drain(t, r, 1), 1)
		})
	}
}

func TestATruncatedLogThatHasGrownAgainBreaks(t *testing.T) {
	t.Parallel()
	f := newFake(t, 1, kfake.NumBrokers(2))
	f.produce(0, "a", "b")
	c := f.open()
	first := drain(t, read(t, c, at(0), upTo(2), plenty), -1)
	before, err := c.Survey(t.Context())
	must(t, err)
	must(t, f.MoveTopicPartition("orders", 0, 1-f.LeaderFor("orders", 0)))
	f.produce(0, "c", "d", "e")
	drain(t, read(t, c, first.next, upTo(3), plenty), -1).expect(t, "2=c ->3")
	drain(t, read(t, c, ledger.Positions{orders(0): before.Partitions[orders(0)].At(2)}, upTo(3), plenty), -1).expect(t, "2=c ->3")

	// The old leader had two more records, which the new one never got.
	for _, lost := range []ledger.Position{{Offset: 4, Epoch: first.next[orders(0)].Epoch}, before.Partitions[orders(0)].At(4)} {
		if broken := wantBreak(t, drain(t, read(t, c, ledger.Positions{orders(0): lost}, nil, plenty), 1), 4); !broken.Diverged || broken.CommonEnd != 2 {
			t.Errorf("got %+v, want divergence at 2", broken)
		}
	}
}

func TestEveryRecordComesOnceWhileLeadersMove(t *testing.T) {
	t.Parallel()
	const partitions, rounds = 12, 6
	f := newFake(t, partitions, kfake.NumBrokers(3))
	c := f.open(with(Properties{"max.poll.records": "7", "fetch.max.bytes": "300", "fetch.max.wait.ms": "20"}))
	from, _ := whole(t, c)
	r := read(t, c, from, nil, 1<<20)
	for round := range int64(rounds) {
		for p := range int32(partitions) {
			f.produce(p, strings.Fields("a b c d e f g h i j")...)
		}
		f.ShufflePartitionLeaders()
		h := drain(t, r, partitions*10)
		if must(t, h.err); h.largest != 7 || len(h.records) != partitions {
			t.Fatalf("%d partitions, and up to %d records a poll", len(h.records), h.largest)
		}
		for p, records := range h.records {
			for i, rec := range records {
				if rec.Offset != round*10+int64(i) || rec.Value[0] != 'a'+byte(i) {
					t.Fatalf("%s: record %d of round %d is %d=%s", p, i, round, rec.Offset, rec.Value)
				}
			}
		}
	}
}

func TestReadsFromTheReplicaThatTheLeaderNames(t *testing.T) {
	t.Parallel()
	f := newFake(t, 1, kfake.NumBrokers(2))
	f.produce(0, "a")
	leader, id := f.LeaderFor("orders", 0), f.TopicInfo("orders").TopicID
	f.SetFollowers("orders", 0, []int32{1 - leader})
	f.answer(kmsg.Fetch, func(request kmsg.Request) kmsg.Response {
		if f.CurrentNode() != leader {
			return nil
		}
		p := kmsg.NewFetchResponseTopicPartition()
		if request.(*kmsg.FetchRequest).Rack == "near" {
			p.PreferredReadReplica = 1 - leader
		}
		return &kmsg.FetchResponse{Topics: []kmsg.FetchResponseTopic{{TopicID: id, Partitions: []kmsg.FetchResponseTopicPartition{p}}}}
	})
	drain(t, read(t, f.open(with(Properties{"client.rack": "near"})), at(0), upTo(1), plenty), -1).expect(t, "0=a ->1")
}

func TestFinishedPartitionsAreNotFetched(t *testing.T) {
	t.Parallel()
	f := newFake(t, 2)
	f.produce(0, "a", "b")
	var asked atomic.Int32
	f.answer(kmsg.Fetch, func(request kmsg.Request) kmsg.Response {
		asked.Add(int32(len(request.(*kmsg.FetchRequest).Topics[0].Partitions)))
		return nil
	})
	c := f.open()
	from, until := whole(t, c)
	drain(t, read(t, c, from, until, plenty), -1).expect(t, "0=a 1=b ->2")
	if asked.Load() != 1 {
		t.Errorf("%d partitions were asked for, want 1", asked.Load())
	}
}

func TestAnEmptyPollLosesNothing(t *testing.T) {
	t.Parallel()
	f := newFake(t, 1)
	r := read(t, f.open(func(o *Options) { o.PollTimeout = time.Millisecond }), at(0), nil, plenty)
	if fetch, err := r.Poll(t.Context()); err != nil || len(fetch.Next) > 0 {
		t.Fatalf("got %v and %v, want an empty fetch", fetch, err)
	}
	f.produce(0, "a")
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := r.Poll(ended)
	wantError(t, err, context.Canceled)
	drain(t, r, 1).expect(t, "0=a ->1")
}

func TestALostClusterIsAnOutage(t *testing.T) {
	t.Parallel()
	f := newFake(t, 1)
	f.produce(0, "a")
	c := f.open()
	from, _ := whole(t, c)
	r := read(t, c, from, nil, plenty)
	drain(t, r, 1).expect(t, "0=a ->1")
	f.fail()
	_, surveyErr := c.Survey(t.Context())
	for _, err := range []error{drain(t, r, 1).err, surveyErr} {
		if wantError(t, err, nil, c.seeds[0]); errors.Is(err, fault.ErrFinal) || errors.Is(err, source.ErrNeverReached) {
			t.Errorf("%v: is not an outage", err)
		}
	}
}

func TestADeniedFetchIsFinal(t *testing.T) {
	t.Parallel()
	f := newFake(t, 1)
	f.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Err: kerr.TopicAuthorizationFailed, Count: -1})
	wantError(t, drain(t, read(t, f.open(), at(0), nil, plenty), 1).err, fault.ErrFinal, "orders/0", "Grant")
}

func TestUnreleasedFetchesStayWithinMemoryHoweverWellTheyCompress(t *testing.T) {
	t.Parallel()
	const memory, size, count = 8 << 20, 100 << 10, 600
	f := newFake(t, 20, kfake.NumBrokers(4))
	client := f.client(kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	for i := range int32(count) {
		client.Produce(t.Context(), &kgo.Record{Partition: i % 20, Value: make([]byte, size)}, nil)
	}
	must(t, client.Flush(t.Context()))
	c := f.open(func(o *Options) { o.PollTimeout = 300 * time.Millisecond })
	from, until := whole(t, c)
	r := read(t, c, from, until, memory)

	var held []source.Fetch
	records := 0
	for {
		fetch, err := r.Poll(t.Context())
		if must(t, err); fetch.Release == nil && records > 0 {
			break
		} else if fetch.Release != nil {
			held = append(held, fetch)
		}
		for _, run := range fetch.Runs {
			records += len(run.Records)
		}
	}
	if records*size > memory/2 {
		t.Errorf("%d bytes were handed out of %d", records*size, memory)
	}
	for _, fetch := range held {
		fetch.Release()
	}
	rest := drain(t, r, -1)
	for _, more := range rest.records {
		records += len(more)
	}
	if must(t, rest.err); records != count {
		t.Errorf("read %d records of %d", records, count)
	}
}

func TestOneBatchIsAdmittedBeyondMemoryWhileASmallFetchIsKept(t *testing.T) {
	t.Parallel()
	f := newFake(t, 1)
	f.produce(0, "small")
	r := read(t, f.open(), at(0), nil, 256<<10)
	kept, err := r.Poll(t.Context())
	must(t, err)
	defer kept.Release()
	f.produce(0, strings.Repeat("x", 900_000))
	h := drain(t, r, 1)
	if must(t, h.err); len(h.records[orders(0)][0].Value) != 900_000 || string(kept.Runs[0].Records[0].Value) != "small" {
		t.Error("a record changed")
	}
}

// TestAnyHistoryReadsTheSameUnderAnySettings compares reads with a plain model of the log.
func TestAnyHistoryReadsTheSameUnderAnySettings(t *testing.T) {
	t.Parallel()
	f, random := newFake(t, 1), rand.New(rand.NewPCG(1, 2))
	type producer struct {
		*kgo.Client
		open []*kgo.Record
	}
	var producers []*producer
	for _, name := range []string{"lz4", "zstd", "none"} {
		producers = append(producers, &producer{Client: f.client(kgo.TransactionalID(name), kgo.ProducerBatchCompression(codecs[name]), kgo.ProducerLinger(0))})
	}
	committed := map[int64]string{}
	end := func(p *producer) {
		keep := random.IntN(2) == 0
		must(t, p.EndTransaction(t.Context(), kgo.TransactionEndTry(keep)))
		for _, r := range p.open {
			if keep {
				committed[r.Offset] = string(r.Value)
			}
		}
		p.open = nil
	}
	for step := range 200 {
		p := producers[random.IntN(len(producers))]
		if p.open == nil {
			must(t, p.BeginTransaction())
		}
		var records []*kgo.Record
		for i := range 1 + random.IntN(5) {
			records = append(records, &kgo.Record{Value: bytes.Repeat(fmt.Append(nil, step, ".", i), 1<<random.IntN(9))})
		}
		must(t, p.ProduceSync(t.Context(), records...).FirstErr())
		if p.open = append(p.open, records...); random.IntN(3) == 0 {
			end(p)
		}
	}
	for _, p := range producers {
		end(p)
	}
	_, latest := whole(t, f.open())
	for range 40 {
		from := random.Int64N(latest[orders(0)])
		until := from + 1 + random.Int64N(latest[orders(0)]-from)
		var want string
		for offset := from; offset < until; offset++ {
			if value, ok := committed[offset]; ok {
				want += fmt.Sprintf("%d=%s ", offset, value)
			}
		}
		// Not fetch.max.bytes: kfake leaves the aborted transactions out of a response that reaches it.
		c := f.open(with(Properties{"max.poll.records": fmt.Sprint(1 << random.IntN(8)), "max.partition.fetch.bytes": fmt.Sprint(1 << random.IntN(20))}))
		drain(t, read(t, c, at(from), upTo(until), 1<<random.IntN(25)), -1).expect(t, fmt.Sprint(want, "->", until))
	}
}
