// Package pieces reads a file that lies in memory in many pieces, without joining them.
package pieces

import (
	"bufio"
	"io"
	"slices"
	"sync"
)

// Reader reads pieces as one file, in order or at any offset.
type Reader struct {
	*io.SectionReader
	file file
}

// NewReader returns a reader of pieces, which must not change while it is in use.
func NewReader(pieces [][]byte) *Reader {
	f := file{pieces, make([]int64, len(pieces))}
	var size int64
	for i, piece := range pieces {
		size += int64(len(piece))
		f.ends[i] = size
	}
	return &Reader{io.NewSectionReader(f, 0, size), f}
}

var buffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 128<<10) }}

// WriteTo gathers small pieces into few writes, and passes on large ones without a copy.
func (r *Reader) WriteTo(w io.Writer) (int64, error) {
	buffer := buffers.Get().(*bufio.Writer)
	defer buffers.Put(buffer)
	buffer.Reset(w)
	read, _ := r.Seek(0, io.SeekCurrent) // which cannot fail
	var written int64
	for i, piece := range r.file.pieces {
		unread := min(max(r.file.ends[i]-read, 0), int64(len(piece)))
		n, _ := buffer.Write(piece[int64(len(piece))-unread:]) // Flush repeats the error
		written += int64(n)
	}
	err := buffer.Flush()
	written -= int64(buffer.Buffered())
	_, _ = r.Seek(written, io.SeekCurrent)
	return written, err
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
