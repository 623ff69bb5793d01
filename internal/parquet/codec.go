package parquet

import (
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/compress/gzip"
	"github.com/parquet-go/parquet-go/format"
)

var zstdEncoder = sync.OnceValue(func() *zstd.Encoder {
	return must(zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithAllLitEntropyCompression(true),
		zstd.WithWindowSize(128<<10), zstd.WithEncoderCRC(false), zstd.WithZeroFrames(true)))
})

var namedCodecs = map[string]format.CompressionCodec{"none": format.Uncompressed, "snappy": format.Snappy, "gzip": format.Gzip, "zstd": format.Zstd}

var gzipCodec = gzip.Codec{Level: gzip.BestSpeed}

// Compress gives all columns one codec: none, snappy, gzip or zstd. Any other name leaves
// the choice to the data. It is called before the first Add.
func (w *Writer) Compress(name string) { w.compression = name }

func (w *Writer) chooseCodec(s *scratch, encoding format.Encoding) format.CompressionCodec {
	if codec, named := namedCodecs[w.compression]; named {
		return codec
	}
	return s.chooseCodec(encoding)
}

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
	case format.Gzip:
		s.compressed = must(gzipCodec.Encode(s.compressed[:0], body))
	default:
		return body
	}
	return s.compressed
}
