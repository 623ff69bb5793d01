package kafka

import (
	"context"
	"math/bits"
	"sync"
	"sync/atomic"
	"unsafe"

	"landfall/internal/ledger"
	"landfall/internal/record"
	"landfall/internal/source"
)

const (
	// chunkBytes is large enough to make the cost of a poll vanish, and small
	// enough that records are still in the processor's cache when they are decoded.
	chunkBytes    = 1 << 20
	minChunkBytes = 4 << 10

	recordBytes = int(unsafe.Sizeof(record.Record{}))
	headerBytes = int(unsafe.Sizeof(record.Header{}))
)

// chunk is decompressed records and the memory that they point into, which is reused.
type chunk struct {
	arena   []byte
	outside int // bytes of batches that did not fit the arena
	records []record.Record
	headers []record.Header
	spans   []span

	taken, spansTaken int // what has been handed out
	holders           atomic.Int32
	room              budget
	reserved          int64
}

// span is a partition's records up to index end of the chunk, read under one leader epoch.
type span struct {
	partition record.Partition
	end       int
	next      ledger.Position
}

// chunks holds spare chunks by the class of their arena's size.
var chunks [classesPerDoubling * bits.UintSize]sync.Pool

const classesPerDoubling = 4

// sizeClass rounds size up to 5, 6, 7 or 8 times a power of two.
func sizeClass(size int) (class, rounded int) {
	size = max(size, minChunkBytes) - 1
	shift := bits.Len(uint(size)) - 3
	return classesPerDoubling*shift + size>>shift, (size>>shift + 1) << shift
}

func newChunk(size int) *chunk {
	class, size := sizeClass(size)
	if c, ok := chunks[class].Get().(*chunk); ok {
		return c
	}
	return &chunk{arena: make([]byte, 0, size)}
}

func (c *chunk) free() int { return cap(c.arena) - len(c.arena) }

// mark notes that the records so far have brought partition to next.
func (c *chunk) mark(partition record.Partition, next ledger.Position) {
	if n := len(c.spans) - 1; n >= 0 && c.spans[n].partition == partition && c.spans[n].next.Epoch == next.Epoch {
		c.spans = c.spans[:n]
	}
	c.spans = append(c.spans, span{partition, len(c.records), next})
}

// admit waits until room has space for the chunk, and reports whether it has.
func (c *chunk) admit(ctx context.Context, room budget) bool {
	if c.reserved > 0 {
		return true
	}
	// An outsize chunk leaves a quarter free: the caller may be keeping small fetches until more come.
	size := int64(cap(c.arena) + c.outside + cap(c.records)*recordBytes + cap(c.headers)*headerBytes)
	reserved, err := room.take(ctx, min(size, room.size-room.size/4))
	if err != nil {
		return false
	}
	c.room, c.reserved = room, reserved
	c.holders.Store(1) // the reader, until it hands out the last record
	return true
}

// take hands out up to limit records, and reports whether they were the last.
func (c *chunk) take(limit int) (fetch source.Fetch, last bool) {
	fetch = source.Fetch{Next: ledger.Positions{}, Release: c.release}
	stop := c.taken + min(limit, len(c.records)-c.taken)
	for ; c.spansTaken < len(c.spans); c.spansTaken++ {
		s := c.spans[c.spansTaken]
		end := min(s.end, stop)
		if end > c.taken {
			fetch.Runs = append(fetch.Runs, record.Run{Partition: s.partition, Incarnation: s.next.Incarnation, Epoch: s.next.Epoch, Records: c.records[c.taken:end:end]})
			s.next.Offset = c.records[end-1].Offset + 1
			fetch.Next[s.partition], c.taken = s.next, end
		}
		if end < s.end {
			c.holders.Add(1)
			return fetch, false
		}
		fetch.Next[s.partition] = c.spans[c.spansTaken].next
	}
	return fetch, true
}

func (c *chunk) release() {
	if c.holders.Add(-1) > 0 {
		return
	}
	room, reserved := c.room, c.reserved
	c.recycle()
	room.Release(reserved)
}

// shrink swaps an empty arena for one that just fits body, and returns body's copy in it.
func (c *chunk) shrink(body []byte) []byte {
	other := newChunk(len(body))
	c.arena, other.arena = append(other.arena, body...), c.arena
	other.recycle()
	return c.arena
}

func (c *chunk) recycle() {
	clear(c.records)
	clear(c.headers)
	*c = chunk{arena: c.arena[:0], records: c.records[:0], headers: c.headers[:0], spans: c.spans[:0]}
	class, _ := sizeClass(cap(c.arena))
	chunks[class].Put(c)
}
