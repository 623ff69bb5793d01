package engine

import (
	"context"
	"errors"
	"time"

	"landfall/internal/option"
)

const (
	// shortestTurn is long enough for a fetch to arrive over a slow link.
	shortestTurn = 10 * time.Second
	// turnPatience is how long a stream waits out an outage before it lets others have its turn.
	turnPatience = time.Minute
)

var errGaveWay = errors.New("gave up the turn during an outage")

// Turns lets any number of runs share one memory budget. Only a run that has a turn holds
// records. A stream takes one in each flush interval in which it has something to read.
// Upkeep has as many turns of its own, so that no load waits for it.
type Turns struct{ loading, upkeep chan struct{} }

// NewTurns splits a budget into turns, and returns the memory setting of each run.
// Several at once keep the cores busy while one waits for its store.
func NewTurns(budget option.Size) (*Turns, option.Size) {
	const few, roomy = 4, 256 << 20
	n := max(1, min(budget/minMemory, max(few, budget/roomy)))
	return &Turns{make(chan struct{}, n), make(chan struct{}, n)}, budget / n
}

// takeTurn waits for a turn, if the run needs one. In a stream, the context that it returns
// ends when the turn is over, so that one backlog does not hold up every other table.
func (r *run) takeTurn(ctx context.Context) (_ context.Context, end func(), err error) {
	if r.Turns == nil {
		return ctx, func() {}, nil
	}
	select {
	case r.Turns.loading <- struct{}{}:
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	cancel := func() {}
	if r.streaming {
		ctx, cancel = context.WithTimeout(ctx, max(r.Options.Flush.Interval, shortestTurn))
	}
	return ctx, func() {
		cancel()
		<-r.Turns.loading
	}, nil
}

// Count returns how many runs may load at once.
func (t *Turns) Count() int { return cap(t.loading) }
