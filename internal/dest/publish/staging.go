package publish

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"landfall/internal/dest"
	"landfall/internal/dest/letters"
	"landfall/internal/dest/stored"
	"landfall/internal/record"
)

const (
	// parallelRequests is how many files are published or deleted at once.
	parallelRequests = 16
	// sweepEvery is how often a process looks for what crashed runs left.
	sweepEvery = 24 * time.Hour
)

// staged is what one buffer wrote.
type staged struct {
	at      time.Time
	files   []File
	letters []string
}

func (s *staged) names() []string { return append(stagingOf(s.files), s.letters...) }

func stagingOf(files []File) (names []string) {
	for _, f := range files {
		names = append(names, f.Staged)
	}
	return names
}

// Upload writes a file out of readers' sight, and returns the name for [File.Staged].
func (t *Table) Upload(ctx context.Context, body io.Reader) (string, error) {
	name := t.path(stagingFolder) + "/" + uuid.NewString() + ".staged"
	return name, t.store.Put(ctx, name, body)
}

// Stage completes a flush whose files were uploaded from the given time on.
func (t *Table) Stage(ctx context.Context, since time.Time, files []File, dead []record.DeadLetter) (dest.Staged, error) {
	s := &staged{at: since, files: files}
	if len(dead) > 0 {
		name, err := letters.Write(ctx, t.store, t.path(deadFolder), dead)
		if err != nil {
			return nil, fmt.Errorf("write dead letters: %w", err)
		}
		s.letters = []string{name}
	}
	return s, nil
}

// Each calls do for all items, several at once, until one fails.
func Each[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for _, item := range items {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return do(ctx, item)
		})
	}
	return group.Wait()
}

// clearSpent deletes the staging of the last batch that was published.
func (t *Table) clearSpent(ctx context.Context) error {
	if t.cleared.Equal(t.state.Time) {
		return nil
	}
	if err := Each(ctx, t.state.Spent, t.store.Delete); err != nil {
		return fmt.Errorf("delete staged files: %w", err)
	}
	t.cleared = t.state.Time
	return nil
}

// sweep deletes what no commit can refer to any more. It runs with no batch pending.
func (t *Table) sweep(ctx context.Context) error {
	if stored.Now().Sub(t.swept) < sweepEvery {
		return nil
	}
	// Ages count back from a moment that neither clock, ours or the store's, has yet to reach.
	info, err := t.store.Stat(ctx, t.path(LedgerName))
	if err != nil {
		return err
	}
	before := func(ours time.Time) time.Time {
		return slices.MinFunc([]time.Time{ours, info.Modified}, time.Time.Compare).Add(-stored.OrphanLife)
	}
	err = t.sweepFolder(ctx, stagingFolder, before(t.state.Time))
	for _, folder := range []string{deadFolder, indexFolder} {
		if err == nil && !t.state.Overwritten.IsZero() {
			err = t.sweepFolder(ctx, folder, before(t.state.Overwritten))
		}
	}
	t.swept = stored.Now()
	return err
}

func (t *Table) sweepFolder(ctx context.Context, folder string, before time.Time) error {
	found, err := t.store.List(ctx, t.path(folder), "")
	if err != nil {
		return err
	}
	var old []string
	for _, info := range found {
		if info.Modified.Before(before) {
			old = append(old, info.Name)
		}
	}
	return Each(ctx, old, t.store.Delete)
}
