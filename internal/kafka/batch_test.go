package kafka

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"landfall/internal/fault"
	"landfall/internal/ledger"
	"landfall/internal/record"
)

// makeBatch returns a batch for the offsets first to last, of which values take the first few.
func makeBatch(first, last int64, values ...string) []byte {
	b := kmsg.RecordBatch{FirstOffset: first, Magic: 2, LastOffsetDelta: int32(last - first), NumRecords: int32(len(values)), FirstTimestamp: 100, MaxTimestamp: 900}
	for i, value := range values {
		r := kmsg.Record{OffsetDelta: int32(i), TimestampDelta64: int64(i), Value: []byte(value), Headers: []kmsg.Header{{Key: "h", Value: []byte("v")}}}
		r.Length = int32(len(r.AppendTo(nil)) - 1)
		b.Records = r.AppendTo(b.Records)
	}
	return seal(b.AppendTo(nil))
}

// seal sets a batch's length and checksum.
func seal(b []byte) []byte {
	binary.BigEndian.PutUint32(b[lengthAt:], uint32(len(b)-epochAt))
	binary.BigEndian.PutUint32(b[crcAt:], crc32.Checksum(b[attributesAt:], castagnoli))
	return b
}

func compressed(t testing.TB, b []byte, codec kgo.CompressionCodec) []byte {
	compressor, err := kgo.DefaultCompressor(codec)
	if must(t, err); compressor == nil {
		return b
	}
	body, kind := compressor.Compress(new(bytes.Buffer), b[recordsAt:])
	b = append(b[:recordsAt:recordsAt], body...)
	b[attributesAt+1] = byte(kind)
	return seal(b)
}

func testUnpacker(t testing.TB) *unpacker {
	u, err := newUnpacker(1<<20, chunkBytes, true)
	must(t, err)
	return u
}

// unpackAll takes data the way that a response goes, from the fetcher to chunks.
func unpackAll(u *unpacker, data []byte) ([]record.Record, error) {
	c := cursor{partition: orders(0), until: math.MaxInt64}
	p, err := c.advance(&kmsg.FetchResponseTopicPartition{RecordBatches: data, PreferredReadReplica: -1})
	var records []record.Record
	for d := (&delivery{pieces: []piece{p}, bytes: len(data)}); err == nil && len(d.pieces) > 0; {
		var next *chunk
		if next, err = u.next(d); err == nil {
			records = append(records, next.records...)
		}
	}
	return records, err
}

func TestABatchOverTheLimitIsRefused(t *testing.T) {
	for name, codec := range codecs {
		if name != "none" { // the limit on a response's size covers that
			_, err := unpackAll(testUnpacker(t), compressed(t, makeBatch(0, 0, strings.Repeat("x", 2<<20)), codec))
			wantError(t, err, fault.ErrFinal, "orders/0 at offset 0 is over 1.0 MiB", "Raise memory")
		}
	}
}

func TestASmallBatchDoesNotKeepAnOutsizeArena(t *testing.T) {
	u := testUnpacker(t)
	u.ratio, u.largest = 1e6, 16<<20
	data := makeBatch(0, 0, "small")
	c, err := u.next(&delivery{pieces: []piece{{batches: data, end: ledger.Position{Offset: 1}}}, bytes: len(data)})
	if must(t, err); cap(c.arena) > chunkBytes || string(c.records[0].Value) != "small" {
		t.Errorf("%q is kept in %d bytes", c.records[0].Value, cap(c.arena))
	}
}

func TestADamagedBatchIsNeverPassedOver(t *testing.T) {
	for want, damage := range map[string]func([]byte) []byte{
		"checksum":  func(b []byte) []byte { b[len(b)-5]++; return b },
		"format, 7": func(b []byte) []byte { b[magicAt] = 7; return b },
		"length":    func(b []byte) []byte { b[lengthAt] = 0x80; return b },
		"malformed": func(b []byte) []byte { b[countAt+3]--; return seal(b) },
	} {
		_, err := unpackAll(testUnpacker(t), damage(makeBatch(0, 1, "a", "b")))
		wantError(t, err, fault.ErrFinal, want)
	}
}

func TestTheBrokersTimestampWins(t *testing.T) {
	b := makeBatch(0, 0, "a")
	b[attributesAt+1] |= logAppendTime
	records, err := unpackAll(testUnpacker(t), seal(b))
	if must(t, err); records[0].Timestamp != 900 {
		t.Errorf("the timestamp is %d", records[0].Timestamp)
	}
}

func TestReadsMessagesFromBeforeBatches(t *testing.T) {
	var data []byte
	for _, message := range [][]byte{
		(&kmsg.MessageV0{Offset: 3, Value: []byte("a")}).AppendTo(nil),
		(&kmsg.MessageV1{Offset: 4, Magic: 1, Timestamp: 77, Key: []byte("k")}).AppendTo(nil),
	} {
		binary.BigEndian.PutUint32(message[lengthAt:], uint32(len(message)-epochAt))
		binary.BigEndian.PutUint32(message[epochAt:], crc32.ChecksumIEEE(message[magicAt:]))
		data = append(data, message...)
	}
	got, err := unpackAll(testUnpacker(t), data)
	want := []record.Record{{Offset: 3, Timestamp: record.NoTimestamp, Value: []byte("a")}, {Offset: 4, Timestamp: 77, Key: []byte("k")}}
	if must(t, err); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestDecodingAllocatesNothing(t *testing.T) {
	b := batch(makeBatch(0, 999, strings.Fields(strings.Repeat("value ", 1000))...))
	u, c, p := testUnpacker(t), newChunk(chunkBytes), &piece{end: ledger.Position{Offset: 1000}}
	allocations := testing.AllocsPerRun(10, func() {
		c.arena, c.records, c.headers = c.arena[:0], c.records[:0], c.headers[:0]
		must(t, u.add(c, p, b))
	})
	if allocations > 0 || len(c.records) != 1000 {
		t.Errorf("%v allocations for %d records", allocations, len(c.records))
	}
}

// FuzzBatch requires that what we accept is what franz-go's own decoder reads.
func FuzzBatch(f *testing.F) {
	f.Add(makeBatch(0, 5, "a", "", "ccc"))
	f.Add(compressed(f, makeBatch(7, 8, "a", "b"), kgo.SnappyCompression()))
	u := testUnpacker(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = unpackAll(u, data)
		if len(data) < recordsAt || data[magicAt] != 2 {
			return
		}
		data = seal(bytes.Clone(data))
		got, err := unpackAll(u, data)
		if err != nil || len(got) == 0 {
			return
		}
		reference, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, &kmsg.FetchResponseTopicPartition{RecordBatches: data}, kgo.DefaultDecompressor(), nil)
		if len(reference.Records) != len(got) {
			t.Fatalf("%d records, and the reference has %d", len(got), len(reference.Records))
		}
		for i, r := range reference.Records {
			want := record.Record{Offset: r.Offset, Timestamp: got[i].Timestamp, Key: r.Key, Value: r.Value}
			for _, h := range r.Headers {
				want.Headers = append(want.Headers, record.Header(h))
			}
			if !reflect.DeepEqual(got[i], want) {
				t.Fatalf("got %v, want %v", got[i], want)
			}
		}
	})
}
