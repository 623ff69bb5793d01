package keyindex

import (
	"os"
	"slices"
)

// A run's slots are sorted in memory, and its offsets have 32 bits.
const runRows, runBytes = 1 << 20, 1 << 30

// writer builds a segment: in its buffer, and from the first time that fills, in a file.
type writer struct {
	folder *folder
	file   *os.File
	err    error
	buffer []byte
	// flushed is the bytes before the buffer, and runStart those before the open run.
	flushed, runStart int64

	segment      segment
	rows         uint64
	slots, spare []uint64
}

func (w *writer) size() int64 { return w.flushed + int64(len(w.buffer)) }

func (w *writer) add(key, rank []byte) {
	w.slots = append(w.slots, uint64(hashOf(key))<<32|uint64(w.size()-w.runStart))
	w.buffer = appendRecord(w.buffer, Entry{key, rank, w.rows})
	w.rows++
	if w.flushIfFull(); len(w.slots) == runRows || w.size()-w.runStart > runBytes {
		w.endRun()
	}
}

func (w *writer) endRun() {
	r := run{records: w.runStart, slots: w.size(), rows: len(w.slots)}
	w.spare = sortByHash(w.slots, w.spare)
	for slots := range slices.Chunk(w.slots, blockSlots) {
		start := len(w.buffer)
		for _, slot := range slots {
			w.buffer = little.AppendUint64(w.buffer, slot)
		}
		r.blocks = append(r.blocks, block{uint32(slots[0] >> 32), checksum(w.buffer[start:])})
		w.flushIfFull()
	}
	w.segment.runs, w.slots, w.runStart = append(w.segment.runs, r), w.slots[:0], w.size()
}

func (w *writer) finish() *segment {
	if len(w.slots) > 0 {
		w.endRun()
	}
	w.buffer = w.segment.appendFooter(w.buffer)
	return &segment{runs: w.segment.runs, size: w.size()}
}

func (w *writer) flushIfFull() {
	if len(w.buffer) > smallSegment {
		w.flush()
	}
}

// flush does not sync: what a power cut spoils fails its checksum.
func (w *writer) flush() {
	if w.file == nil && w.err == nil {
		w.file, w.err = w.folder.create()
	}
	if w.err == nil {
		_, w.err = w.file.Write(w.buffer)
	}
	w.flushed, w.buffer = w.size(), w.buffer[:0]
}

// discard removes the file, unless that has been given its name.
func (w *writer) discard() {
	if w.file != nil {
		_ = w.file.Close()
		_ = os.Remove(w.file.Name())
	}
}

// sortByHash sorts values by their high halves, a byte at a time, which is several times
// as fast as comparing them. It returns spare, grown, for another call.
func sortByHash(values, spare []uint64) []uint64 {
	spare = slices.Grow(spare[:0], len(values))[:len(values)]
	for shift := 32; shift < 64; shift += 8 {
		var starts [257]int
		for _, v := range values {
			starts[v>>shift&0xff+1]++
		}
		for i := 1; i < len(starts); i++ {
			starts[i] += starts[i-1]
		}
		for _, v := range values {
			spare[starts[v>>shift&0xff]] = v
			starts[v>>shift&0xff]++
		}
		values, spare = spare, values
	}
	return spare
}
