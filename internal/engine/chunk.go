package engine

import (
	"sync/atomic"

	"landfall/internal/record"
)

// chunk is the records that a worker decodes in one call.
type chunk struct {
	flush  *flush
	runs   []record.Run
	leases []*lease
	weight int
	// reserved is what it counts for in its flush, until it is decoded.
	reserved int64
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
