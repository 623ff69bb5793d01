package ops

import (
	"context"
	"slices"
	"sync"

	"landfall/internal/ledger"
	"landfall/internal/source"
)

// sharedGroup is one place in a consumer group, which the tables of a pipeline share.
// Each hears of every assignment, and the group goes on once all have committed.
type sharedGroup struct {
	source   source.Source
	writesTo string

	mu      sync.Mutex
	current *membership // nil before the first join
}

// membership lasts until the member's last assignment.
type membership struct {
	source.Member
	arrivals chan *seat
	quit     context.CancelFunc
	over     chan struct{}
}

// seat is one table's view of a membership.
type seat struct {
	of      *membership
	changes chan source.Assignment
	left    context.Context
	leave   context.CancelFunc
}

func (s *seat) Changes() <-chan source.Assignment { return s.changes }
func (s *seat) Leave()                            { s.leave() }

func (s *seat) Mirror(ctx context.Context, at ledger.Positions) error { return s.of.Mirror(ctx, at) }

// tell returns once the table has acted on a, or has left.
func (s *seat) tell(a source.Assignment) {
	acted, done := context.WithCancel(s.left)
	defer done()
	a.Done = done
	select {
	case s.changes <- a:
	case <-acted.Done():
	}
	<-acted.Done()
}

func (g *sharedGroup) join(ctx context.Context, name string) (source.Member, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for {
		if g.current == nil {
			member, err := g.source.Join(ctx, name, g.writesTo)
			if err != nil {
				return nil, err
			}
			serving, quit := context.WithCancel(context.Background())
			g.current = &membership{member, make(chan *seat), quit, make(chan struct{})}
			go g.current.serve(serving)
		}
		s := &seat{of: g.current, changes: make(chan source.Assignment)}
		s.left, s.leave = context.WithCancel(context.Background())
		select {
		case g.current.arrivals <- s:
			return s, nil
		case <-g.current.over:
			g.current.quit()
			g.current = nil
		}
	}
}

// leave is for when every table has left.
func (g *sharedGroup) leave() {
	if g.current != nil {
		g.current.quit()
		<-g.current.over
	}
}

func (m *membership) serve(ctx context.Context) {
	defer close(m.over)
	defer m.Leave()
	var seats []*seat
	var last *source.Assignment
	var changes <-chan source.Assignment // nil until a table can hear of a refusal
	for last == nil || last.Err == nil {
		select {
		case <-ctx.Done():
			return
		case s := <-m.arrivals:
			seats = append(slices.DeleteFunc(seats, func(s *seat) bool { return s.left.Err() != nil }), s)
			if changes = m.Changes(); last != nil {
				s.tell(*last)
			}
		case a := <-changes:
			var telling sync.WaitGroup
			for _, s := range seats {
				telling.Go(func() { s.tell(a) })
			}
			telling.Wait()
			a.Done()
			last = &a
		}
	}
}
