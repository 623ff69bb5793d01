package stored

import (
	"context"
	"errors"
	"fmt"
	"time"

	"landfall/internal/ledger"
	"landfall/internal/store"
)

const (
	// OrphanLife is how long clean-up, ours or another engine's, spares a file that
	// nothing refers to, unless it is told otherwise.
	OrphanLife        = 7 * 24 * time.Hour
	checkUploadsAfter = time.Hour
	redoUploadsAfter  = OrphanLife - 24*time.Hour
)

// Now reads the wall clock alone, which unlike the monotonic one runs on while the machine sleeps.
func Now() time.Time { return time.Now().Round(0) }

// CheckUploads returns a conflict if files that were written from the given time on may
// be gone by the time that they are wanted.
func CheckUploads(ctx context.Context, st store.Store, since time.Time, names []string) error {
	switch age := Now().Sub(since); {
	case age > redoUploadsAfter:
		return fmt.Errorf("%w: the rows were written over six days ago, and clean-up may take them", ledger.ErrConflict)
	case age <= checkUploadsAfter:
		return nil
	}
	for _, name := range names {
		if _, err := st.Stat(ctx, name); errors.Is(err, store.ErrNotFound) {
			return fmt.Errorf("%w: %s was removed before it was committed", ledger.ErrConflict, name)
		} else if err != nil {
			return err
		}
	}
	return nil
}
