package kafka

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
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
		length, n := kbin.Varint(body)
		if n <= 0 || length < 0 || int(length) > len(body)-n {
			return errMalformed
		}
		in := kbin.Reader{Src: body[n : n+int(length)]}
		body = body[n+int(length):]

		records = records[:len(records)+1]
		r := &records[len(records)-1]
		in.Int8() // attributes, of which there are none
		if r.Timestamp = firstTime + in.Varlong(); stamped {
			r.Timestamp = appendTime
		}
		r.Offset = base + int64(in.Varint())
		r.Key, r.Value, r.Headers = in.VarintBytes(), in.VarintBytes(), nil
		if count := in.VarintArrayLen(); count > 0 {
			first := len(c.headers)
			for ; count > 0 && in.Ok(); count-- {
				c.headers = append(c.headers, record.Header{Key: in.UnsafeVarintString(), Value: in.VarintBytes()})
			}
			r.Headers = slices.Clip(c.headers[first:])
		}
		if !in.Ok() || r.Offset <= previous || r.Offset > last {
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
