package kafka

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/semaphore"

	"landfall/internal/ledger"
	"landfall/internal/source"
)

// leastBatchLimit is the size up to which one Kafka batch is read whatever the memory.
const leastBatchLimit = 128 << 20

const batchLimitHint = "Raise memory to four times the batch's size. No batch over 1 GiB can be read."

// reader hands out records. Fetchers fill deliveries with compressed batches in the
// background; Poll decompresses them, a chunk at a time, as room is released.
type reader struct {
	fetching   *fetching
	unpacker   *unpacker
	stop       context.CancelFunc
	timeout    time.Duration
	maxRecords int
	room       budget // for chunks that are handed out

	delivery *delivery // being unpacked
	chunk    *chunk    // being handed out
	lastSize int64     // of the chunk before it
}

// Read starts reading at exactly the positions in from. Of memory, a quarter is for
// compressed fetches, a quarter for those that await collection, and half for records.
func (c *Cluster) Read(ctx context.Context, from ledger.Positions, until source.Offsets, memory int64) (source.Reader, error) {
	limit := int(min(max(memory, leastBatchLimit), 1<<30))
	u, err := newUnpacker(limit, int(min(memory/16, chunkBytes)), c.links.checkCRC)
	if err != nil {
		return nil, err
	}
	f := &fetching{
		cluster: c, links: newLinks(c.links.dialer, kgo.BrokerMaxReadBytes(int32(min(limit+maxFetchBytes, 1<<30)))),
		room: newBudget(memory / 4), deliveries: make(chan *delivery, 64), endless: until == nil,
	}
	for _, p := range from.Partitions() {
		end, bounded := until[p]
		if !bounded {
			end = math.MaxInt64
		}
		f.cursors = append(f.cursors, &cursor{partition: p, at: from[p], until: end})
	}
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer close(f.deliveries)
		defer f.links.close()
		// A broker that hangs up causes an io.EOF too, which must not pass for the end.
		if f.err = f.run(ctx); errors.Is(f.err, io.EOF) {
			f.err = errors.New(f.err.Error())
		}
		f.err = cmp.Or(f.err, io.EOF)
	}()
	return &reader{
		fetching: f, unpacker: u, stop: stop, timeout: c.selection.PollTimeout,
		maxRecords: cmp.Or(int(c.links.maxPollRecords), math.MaxInt), room: newBudget(memory / 2),
	}, nil
}

func (r *reader) Poll(ctx context.Context) (source.Fetch, error) {
	if err := ctx.Err(); err != nil {
		return source.Fetch{}, err
	}
	limited, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	if r.chunk == nil {
		if err := r.unpack(limited); r.chunk == nil {
			return source.Fetch{}, cmp.Or(err, ctx.Err())
		}
	}
	c := r.chunk
	if !c.admit(limited, r.room) {
		return source.Fetch{}, ctx.Err()
	}
	r.lastSize = c.reserved
	fetch, last := c.take(r.maxRecords)
	if last {
		r.chunk = nil
	}
	return fetch, nil
}

// unpack makes the next chunk, unless ctx ends first.
func (r *reader) unpack(ctx context.Context) (err error) {
	if r.delivery == nil {
		select {
		case r.delivery = <-r.fetching.deliveries:
			if r.delivery == nil {
				return r.fetching.err
			}
		case <-ctx.Done():
			return nil
		}
	}
	// A chunk's size is known only afterwards. Waiting for as much room as the last
	// one took keeps a run of outsize batches from being held two at a time.
	if _, err := r.room.take(ctx, r.lastSize); err != nil {
		return nil
	}
	r.room.Release(r.lastSize)
	if r.chunk, err = r.unpacker.next(r.delivery); err == nil && len(r.delivery.pieces) == 0 {
		r.fetching.room.Release(r.delivery.reserved)
		r.delivery = nil
	}
	return err
}

func (r *reader) Close() {
	r.stop()
	for range r.fetching.deliveries { // until the fetchers have ended
	}
}

// budget is a number of bytes that goroutines take in turn.
type budget struct {
	*semaphore.Weighted
	size int64
}

func newBudget(size int64) budget {
	size = max(size, 1)
	return budget{semaphore.NewWeighted(size), size}
}

// take waits for n bytes, or for the whole budget if n is more, and returns what it took.
func (b budget) take(ctx context.Context, n int64) (int64, error) {
	if n = min(n, b.size); b.TryAcquire(n) {
		return n, nil
	}
	return n, b.Acquire(ctx, n)
}
