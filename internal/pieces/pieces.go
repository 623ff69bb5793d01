// Package pieces reads a file that lies in memory in many pieces, without joining them.
package pieces

import (
	"io"
	"slices"
	"sync"
)

// Reader reads pieces as one file, in order or at any offset.
type Reader struct{ *io.SectionReader }

// NewReader returns a reader of pieces, which must not change while it is in use.
func NewReader(pieces [][]byte) *Reader {
	f := file{pieces, make([]int64, len(pieces))}
	var size int64
	for i, piece := range pieces {
		size += int64(len(piece))
		f.ends[i] = size
	}
	return &Reader{io.NewSectionReader(f, 0, size)}
}

var buffers = sync.Pool{New: func() any { return new([256 << 10]byte) }}

// WriteTo gathers pieces, which may be small, into few writes.
func (r *Reader) WriteTo(w io.Writer) (int64, error) {
	buffer := buffers.Get().(*[256 << 10]byte)
	defer buffers.Put(buffer)
	// The wrapper hides a ReadFrom method, which would bring its own, smaller buffer.
	return io.CopyBuffer(struct{ io.Writer }{w}, r.SectionReader, buffer[:])
}

type file struct {
	pieces [][]byte
	ends   []int64
}

// ReadAt is only asked for bytes that exist.
func (f file) ReadAt(p []byte, offset int64) (n int, err error) {
	for i, _ := slices.BinarySearch(f.ends, offset); n < len(p); i++ {
		left := f.ends[i] - offset - int64(n)
		n += copy(p[n:], f.pieces[i][int64(len(f.pieces[i]))-left:])
	}
	return n, nil
}
