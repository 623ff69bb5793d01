package kafka

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"landfall/internal/ledger"
	"landfall/internal/record"
)

// batch is one whole record batch as it is on the wire, or a message set from before Kafka 0.11.
type batch []byte

// Where the fields of a batch's header start.
const (
	lengthAt     = 8
	epochAt      = 12
	magicAt      = 16
	crcAt        = 17
	attributesAt = 21
	lastDeltaAt  = 23
	firstTimeAt  = 27
	maxTimeAt    = 35
	producerAt   = 43
	countAt      = 57
	recordsAt    = 61
)

// The bits of a batch's attributes.
const (
	codecBits     = 0x07
	logAppendTime = 0x08
	transactional = 0x10
	control       = 0x20
)

// firstBatch returns the batch that data starts with, or nil if the response ends inside it.
func firstBatch(data []byte) (batch, error) {
	if len(data) <= magicAt {
		return nil, nil
	}
	b := batch(data)
	size := int64(b.int32(lengthAt)) + epochAt
	switch {
	case size > int64(len(b)):
		return nil, nil
	case b[magicAt] > 2:
		return nil, fmt.Errorf("its format, %d, is unknown", b[magicAt])
	case size <= magicAt || !b.legacy() && size < recordsAt:
		return nil, fmt.Errorf("its length is given as %d", size)
	}
	return b[:size], nil
}

func (b batch) int32(at int) int32 { return int32(binary.BigEndian.Uint32(b[at:])) }
func (b batch) int64(at int) int64 { return int64(binary.BigEndian.Uint64(b[at:])) }
func (b batch) legacy() bool       { return b[magicAt] < 2 }
func (b batch) is(bit byte) bool   { return b[attributesAt+1]&bit != 0 }

func (b batch) codec() kgo.CompressionCodecType {
	return kgo.CompressionCodecType(b[attributesAt+1] & codecBits)
}

// last returns the batch's last offset, which stays when compaction removes that record.
func (b batch) last() int64 {
	if b.legacy() {
		return b.int64(0)
	}
	return b.int64(0) + int64(b.int32(lastDeltaAt))
}

// pass returns the position after the batch, for a reader that stands at at and stops at until.
func (b batch) pass(at ledger.Position, until int64) ledger.Position {
	if b.last() < at.Offset {
		return at
	}
	at.Offset, at.Epoch = min(b.last()+1, until), ledger.NoEpoch
	if !b.legacy() {
		at.Epoch = b.int32(epochAt)
	}
	return at
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (b batch) intact() bool {
	return crc32.Checksum(b[attributesAt:], castagnoli) == uint32(b.int32(crcAt))
}

var errMalformed = errors.New("its records are malformed")

// decode appends the records from offset from up to until. They point into body,
// which is the batch's records, decompressed.
func (c *chunk) decode(b batch, body []byte, from, until int64) error {
	base, firstTime := b.int64(0), b.int64(firstTimeAt)
	appendTime, stamped := b.int64(maxTimeAt), b.is(logAppendTime)
	previous, last := base-1, b.last()
	records := slices.Grow(c.records, int(b.int32(countAt)))
	for range b.int32(countAt) {
		in := fields{rest: body}
		whole := in.bytes()
		in.rest, body = whole, in.rest

		records = records[:len(records)+1]
		r := &records[len(records)-1]
		in.take(1) // attributes, of which there are none
		if r.Timestamp = firstTime + in.varint(); stamped {
			r.Timestamp = appendTime
		}
		r.Offset = base + in.varint()
		r.Key, r.Value, r.Headers = in.bytes(), in.bytes(), nil
		if count := in.varint(); count > 0 {
			first := len(c.headers)
			for ; count > 0 && !in.bad; count-- {
				key := in.bytes()
				c.headers = append(c.headers, record.Header{Key: unsafe.String(unsafe.SliceData(key), len(key)), Value: in.bytes()})
			}
			r.Headers = slices.Clip(c.headers[first:])
		}
		if in.bad || r.Offset <= previous || r.Offset > last {
			return errMalformed
		}
		previous = r.Offset
		if r.Offset < from || r.Offset >= until {
			*r, records = record.Record{}, records[:len(records)-1]
		}
	}
	if len(body) > 0 {
		return errMalformed
	}
	c.records = records
	return nil
}

// fields reads the fields of a record. Unlike franz-go's reader, it leaves slices their spare
// capacity, which lets short values be copied and checked a word at a time.
type fields struct {
	rest []byte
	bad  bool
}

func (f *fields) varint() int64 {
	// Each field's size is mostly that of the record before, so branches are quicker than arithmetic.
	switch rest := f.rest; {
	case len(rest) > 0 && rest[0] < 0x80:
		f.rest = rest[1:]
		return int64(rest[0]>>1) ^ -int64(rest[0]&1)
	case len(rest) > 1 && rest[1] < 0x80:
		f.rest = rest[2:]
		return (int64(rest[0]&0x7F>>1) | int64(rest[1])<<6) ^ -int64(rest[0]&1)
	}
	v, n := binary.Varint(f.rest)
	f.rest, f.bad = f.rest[max(n, 0):], f.bad || n <= 0
	return v
}

func (f *fields) take(n int64) (taken []byte) {
	if n > int64(len(f.rest)) {
		f.bad = true
		return nil
	}
	taken, f.rest = f.rest[:n], f.rest[n:]
	return taken
}

// bytes returns nil for null.
func (f *fields) bytes() []byte {
	if n := f.varint(); n >= 0 {
		return f.take(n)
	}
	return nil
}

// aborted follows which producers are inside an aborted transaction, batch by batch.
type aborted struct {
	ahead []kmsg.FetchResponseTopicPartitionAbortedTransaction
	open  map[int64]bool
}

func newAborted(transactions []kmsg.FetchResponseTopicPartitionAbortedTransaction) aborted {
	if len(transactions) == 0 {
		return aborted{}
	}
	slices.SortFunc(transactions, func(a, b kmsg.FetchResponseTopicPartitionAbortedTransaction) int {
		return cmp.Compare(a.FirstOffset, b.FirstOffset)
	})
	return aborted{transactions, map[int64]bool{}}
}

// hides reports whether b is a marker or was aborted. It must see every batch, in order.
func (a *aborted) hides(b batch) bool {
	for len(a.ahead) > 0 && a.ahead[0].FirstOffset <= b.last() {
		a.open[a.ahead[0].ProducerID], a.ahead = true, a.ahead[1:]
	}
	if b.is(control) {
		if b.isAbortMarker() {
			delete(a.open, b.int64(producerAt))
		}
		return true
	}
	return b.is(transactional) && a.open[b.int64(producerAt)]
}

// isAbortMarker reads a control batch, whose one record has a version and a type for its key.
func (b batch) isAbortMarker() bool {
	var marker kmsg.Record
	return marker.ReadFrom(b[recordsAt:]) == nil && len(marker.Key) >= 4 && binary.BigEndian.Uint16(marker.Key[2:]) == 0
}
