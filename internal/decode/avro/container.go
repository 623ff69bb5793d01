package avro

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"

	"landfall/internal/decode/plan"
	"landfall/internal/registry"
)

const (
	containerMagic = "Obj\x01"
	markerSize     = 16
	// maxInflated bounds the records that are taken from a container.
	maxInflated = 64 << 20
)

var errCutShort = errors.New("the Avro file is cut short or damaged")

// IsContainer reports whether data starts as an Avro object container file does.
func IsContainer(data []byte) bool { return bytes.HasPrefix(data, []byte(containerMagic)) }

// container is what is left to read of a file. Once it has failed, it reads only zeros.
type container struct {
	rest   []byte
	failed bool
}

func (c *container) long() int64 {
	v, n := binary.Varint(c.rest)
	if c.take(int64(n)); n <= 0 {
		c.rest, c.failed = nil, true
	}
	return v
}

func (c *container) take(n int64) (taken []byte) {
	if n < 0 || n > int64(len(c.rest)) {
		c.rest, c.failed = nil, true
		return nil
	}
	taken, c.rest = c.rest[:n], c.rest[n:]
	return taken
}

func (c *container) metadata() map[string]string {
	entries := map[string]string{}
	for n := c.long(); n != 0; n = c.long() {
		if n < 0 {
			n = -n
			c.long() // the block's size
		}
		for ; n > 0 && !c.failed; n-- {
			key := string(c.take(c.long()))
			entries[key] = string(c.take(c.long()))
		}
	}
	return entries
}

// ReadContainer returns up to most records of a container file, and the format of its own schema.
func ReadContainer(data []byte, most int) (plan.Format, [][]byte, error) {
	c := &container{rest: data[len(containerMagic):]}
	metadata, marker := c.metadata(), c.take(markerSize)
	if c.failed {
		return nil, nil, errCutShort
	}
	f, err := Compile(registry.Document{Name: "the file's schema", Type: registry.Avro, Text: metadata["avro.schema"]})
	if err != nil {
		return nil, nil, fmt.Errorf("its schema: %w", err)
	}
	s, nowhere := &scanner{format: f.(*format)}, plan.NewRow().Finder(nil).Plan
	var records [][]byte
	for size := 0; len(c.rest) > 0 && len(records) < most && size < maxInflated; size += len(s.data) {
		count, block := c.long(), c.take(c.long())
		if !bytes.Equal(c.take(markerSize), marker) {
			return nil, nil, errCutShort
		}
		if s.data, err = inflate(metadata["avro.codec"], block); err != nil {
			return nil, nil, err
		}
		// Nothing but the schema says where a record ends.
		for at := 0; count > 0 && len(records) < most; count-- {
			s.room = plan.MaxValues(len(s.data))
			end := s.value(at, s.root, nowhere, 0)
			if end == failed {
				return nil, nil, fmt.Errorf("record %d: %w", len(records)+1, s.err)
			}
			records, at = append(records, append([]byte{}, s.data[at:end]...)), end
		}
	}
	return f, records, nil
}

func inflate(codec string, block []byte) ([]byte, error) {
	const checksumSize = 4
	var r io.Reader
	switch codec {
	case "", "null":
		return block, nil
	case "deflate":
		r = flate.NewReader(bytes.NewReader(block))
	case "snappy":
		block = block[:max(0, len(block)-checksumSize)]
		if size, err := snappy.DecodedLen(block); err != nil || size > maxInflated {
			return nil, errCutShort
		}
		return snappy.Decode(nil, block)
	case "zstandard":
		d, err := zstd.NewReader(bytes.NewReader(block), zstd.WithDecoderMaxMemory(maxInflated))
		if err != nil {
			return nil, err
		}
		defer d.Close()
		r = d
	default:
		return nil, fmt.Errorf("the Avro file's codec is %.20q; null, deflate, snappy and zstandard can be read", codec)
	}
	return io.ReadAll(io.LimitReader(r, maxInflated))
}
