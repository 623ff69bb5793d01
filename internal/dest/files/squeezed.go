package files

import (
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"landfall/internal/store"
)

var zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
	d, _ := zstd.NewReader(nil) // only a bad option fails
	return d
})

// squeezed is a block of a plain file that waits in memory as a Zstandard frame.
type squeezed struct {
	frame []byte
	size  int64
}

// expander reads as head, followed by the text of blocks.
type expander struct {
	head   store.Sized
	blocks []squeezed
	ends   []int64
	// recent holds an *expanded for each reader, as reads are far smaller than blocks.
	recent sync.Pool
}

type expanded struct {
	index int
	text  []byte
}

func withSqueezed(head store.Sized, blocks []squeezed) store.Body {
	e, end := &expander{head: head, blocks: blocks}, head.Size()
	e.recent.New = func() any { return &expanded{index: -1} }
	for _, b := range blocks {
		end += b.size
		e.ends = append(e.ends, end)
	}
	return io.NewSectionReader(e, 0, end)
}

// ReadAt is asked only for what lies within the file.
func (e *expander) ReadAt(p []byte, offset int64) (n int, err error) {
	if left := e.head.Size() - offset; left > 0 {
		if n, err = e.head.ReadAt(p[:min(int64(len(p)), left)], offset); err != nil {
			return n, err
		}
	}
	held := e.recent.Get().(*expanded)
	for n < len(p) {
		at := offset + int64(n)
		i, _ := slices.BinarySearch(e.ends, at+1)
		if held.index != i {
			if held.text, err = zstdDecoder().DecodeAll(e.blocks[i].frame, held.text[:0]); err != nil {
				return n, err
			}
			held.index = i
		}
		n += copy(p[n:], held.text[at-e.ends[i]+e.blocks[i].size:])
	}
	e.recent.Put(held)
	return n, nil
}
