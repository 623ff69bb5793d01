package engine

import (
	"maps"
	"time"

	"landfall/internal/ledger"
	"landfall/internal/record"
	"landfall/internal/source"
)

const (
	// chunkSize keeps a chunk's records and columns in a core's cache, and makes pages
	// large enough to compress well.
	chunkSize     = 1 << 20
	smallestChunk = chunkSize / 8
	// columnsPerChunk is as many as a chunk of that size fills pages for. Wider tables get larger chunks.
	columnsPerChunk = 125
	// recordOverhead is what a record weighs in a chunk beside its bytes: Landfall's own columns.
	recordOverhead = 64
	// maxGathered bounds the fetches that one chunk keeps from being released.
	maxGathered = 256
	// manyPartitions is where a flush's files are so small that their number decides its cost.
	manyPartitions = 100
	// gatherPatience is how long a chunk waits for another fetch. The reader may need
	// the memory of those gathered so far to admit a large batch.
	gatherPatience = 200 * time.Millisecond
	// samplePatience is the same for a load's sample. A stream's waits for its flush.
	samplePatience = 2 * time.Second
)

// cutter cuts fetches into chunks for the workers and flushes for the committer.
// Only the poller uses it.
type cutter struct {
	pump *pump
	// at is where the partitions stand, after all that was taken.
	at       ledger.Positions
	open     *flush // nil until a position moves
	sealed   *flush // the last one
	chunk    *chunk
	target   int // its weight
	chunkDue time.Time
	sampling bool
	// scattered means that a flush has met many table partitions.
	scattered bool
	// The open flush's bounds.
	interval time.Duration
	size     int64
}

func newCutter(p *pump, from ledger.Positions) *cutter {
	// After lost races, ever smaller first flushes come to fit between a rival's commits.
	shrink := min(2*p.conflicts, 8)
	c := &cutter{
		pump: p, at: maps.Clone(from), chunk: &chunk{}, sampling: p.decoder.Sampling(),
		interval: p.Options.Flush.Interval >> shrink, size: p.Options.Flush.size() >> shrink,
	}
	c.aim()
	return c
}

// aim sets the weight of the next chunk.
func (c *cutter) aim() {
	large := c.pump.Options.sampleSize()
	if c.sampling {
		c.target = large
		return
	}
	wanted := max(c.pump.decoder.Schema().Type().Columns()/columnsPerChunk, 1) * chunkSize
	if c.scattered { // each partition's rows of a chunk are later gathered in one step
		wanted = large
	}
	fitting := max(c.pump.Options.columnMemory()/int(c.pump.growth.Load()), smallestChunk)
	c.target = min(wanted, max(large, chunkSize), fitting)
}

// deadline returns when the cutter must act if no fetch comes, or zero for never.
func (c *cutter) deadline() time.Time {
	switch {
	case c.open == nil:
		return time.Time{}
	case len(c.chunk.runs) > 0 && c.chunkDue.Before(c.open.due):
		return c.chunkDue
	default:
		return c.open.due
	}
}

func (c *cutter) patience() time.Duration {
	switch {
	case !c.sampling:
		return gatherPatience
	case c.pump.streaming:
		return c.interval
	default:
		return samplePatience
	}
}

// take passes a fetch on. A chunk holds from half its target to one and a half times
// that, so that large fetches leave no crumbs and small ones are gathered.
func (c *cutter) take(fetch source.Fetch) {
	l := &lease{release: fetch.Release}
	l.holders.Add(1)
	defer l.drop()
	if len(fetch.Next) == 0 {
		if !time.Now().Before(c.chunkDue) {
			c.dispatch()
		}
		c.sealIfDue()
		return
	}
	records, bytes := tally(fetch.Runs)
	var offsets int64
	for p, next := range fetch.Next {
		offsets += next.Offset - c.at[p].Offset
	}
	left := bytes + records*recordOverhead
	for _, run := range fetch.Runs {
		run.Incarnation = c.at[run.Partition].Incarnation
		left = c.takeRun(run, l, left)
	}
	for p, next := range fetch.Next {
		c.advance(p, next.Offset, next.Epoch, c.at[p].Highest)
	}
	if c.chunk.weight >= c.target/2 || len(c.chunk.leases) >= maxGathered {
		c.dispatch()
	}
	c.sealIfDue()
	c.chunkDue = time.Now().Add(c.patience())
	c.pump.meter.update(func(p *Progress) {
		p.Done, p.Records, p.Bytes = p.Done+offsets, p.Records+int64(records), p.Bytes+int64(bytes)
	})
}

func tally(runs []record.Run) (records, bytes int) {
	for _, run := range runs {
		records += len(run.Records)
		for i := range run.Records {
			bytes += run.Records[i].Size()
		}
	}
	return records, bytes
}

// takeRun takes one run of a fetch that has left to go, by weight.
func (c *cutter) takeRun(run record.Run, l *lease, left int) int {
	for rest := run.Records; len(rest) > 0; {
		f, target := c.flush(), c.target
		n, full := 0, false
		for ; n < len(rest) && !full; n++ {
			size := rest[n].Size()
			f.bytes += int64(size)
			c.chunk.weight += size + recordOverhead
			left -= size + recordOverhead
			full = c.full() || c.chunk.weight >= target && left >= target/2
		}
		run.Records, rest = rest[:n], rest[n:]
		run.Highest = c.at[run.Partition].Highest
		c.chunk.add(run, l)
		c.advance(run.Partition, run.Records[n-1].Offset+1, run.Epoch, c.highestOf(run))
		if full {
			c.dispatch()
			c.sealIfDue()
		}
	}
	return left
}

// flush returns the open flush, and opens one if need be.
func (c *cutter) flush() *flush {
	if c.open == nil {
		c.open = newFlush(c.pump.Table.NewBuffer(), time.Now().Add(c.interval))
	}
	return c.open
}

// highestOf returns the partition's highest timestamp after run. Ranking by it keeps a
// partition's own order, whatever its producers' clocks say.
func (c *cutter) highestOf(run record.Run) int64 {
	if c.pump.Decode.Keyed() {
		for i := range run.Records {
			run.Highest = max(run.Highest, run.Records[i].Timestamp)
		}
	}
	return run.Highest
}

func (c *cutter) advance(p record.Partition, offset int64, epoch int32, highest int64) {
	at := c.at[p]
	if offset <= at.Offset {
		return
	}
	f := c.flush()
	if _, moved := f.from[p]; !moved {
		f.from[p] = at
	}
	at.Offset, at.Epoch, at.Highest = offset, epoch, highest
	c.at[p], f.to[p] = at, at
}

func (c *cutter) dispatch() {
	if len(c.chunk.runs) == 0 {
		return
	}
	c.scattered = c.scattered || c.open.scattered()
	c.chunk.flush, c.chunk.reserved = c.open, int64(c.chunk.weight)
	if c.scattered { // its rows will stay as columns
		c.chunk.reserved *= c.pump.growth.Load()
	}
	c.open.unbuffered.Add(c.chunk.reserved)
	c.open.decoding.Add(1)
	c.pump.chunks <- c.chunk
	c.chunk = &chunk{}
	if c.sampling {
		c.open.decoding.Wait()
		c.sampling = c.pump.decoder.Sampling()
	}
	c.aim()
}

// full reports whether the open flush has its size. Unless the user set that, it grows on
// while the committer is busy, so that decoding does not wait for a distant store.
func (c *cutter) full() bool {
	return c.open.bytes >= c.size && (c.pump.Options.Flush.Size > 0 || c.sealed == nil || c.sealed.isFreed())
}

func (c *cutter) sealIfDue() {
	if f := c.open; f != nil && (c.full() || !time.Now().Before(f.due) || c.outOfRoom()) {
		c.seal()
	}
}

// outOfRoom reports whether the open flush has used up its memory. One that makes many files
// waits for the room of the one before, and takes that too: half as many files gain more than overlap does.
func (c *cutter) outOfRoom() bool {
	room := c.pump.Options.flushMemory()
	if c.open.memory() < room {
		return false
	}
	if !c.open.scattered() {
		return true
	}
	if c.sealed != nil {
		<-c.sealed.freed
	}
	c.open.tookBoth = true
	return c.open.memory() >= 2*room
}

// seal hands the open flush on, and waits until the one before has let go of its memory.
func (c *cutter) seal() {
	if c.open == nil {
		return
	}
	c.dispatch()
	if c.pump.flushes <- c.open; c.sealed != nil {
		<-c.sealed.freed
	}
	if c.open.tookBoth {
		<-c.open.freed
	}
	c.open, c.sealed = nil, c.open
	c.interval, c.size = c.pump.Options.Flush.Interval, c.pump.Options.Flush.size()
}

// drain seals the open flush, and waits until workers have released every fetch.
func (c *cutter) drain() {
	c.seal()
	if c.sealed != nil {
		c.sealed.decoding.Wait()
	}
}
