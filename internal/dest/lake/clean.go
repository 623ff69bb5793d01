package lake

import (
	"context"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"landfall/internal/dest/stored"
	"landfall/internal/store"
)

const (
	parallelDeletes = 16
	// stateGrace is how long after a state is superseded some process may still be reading its files.
	stateGrace = 10 * snapshotLife
)

// ownName matches the files that states refer to, and the states themselves.
var ownName = regexp.MustCompile(`^_landfall/(state/\d{20}\.json|(dead|keys)/[^/]*[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\.(letters|index|parquet))$`)

// sweep is one clean-up. It reads the table before it lists the store, and takes a file
// that nothing refers to only when it is older than any that a commit may still bring in.
type sweep struct {
	*upkeep
	garbage Garbage
	needed  map[string]bool // of our own files
	// blind is set if a state is lost. Should it be put back, it may need any letters or keys.
	blind    bool
	cutoff   time.Time
	counting sync.Mutex
}

// clean removes what is no longer needed, unless any process has done that lately.
func (u *upkeep) clean(ctx context.Context) error {
	recent := func() bool {
		u.schedule.cleaned = u.turn.note.Cleaned
		return !u.Thorough && now().Sub(u.turn.note.Cleaned) < cleanEvery
	}
	if !u.turn.held {
		if err := u.turn.read(ctx); err != nil || recent() {
			return err
		}
	}
	if err := u.turn.hold(ctx); errors.Is(err, errNotOurTurn) {
		u.schedule.cleaned = now().Add(turnLength - cleanEvery) // so look again when that turn is over
		return err
	} else if err != nil || recent() {
		return err
	}
	s, err := u.newSweep(ctx)
	if err != nil || s == nil {
		return err
	}
	if err := s.removeSpent(ctx); err != nil {
		return err
	}
	for _, object := range s.garbage.History() {
		if err := u.turn.hold(ctx); err != nil {
			return err
		}
		if err := s.remove(ctx, object); err != nil {
			return err
		}
	}
	u.turn.note.Cleaned, u.schedule.cleaned = now(), now()
	return nil
}

// newSweep returns nil if there is no table.
func (u *upkeep) newSweep(ctx context.Context) (*sweep, error) {
	// Ages are by the store's clock. One of ours that runs ahead must not make new files look old.
	turn, err := u.store.Stat(ctx, turnPath)
	if err != nil {
		return nil, err
	}
	at := now()
	if latest := turn.Modified.Add(turnLength); latest.Before(at) {
		at = latest
	}
	view, snapshot, err := u.view(ctx)
	if err != nil || snapshot.Version < 0 {
		return nil, err
	}
	if err := view.Writable(false); err != nil {
		return nil, err
	}
	s := &sweep{upkeep: u, needed: map[string]bool{}, cutoff: at.Add(-stored.OrphanLife)}
	for pipeline, number := range snapshot.States {
		if err := s.needStates(ctx, pipeline, number, at.Add(-stateGrace)); err != nil {
			return nil, err
		}
	}
	s.garbage, err = view.Garbage(ctx, at)
	return s, err
}

// needStates marks what a pipeline's state refers to, and what the one that it had at the
// given time did. Whatever those between them brought in is too young to be taken.
func (s *sweep) needStates(ctx context.Context, pipeline string, number int64, since time.Time) error {
	newest, err := stateOrLoss(ctx, s.store, pipeline, number)
	if err != nil {
		return err
	}
	s.blind = s.blind || newest.lost != nil
	oldest := newest
	for oldest.Previous != 0 {
		info, err := s.store.Stat(ctx, statePath(oldest.Number))
		if err != nil {
			return err
		}
		if info.Modified.Before(since) {
			break
		}
		// Copying a table makes its files young, and not those that it had lost by then.
		earlier, err := readState(ctx, s.store, pipeline, oldest.Previous)
		if errors.Is(err, store.ErrNotFound) {
			break
		} else if err != nil {
			return err
		}
		oldest = earlier
	}
	if err := s.need(ctx, oldest); err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	return s.need(ctx, newest)
}

func (s *sweep) need(ctx context.Context, of *state) error {
	names, err := of.Letters.Names(ctx, s.store)
	for _, name := range slices.Concat(names, of.Keys.files(), []string{statePath(of.Number)}) {
		s.needed[name] = true
	}
	return err
}

func (s *sweep) removeSpent(ctx context.Context) error {
	deletes, listCtx := errgroup.WithContext(ctx)
	deletes.SetLimit(parallelDeletes)
	err := func() error {
		for object, err := range s.store.Walk(listCtx, ".") {
			if err != nil {
				return err
			}
			spent, err := s.spent(listCtx, object)
			if err := errors.Join(err, s.turn.hold(listCtx)); err != nil {
				return err
			}
			if spent {
				deletes.Go(func() error { return s.remove(ctx, object) })
			}
		}
		return nil
	}()
	if failed := deletes.Wait(); failed != nil {
		return failed
	}
	return err
}

func (s *sweep) spent(ctx context.Context, object store.Info) (bool, error) {
	folder, name := path.Split(object.Name)
	if ownName.MatchString(object.Name) || strings.HasPrefix(folder, "_landfall/") && strings.HasPrefix(name, store.TempPrefix) {
		if s.blind && path.Clean(folder) != stateFolder {
			return false, nil
		}
		return !s.needed[object.Name] && object.Modified.Before(s.cutoff), nil
	}
	return s.garbage.Spent(ctx, object)
}

func (s *sweep) remove(ctx context.Context, object store.Info) error {
	if err := s.store.Delete(ctx, object.Name); err != nil {
		return err
	}
	s.counting.Lock()
	defer s.counting.Unlock()
	s.done.Removed++
	s.done.RemovedBytes += object.Size
	return nil
}
