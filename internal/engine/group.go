package engine

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"time"

	"landfall/internal/ledger"
	"landfall/internal/record"
	"landfall/internal/source"
)

const mirrorTimeout = 5 * time.Second

// share reports whether a partition is this process's to read.
type share func(record.Partition) bool

func everyPartition(record.Partition) bool { return true }

// group follows a consumer group's assignments. A nil group owns every partition.
type group struct {
	member   source.Member
	quit     context.CancelFunc
	follower sync.WaitGroup

	mu   sync.Mutex
	mine map[record.Partition]bool // replaced, never changed
	err  error
	// endSession interrupts the current session, and waits until it has committed.
	endSession func()
}

// shares reports whether the run shares its partitions out in a group.
func (r *run) shares() bool {
	return !r.Alone && (r.streaming || r.Reading.Group != "" && !r.Reading.UniqueGroup && !r.overwrites())
}

// AutomaticGroup names the group that a stream into the given table joins if none is set.
func (c Config) AutomaticGroup(tableID string) string {
	return c.Reading.GroupPrefix + "-" + tableID + "-" + c.Name
}

func (r *run) groupName() string {
	name := cmp.Or(r.Reading.Group, r.AutomaticGroup(r.tableID))
	if r.Reading.UniqueGroup {
		name += "-" + r.generation
	}
	return name
}

func (r *run) joinMember(ctx context.Context) (source.Member, error) {
	return r.Source.Join(ctx, r.groupName(), r.tableID+"/"+r.Name)
}

func (r *run) join(ctx context.Context) error {
	member, err := r.joinMember(ctx)
	if err != nil {
		return err
	}
	r.Log.Info("joining the consumer group", "group", r.groupName())
	ctx, quit := context.WithCancel(context.WithoutCancel(ctx))
	g := &group{member: member, quit: quit, endSession: func() {}}
	g.follower.Go(func() { g.follow(ctx) })
	r.group = g
	return nil
}

func (g *group) follow(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case a := <-g.member.Changes():
			commitHeld := g.assign(a)
			commitHeld()
			if a.Err != nil {
				return
			}
			a.Done()
		}
	}
}

// assign notes an assignment, and returns what must happen before the group goes on.
func (g *group) assign(a source.Assignment) func() {
	mine := map[record.Partition]bool{}
	for _, p := range a.Partitions {
		mine[p] = true
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if a.Err == nil && maps.Equal(mine, g.mine) {
		return func() {}
	}
	g.mine, g.err = mine, a.Err
	return g.endSession
}

// hold keeps this process's partitions until release is called. The context that it
// returns ends when the group wants them back.
func (g *group) hold(ctx context.Context) (_ context.Context, _ share, release func(), err error) {
	if g == nil {
		return ctx, everyPartition, func() {}, nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.err != nil {
		return nil, nil, nil, g.err
	}
	ctx, cancel := context.WithCancel(ctx)
	mine, released := g.mine, make(chan struct{})
	g.endSession = func() {
		cancel()
		<-released
	}
	return ctx, func(p record.Partition) bool { return mine[p] }, func() {
		cancel()
		close(released)
	}, nil
}

func (g *group) leave() {
	if g != nil {
		g.quit()
		g.follower.Wait()
		g.member.Leave()
	}
}

// mirror tells lag tools of committed positions. Nothing depends on it.
func (r *run) mirror(ctx context.Context, member source.Member, at ledger.Positions) {
	ctx, cancel := context.WithTimeout(ctx, mirrorTimeout)
	defer cancel()
	if err := member.Mirror(ctx, at); err != nil {
		r.noticeMirror(err)
	}
}

func (r *run) noticeMirror(err error) {
	r.notice("mirror", "could not copy positions to the consumer group, so its lag may look too high", "error", err)
}
