package files

import (
	"sync"
	"sync/atomic"

	"landfall/internal/batch"
	"landfall/internal/pieces"
	"landfall/internal/store"
)

const (
	// blockSize is small enough to be compressed while it is still in a core's cache.
	blockSize = 256 << 10
	// blockFull leaves room for one more line, so that a block seldom has to grow.
	blockFull = blockSize - 4<<10
	// plainBlocks is how many blocks of one batch are held as they are. More come of sparse
	// rows, whose nulls can take a thousand times the memory that was set aside for the records.
	plainBlocks = 32
)

type block = [blockSize]byte

// blocks spares clearing fresh memory for each flush, which costs about as much as filling it.
var blocks = sync.Pool{New: func() any { return new(block) }}

func newBlock() []byte { return blocks.Get().(*block)[:0] }

func freeBlock(b []byte) {
	if cap(b) == blockSize {
		blocks.Put((*block)(b[:blockSize]))
	}
}

// lines builds a file of text from blocks of whole lines. Each is compressed by itself, as
// gzip and Zstandard allow, so calls of Add take no turns.
type lines struct {
	codec  codec
	layOut func(*batch.Batch) *layout
	size   atomic.Int64

	mu     sync.Mutex
	pieces [][]byte
	// rest follows the pieces. It counts in size as the text that it stands for, which keeps files small.
	rest []squeezed
}

func newLines(c codec, header []byte, layOut func(*batch.Batch) *layout) *lines {
	l := &lines{codec: c, layOut: layOut}
	if header != nil {
		l.keep(l.codec.pack(header))
	}
	return l
}

func (l *lines) AddLast(rows *batch.Batch) { l.Add(rows) }

func (l *lines) Add(rows *batch.Batch) {
	var done [][]byte
	line, text := l.layOut(rows), newBlock()
	for row := range rows.Rows() {
		if text = line.append(text, row); len(text) < blockFull {
			continue
		}
		switch {
		case l.codec.compress != nil:
			done, text = append(done, l.codec.pack(text)), text[:0]
		case len(done) < plainBlocks:
			done, text = append(done, text), newBlock()
		default:
			l.squeeze(text)
			text = text[:0]
		}
	}
	if l.codec.compress == nil && len(text) > blockSize/2 {
		l.keep(append(done, text)...)
		return
	}
	if len(text) > 0 {
		done = append(done, l.codec.pack(text))
	}
	freeBlock(text)
	l.keep(done...)
}

func (l *lines) keep(done ...[]byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pieces = append(l.pieces, done...)
	for _, piece := range done {
		l.size.Add(int64(cap(piece)))
	}
}

func (l *lines) squeeze(text []byte) {
	b := squeezed{codecs["zstd"].pack(text), int64(len(text))}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rest = append(l.rest, b)
	l.size.Add(b.size)
}

func (l *lines) Size() int64 { return l.size.Load() }

func (l *lines) finish() (store.Body, error) {
	if len(l.rest) > 0 {
		return withSqueezed(pieces.NewReader(l.pieces), l.rest), nil
	}
	return pieces.NewReader(l.pieces), nil
}

func (l *lines) Close() {
	for _, piece := range l.pieces {
		freeBlock(piece)
	}
	l.pieces, l.rest = nil, nil
	l.size.Store(0)
}
