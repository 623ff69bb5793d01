package lake

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"landfall/internal/dest/letters"
	"landfall/internal/dest/stored"
	"landfall/internal/ledger"
	"landfall/internal/record"
	"landfall/internal/store"
)

const (
	// Other engines' VACUUM passes over folders whose names start with an underscore.
	stateFolder = "_landfall/state"
	deadFolder  = "_landfall/dead"

	// recentCommits is how many commit ids one state file holds.
	recentCommits = 64
	// numbersPerCommit is how many state numbers racing writers have to choose from.
	numbersPerCommit = 1_000_000
)

// state is all that moves with one pipeline's rows.
type state struct {
	Version  int    `json:"version"`
	Pipeline string `json:"pipeline"`
	// Number is the pipeline's count of commits, followed by six random digits.
	Number       int64          `json:"number"`
	Previous     int64          `json:"previous,omitempty"`
	TableVersion int64          `json:"table_version"`
	Ledger       *ledger.Ledger `json:"ledger"`
	Commits      []string       `json:"commits"` // the newest ids, oldest first
	Totals       record.Counts  `json:"totals"`
	Rows         *Mark          `json:"rows,omitempty"`
	Letters      letters.Index  `json:"dead_letters"`
	Keys         keyState       `json:"keys,omitzero"`

	lost error // set if the file is missing, which leaves only Pipeline and Number
}

func statePath(number int64) string { return fmt.Sprintf("%s/%020d.json", stateFolder, number) }

// count returns how many commits the pipeline has made.
func (s *state) count() int64 { return s.Number / numbersPerCommit }

func readState(ctx context.Context, st store.Store, pipeline string, number int64) (*state, error) {
	s := &state{}
	err := stored.Read(ctx, st, statePath(number), s)
	if err == nil && (s.Pipeline != pipeline || s.Number != number || s.Ledger == nil) {
		err = stored.Damaged(statePath(number), errors.New("it is not the state that the table refers to"))
	}
	if err != nil {
		return nil, fmt.Errorf("read the ledger of pipeline %q in %s: %w", pipeline, st, err)
	}
	return s, nil
}

// write stores s as the state after Previous, under a number that no other file has.
func (s *state) write(ctx context.Context, st store.Store) error {
	for {
		s.Number = (s.Previous/numbersPerCommit+1)*numbersPerCommit + rand.Int64N(numbersPerCommit)
		data, err := json.Marshal(s)
		if err != nil {
			return err
		}
		if err := st.Create(ctx, statePath(s.Number), data); !errors.Is(err, store.ErrExists) {
			return err
		}
	}
}

// holds reports whether the commit id led to s, looking at least as far back as the
// pipeline's commit after the given count.
func (s *state) holds(ctx context.Context, st store.Store, id string, since int64) (found bool, err error) {
	for !slices.Contains(s.Commits, id) {
		if s.count()-int64(len(s.Commits)) <= since {
			return false, nil
		}
		if s, err = readState(ctx, st, s.Pipeline, s.Previous); err != nil {
			return false, err
		}
	}
	return true, nil
}
