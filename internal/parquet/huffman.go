package parquet

import (
	"encoding/binary"
	"sync"

	"github.com/klauspost/compress/huff0"
)

var huffmanPool = sync.Pool{New: func() any { return &huff0.Scratch{Reuse: huff0.ReusePolicyNone} }}

// appendHuffmanFrame appends body as a Zstandard frame (RFC 8878) of literals alone.
// The library's fastest level also searches for repeats, which doubles its time.
func appendHuffmanFrame(dst, body []byte) []byte {
	const (
		frameMagic     = 0xFD2FB528
		oneSegment     = 0xA0 // and a content size of 4 bytes
		mostPerBlock   = 128 << 10
		rawBlock       = 0
		codedBlock     = 2
		fourStreams    = 2 | 3<<2 // coded literals, with sizes of 18 bits
		literalsHeader = 5
		noSequences    = 0
	)
	coder := huffmanPool.Get().(*huff0.Scratch)
	defer huffmanPool.Put(coder)
	dst = append(binary.LittleEndian.AppendUint32(dst, frameMagic), oneSegment)
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(body)))
	for last := uint64(0); last == 0; {
		block := body[:min(len(body), mostPerBlock)]
		if body = body[len(block):]; len(body) == 0 {
			last = 1
		}
		// Its errors only say that coding does not pay.
		coded, _, err := huff0.Compress4X(block, coder)
		size := literalsHeader + len(coded) + 1
		if err != nil || size >= len(block) {
			dst = append(appendBytes(dst, last|rawBlock<<1|uint64(len(block))<<3, 3), block...)
			continue
		}
		dst = appendBytes(dst, last|codedBlock<<1|uint64(size)<<3, 3)
		dst = appendBytes(dst, fourStreams|uint64(len(block))<<4|uint64(len(coded))<<22, literalsHeader)
		dst = append(append(dst, coded...), noSequences)
	}
	return dst
}

// appendBytes appends the low n bytes of v, little-endian.
func appendBytes(dst []byte, v uint64, n int) []byte {
	return binary.LittleEndian.AppendUint64(dst, v)[:len(dst)+n]
}
