package engine

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"landfall/internal/decode"
	"landfall/internal/dest"
	"landfall/internal/ledger"
	"landfall/internal/record"
)

// letterMemory is the most that a dead letter takes: its place in growing lists, its
// bytes, and a second copy of them while it is staged.
func letterMemory(l record.DeadLetter) int64 { return int64(512 + 2*(l.Record.Size()+len(l.Reason))) }

// flush is what one commit holds. The poller opens and seals it, workers fill it,
// and the committer takes it from there.
type flush struct {
	buffer   dest.Buffer
	from, to ledger.Positions
	due      time.Time
	bytes    int64 // of records
	decoding sync.WaitGroup

	// unbuffered is the memory of the letters, and what chunks not yet decoded may take.
	unbuffered atomic.Int64
	mu         sync.Mutex
	letters    []record.DeadLetter
	counts     record.Counts
	framed     int64
	rescued    map[string]int
	err        error
}

func (f *flush) memory() int64 { return f.buffer.Size() + f.unbuffered.Load() }

// add decodes a chunk into the flush. Many workers call it at once.
func (f *flush) add(ctx context.Context, w *decode.Worker, runs []record.Run) error {
	result, err := w.Decode(ctx, runs)
	if err != nil {
		return err
	}
	if result.Counts.Rows > 0 {
		if err := f.buffer.Add(result.Rows); err != nil {
			return err
		}
	}
	for _, letter := range result.Letters {
		f.unbuffered.Add(letterMemory(letter))
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.letters = append(f.letters, result.Letters...)
	f.counts.Add(result.Counts)
	f.framed += int64(result.Framed)
	for path, n := range result.RescuedPaths {
		if _, known := f.rescued[path]; known || len(f.rescued) < maxNotices {
			f.rescued[path] += n
		}
	}
	return nil
}

func (f *flush) fail(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.err = cmp.Or(f.err, err)
}

// chunk is the records that a worker decodes in one call.
type chunk struct {
	flush  *flush
	runs   []record.Run
	leases []*lease
	weight int
}

func (c *chunk) add(run record.Run, l *lease) {
	c.runs = append(c.runs, run)
	if n := len(c.leases); n == 0 || c.leases[n-1] != l {
		l.holders.Add(1)
		c.leases = append(c.leases, l)
	}
}

// lease gives a fetch's memory back when the last of its holders drops it.
type lease struct {
	holders atomic.Int32
	release func()
}

func (l *lease) drop() {
	if l.holders.Add(-1) == 0 && l.release != nil {
		l.release()
	}
}
