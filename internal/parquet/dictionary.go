package parquet

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"

	"github.com/parquet-go/parquet-go/hashprobe"

	"landfall/internal/batch"
)

// Past these, a dictionary outgrows the processor's cache and costs more than it saves.
const (
	maxDictionaryValues = 1 << 15
	maxDictionaryBytes  = 1 << 20
)

// dictionary numbers a chunk's distinct values for as long as that pays.
// Once closed it stays so, and later pages hold their values themselves.
type dictionary struct {
	// values holds the dictionary page: text as a column does, words in Bytes alone.
	values       batch.Column
	count        int
	used, closed bool

	words *hashprobe.Uint64Table
	table []textSlot // open addressing; its length is a power of two
}

type textSlot struct {
	hash  uint32
	index int32 // one more than the value's, so that 0 is free
}

var seed = maphash.MakeSeed()

func (d *dictionary) inUse() bool { return d.used && !d.closed }

func (d *dictionary) close() { d.closed, d.words, d.table, d.values.Starts = true, nil, nil, nil }

func (d *dictionary) size() int64 {
	size := cap(d.values.Bytes) + 4*cap(d.values.Starts) + 8*len(d.table)
	if d.words != nil {
		size += 16 * d.words.Cap()
	}
	return int64(size)
}

// pays judges a page of n values that brought added new ones. A few hundred values
// that hardly repeat are enough to tell ids and free text.
func (d *dictionary) pays(n, added int) bool {
	return d.count+added <= maxDictionaryValues && (n < 256 || added < n-n/32)
}

// indexWords fills s.indexes with the numbers of values, or closes d and returns false.
func (d *dictionary) indexWords(s *scratch, values []uint64) bool {
	if d.closed {
		return false
	}
	if d.words == nil {
		d.words = hashprobe.NewUint64Table(len(values), 0.75)
	}
	s.indexes = resize(s.indexes, len(values))
	added := d.words.Probe(values, s.indexes)
	if !d.pays(len(values), added) {
		d.close()
		return false
	}
	for i := 0; added > 0; i++ {
		if int(s.indexes[i]) == d.count {
			d.values.Bytes = binary.LittleEndian.AppendUint64(d.values.Bytes, values[i])
			d.count++
			added--
		}
	}
	d.used = true
	return true
}

// indexText is indexWords for text.
func (d *dictionary) indexText(s *scratch, column *batch.Column) bool {
	if d.closed {
		return false
	}
	size := len(d.values.Bytes)
	s.indexes = resize(s.indexes, len(column.At))
	var previous []byte
	for i := range s.indexes {
		v := column.BytesAt(i)
		if i > 0 && bytes.Equal(v, previous) {
			s.indexes[i] = s.indexes[i-1]
			continue
		}
		if s.indexes[i], previous = d.lookUp(v), v; s.indexes[i] < 0 {
			break
		}
	}
	if len(d.values.Bytes) > maxDictionaryBytes || !d.pays(len(s.indexes), len(d.values.Starts)-d.count) {
		d.values.Bytes = bytes.Clone(d.values.Bytes[:size])
		d.close()
		return false
	}
	d.count, d.used = len(d.values.Starts), true
	return true
}

// lookUp returns the number of v, which it adds if it is new, or -1 if d is then too large.
func (d *dictionary) lookUp(v []byte) int32 {
	if 2*len(d.values.Starts) >= len(d.table) {
		d.grow()
	}
	hash, mask := uint32(maphash.Bytes(seed, v)), uint32(len(d.table)-1)
	for at := hash & mask; ; at = (at + 1) & mask {
		slot := &d.table[at]
		if slot.index == 0 {
			if d.values.AppendBytes(v); len(d.values.Bytes) > maxDictionaryBytes {
				return -1
			}
			*slot = textSlot{hash, int32(len(d.values.Starts))}
			return slot.index - 1
		}
		if slot.hash == hash && bytes.Equal(d.values.BytesAt(int(slot.index-1)), v) {
			return slot.index - 1
		}
	}
}

func (d *dictionary) grow() {
	table := make([]textSlot, max(16, 4*len(d.table)))
	mask := uint32(len(table) - 1)
	for _, slot := range d.table {
		if slot.index == 0 {
			continue
		}
		at := slot.hash & mask
		for table[at].index != 0 {
			at = (at + 1) & mask
		}
		table[at] = slot
	}
	d.table = table
}
