package publish

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"landfall/internal/dest"
	"landfall/internal/dest/letters"
	"landfall/internal/record"
)

// parallelRequests is how many files are published or deleted at once.
const parallelRequests = 16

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
