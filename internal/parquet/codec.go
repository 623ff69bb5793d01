package parquet

import (
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
)

var zstdEncoder = sync.OnceValue(func() *zstd.Encoder {
	return must(zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithAllLitEntropyCompression(true),
		zstd.WithWindowSize(128<<10), zstd.WithEncoderCRC(false), zstd.WithZeroFrames(true)))
})

// chooseCodec returns the fastest codec that shrinks the page in s.body enough to pay.
// Snappy finds only repeats; ids in hexadecimal have none, and Zstandard halves them.
func (s *scratch) chooseCodec(encoding format.Encoding) format.CompressionCodec {
	const smallestSample, largestSample = 1 << 10, 32 << 10
	sample := s.body[:min(len(s.body), largestSample)]
	switch {
	case encoding == format.RLEDictionary, len(sample) < smallestSample, len(s.compress(sample, format.Snappy)) < len(sample)*7/8:
		return format.Snappy
	case len(s.compress(sample, format.Zstd)) < len(sample)*2/3:
		return format.Zstd
	default:
		return format.Uncompressed
	}
}

// compress returns body under codec, valid until the next call.
func (s *scratch) compress(body []byte, codec format.CompressionCodec) []byte {
	switch codec {
	case format.Snappy:
		s.compressed = s2.EncodeSnappy(resize(s.compressed, s2.MaxEncodedLen(len(body))), body)
	case format.Zstd:
		s.compressed = zstdEncoder().EncodeAll(body, s.compressed[:0])
	default:
		return body
	}
	return s.compressed
}
