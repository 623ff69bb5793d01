package keyindex

import (
	"encoding/binary"
	"hash/crc32"
	"os"

	"github.com/cespare/xxhash/v2"
)

// A segment is runs of rows, and then a footer. A run is its records in row order, and then
// a slot for each in hash order. Numbers are little-endian.
//
//	record: checksum:4 size:4 row:uvarint keySize:uvarint key rank
//	slot:   recordOffset:4 hash:4
//	footer: (recordsSize:4 rows:4 (firstHash:4 checksum:4)*)* footerSize:4 checksum:4
const (
	recordHeader = 8
	slotSize     = 8
	// blockSlots is how many slots are read and checked as one.
	blockSlots = 512
)

var little = binary.LittleEndian

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checksum is not 0 for no bytes, so that a file of zeros fails it.
func checksum(data []byte) uint32 { return crc32.Update(1, castagnoli, data) }

func hashOf(key []byte) uint32 { return uint32(xxhash.Sum64(key)) }

// segment is the footer of one, which takes 8 bytes for each block.
type segment struct {
	runs []run
	size int64
	held []byte // all of it, if it is not on disk
}

type run struct {
	records, slots int64 // where each begins
	rows           int
	blocks         []block
}

type block struct{ firstHash, checksum uint32 }

func (s *segment) rows() (rows uint64) {
	for _, r := range s.runs {
		rows += uint64(r.rows)
	}
	return rows
}

func (s *segment) appendFooter(to []byte) []byte {
	start := len(to)
	for _, r := range s.runs {
		to = little.AppendUint32(little.AppendUint32(to, uint32(r.slots-r.records)), uint32(r.rows))
		for _, b := range r.blocks {
			to = little.AppendUint32(little.AppendUint32(to, b.firstHash), b.checksum)
		}
	}
	footer := to[start:]
	return little.AppendUint32(little.AppendUint32(to, uint32(len(footer))), checksum(footer))
}

func readFooter(file *os.File) (*segment, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	const endSize = 8
	r := &reader{from: file, size: info.Size()}
	end, err := r.read(r.size-endSize, endSize, 0)
	if err != nil {
		return nil, err
	}
	size, sum := int64(little.Uint32(end)), little.Uint32(end[4:])
	footer, err := r.read(r.size-endSize-size, size, 0)
	if err != nil || checksum(footer) != sum {
		return nil, errDamaged
	}
	s, at := &segment{size: r.size}, int64(0)
	for len(footer) >= 8 {
		next := run{records: at, slots: at + int64(little.Uint32(footer)), rows: int(little.Uint32(footer[4:]))}
		for footer = footer[8:]; len(footer) >= 8 && len(next.blocks)*blockSlots < next.rows; footer = footer[8:] {
			next.blocks = append(next.blocks, block{little.Uint32(footer), little.Uint32(footer[4:])})
		}
		s.runs, at = append(s.runs, next), next.slots+int64(next.rows)*slotSize
	}
	if at+size+endSize != r.size {
		return nil, errDamaged
	}
	return s, nil
}

func appendRecord(to []byte, e Entry) []byte {
	start := len(to)
	to = binary.AppendUvarint(binary.AppendUvarint(little.AppendUint64(to, 0), e.Row), uint64(len(e.Key)))
	to = append(append(to, e.Key...), e.Rank...)
	body := to[start+recordHeader:]
	little.PutUint32(to[start:], checksum(body))
	little.PutUint32(to[start+4:], uint32(len(body)))
	return to
}

// record returns the record at an offset and its size. If it must read, it reads up to ahead.
func (r *reader) record(at, ahead int64) (e Entry, size int64, err error) {
	header, err := r.read(at, recordHeader, ahead)
	if err != nil {
		return e, 0, err
	}
	sum, size := little.Uint32(header), int64(little.Uint32(header[4:]))
	body, err := r.read(at+recordHeader, size, ahead)
	if err != nil || checksum(body) != sum {
		return e, 0, errDamaged
	}
	row, n := binary.Uvarint(body)
	keySize, m := binary.Uvarint(body[n:])
	body = body[n+m:]
	return Entry{Key: body[:keySize], Rank: body[keySize:], Row: row}, recordHeader + size, nil
}
