package engine

import (
	"sync"

	"landfall/internal/record"
)

// Progress is how far a run has come.
type Progress struct {
	// Done and Total count offsets, whichever process reads them. A stream has no Total.
	Done, Total int64
	// Records and Bytes count what this process has fetched.
	Records, Bytes int64
	Committed      record.Counts
}

// meter lets the poller and the committer report on one Progress.
type meter struct {
	mu sync.Mutex
	Progress
	report func(Progress)
}

func (m *meter) update(change func(*Progress)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change(&m.Progress)
	if m.report != nil {
		m.report(m.Progress)
	}
}
