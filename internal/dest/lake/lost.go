package lake

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"landfall/internal/dest"
	"landfall/internal/ledger"
	"landfall/internal/store"
)

// stateOrLoss is readState, but for a file that is missing it returns a state that says so.
// Such a state has no ledger, and the next one follows it in number.
func stateOrLoss(ctx context.Context, st store.Store, pipeline string, number int64) (*state, error) {
	s, err := readState(ctx, st, pipeline, number)
	if errors.Is(err, store.ErrNotFound) {
		return &state{Pipeline: pipeline, Number: number, lost: fmt.Errorf("%w: %w", dest.ErrLedgerLost, err)}, nil
	}
	return s, err
}

// loss returns why the pipeline cannot tell where it stands: its own ledger is lost, or it
// has none yet and so may be another name for a pipeline whose ledger is.
func (t *Table) loss() error {
	if own := t.states[t.pipeline]; own != nil {
		return own.lost
	}
	for _, pipeline := range slices.Sorted(maps.Keys(t.states)) {
		if err := t.states[pipeline].lost; err != nil {
			return err
		}
	}
	return nil
}

// knownLedger is empty for a lost one.
func (s *state) knownLedger() *ledger.Ledger {
	if s.lost != nil {
		return &ledger.Ledger{}
	}
	return s.Ledger
}

// AcceptLostLedger implements [dest.Salvager].
func (t *Table) AcceptLostLedger() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lossAccepted = true
}
