package dest

import (
	"context"
	"time"
)

// Keeper is a table whose files need upkeep.
type Keeper interface {
	// Upkeep merges small files and removes those that are no longer needed. It changes no
	// row and no ledger, and may run beside the table's other methods, but not beside itself.
	// It reports what it did even with an error.
	Upkeep(ctx context.Context, u Upkeep) (Tidied, error)
}

// Upkeep says how much upkeep to do.
type Upkeep struct {
	// Memory is the most that it may hold, and so bounds the files that it writes.
	Memory int64
	// Thorough does all that can be done. Without it, a table does only what is due and no
	// other process is doing, and makes no request unless it has changed or clean-up is due.
	Thorough bool
	// Last says that no more commits are coming, so there is no use in waiting for them.
	Last bool
	// Until, if set, is when to begin no more merges.
	Until time.Time
}

// Tidied is what upkeep did.
type Tidied struct {
	// Merged files were replaced by Written ones, of WrittenBytes in all.
	Merged       int64 `json:"files_merged"`
	Written      int64 `json:"files_written"`
	WrittenBytes int64 `json:"bytes_written"`
	// Removed files, of RemovedBytes in all, were deleted from the store.
	Removed      int64 `json:"files_removed"`
	RemovedBytes int64 `json:"bytes_removed"`
}
