package keyindex

import (
	"bytes"
	"io"
	"math/bits"
	"slices"
)

// Keys is distinct keys, made ready to be looked for.
type Keys struct {
	keys   [][]byte
	sorted []uint64 // each one's hash, above its index
	// filter has a bit for the top of each hash, which rules out most slots in one step.
	filter []uint64
	shift  int
}

// NewKeys returns keys, which it keeps, ready to be looked for.
func NewKeys(keys [][]byte) *Keys {
	width := min(32, max(20, bits.Len(uint(len(keys)))+6))
	k := &Keys{keys: keys, sorted: make([]uint64, len(keys)), filter: make([]uint64, 1<<(width-6)), shift: 64 - width}
	for i, key := range keys {
		k.sorted[i] = uint64(hashOf(key))<<32 | uint64(i)
	}
	sortByHash(k.sorted, nil)
	for _, v := range k.sorted {
		k.filter[v>>k.shift/64] |= 1 << (v >> k.shift % 64)
	}
	return k
}

// between returns those of sorted whose hashes are from low to high, both included.
func between(sorted []uint64, low, high uint32) []uint64 {
	from, _ := slices.BinarySearch(sorted, uint64(low)<<32)
	count, _ := slices.BinarySearch(sorted[from:], uint64(high)<<32|(1<<32-1))
	return sorted[from : from+count]
}

func (s *segment) find(r *reader, keys *Keys) (hits []Hit, err error) {
	var ranks []byte
	for _, run := range s.runs {
		candidates, err := run.candidates(r, keys)
		if err != nil {
			return nil, err
		}
		sortByHash(candidates, nil) // here, by offset
		offsets := make([]int64, len(candidates))
		for i, c := range candidates {
			offsets[i] = run.records + int64(c>>32)
		}
		hits = slices.Grow(hits, len(candidates))
		usual := 2 * (run.slots - run.records) / int64(run.rows)
		err = visitTogether(offsets, usual, func(i int, ahead int64) error {
			e, _, err := r.record(offsets[i], ahead)
			if key := int(uint32(candidates[i])); err == nil && bytes.Equal(e.Key, keys.keys[key]) {
				if cap(ranks)-len(ranks) < len(e.Rank) {
					ranks = make([]byte, 0, len(e.Rank)*(len(candidates)-i))
				}
				ranks = append(ranks, e.Rank...)
				hits = append(hits, Hit{key, ranks[len(ranks)-len(e.Rank):], e.Row})
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return hits, nil
}

// candidates returns each record that shares its hash with a key: its offset, above the key's index.
func (run run) candidates(r *reader, keys *Keys) (found []uint64, err error) {
	var offsets []int64
	var wanted [][]uint64
	for i, b := range run.blocks {
		last := ^uint32(0)
		if i+1 < len(run.blocks) {
			last = run.blocks[i+1].firstHash
		}
		if within := between(keys.sorted, b.firstHash, last); len(within) > 0 {
			offsets, wanted = append(offsets, run.slots+int64(i)*blockSlots*slotSize), append(wanted, within)
		}
	}
	err = visitTogether(offsets, blockSlots*slotSize, func(i int, ahead int64) error {
		first := int(offsets[i]-run.slots) / slotSize
		slots, err := r.read(offsets[i], int64(min(blockSlots, run.rows-first))*slotSize, ahead)
		if err != nil || checksum(slots) != run.blocks[first/blockSlots].checksum {
			return errDamaged
		}
		found = keys.match(found, slots, wanted[i])
		return nil
	})
	return found, err
}

func (k *Keys) match(found []uint64, slots []byte, within []uint64) []uint64 {
	filter, shift := k.filter, uint(k.shift)%64
	for ; len(slots) >= slotSize; slots = slots[slotSize:] {
		slot := little.Uint64(slots)
		if bit := slot >> shift; filter[bit/64]>>(bit%64)&1 == 0 {
			continue
		}
		for _, key := range between(within, uint32(slot>>32), uint32(slot>>32)) {
			found = append(found, slot<<32|uint64(uint32(key)))
		}
	}
	return found
}

func (s *segment) scan(r *reader, visit func(Entry)) error {
	for _, run := range s.runs {
		for at := run.records; at < run.slots; {
			e, size, err := r.record(at, at+longestRead)
			if err != nil {
				return err
			}
			visit(e)
			at += size
		}
	}
	return nil
}

// Reading across a gap of up to widestGap costs less than another call.
const longestRead, widestGap = 128 << 10, 4 << 10

// visitTogether visits ascending offsets of things of about the given size. It says how far
// to read ahead, so that close ones take one read.
func visitTogether(offsets []int64, size int64, visit func(i int, ahead int64) error) error {
	for i, last := 0, -1; i < len(offsets); i++ {
		if i > last {
			for last = i; last+1 < len(offsets) && offsets[last+1]-offsets[last] <= size+widestGap && offsets[last+1]-offsets[i] < longestRead; {
				last++
			}
		}
		if err := visit(i, offsets[last]+size); err != nil {
			return err
		}
	}
	return nil
}

// reader reads a segment through one buffer.
type reader struct {
	from   io.ReaderAt
	size   int64
	at     int64
	buffer []byte
}

// read returns size bytes, valid until the next call. If it must read, it reads up to ahead.
func (r *reader) read(at, size, ahead int64) ([]byte, error) {
	if at < 0 || at+size > r.size {
		return nil, errDamaged
	}
	if at < r.at || at+size > r.at+int64(len(r.buffer)) {
		length := int(min(r.size, max(at+size, ahead)) - at)
		r.at, r.buffer = at, slices.Grow(r.buffer[:0], length)[:length]
		if _, err := r.from.ReadAt(r.buffer, at); err != nil {
			return nil, err
		}
	}
	return r.buffer[at-r.at:][:size], nil
}
