package engine

import (
	"context"

	"landfall/internal/record"
)

const letterService = "the dead-letter topic"

// LetterTopic is where dead letters are copied to.
type LetterTopic interface {
	// Check refuses a topic that cannot be written, and leaves no record there.
	Check(ctx context.Context) (detail string, err error)
	// Send returns once every letter has a copy, but for those that it counts as too large.
	Send(ctx context.Context, letters []record.DeadLetter) (tooLarge int, err error)
}

func (r *run) checkCopies(ctx context.Context) error {
	if r.Copies == nil {
		return nil
	}
	_, err := r.Copies.Check(ctx)
	return err
}

// sendCopies comes before the letters' commit, so that no crash can leave a letter
// without its copy. If the commit then does not land, the next one copies them again.
func (r *run) sendCopies(ctx context.Context, letters []record.DeadLetter) error {
	if r.Copies == nil || len(letters) == 0 {
		return nil
	}
	tooLarge, err := persistWith(ctx, r, letterService, func() (int, error) { return r.Copies.Send(ctx, letters) })
	if err == nil && tooLarge > 0 {
		r.Log.Warn("dead letters are too large for their topic; only the table keeps their bytes", "count", tooLarge)
	}
	return err
}
