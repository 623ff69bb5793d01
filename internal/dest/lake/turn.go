package lake

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/google/uuid"

	"landfall/internal/dest/stored"
	"landfall/internal/store"
)

const (
	turnPath = "_landfall/upkeep.json"
	// turnLength is how long others hold back for a process that has gone silent.
	turnLength = 2 * time.Minute
	// partingTime is how long a process that was told to stop may spend on giving up its turn.
	partingTime = 2 * time.Second
)

var errNotOurTurn = errors.New("another process is doing the upkeep")

// turn keeps the processes of a table from all doing the same upkeep. It only saves work:
// nothing relies on there being one holder.
type turn struct {
	store store.Store
	seize bool // take it even from a holder

	mu      sync.Mutex
	note    turnNote
	version store.Version
	held    bool
}

type turnNote struct {
	stored.Header
	// Nonce makes each content of the file unique, as swapping needs.
	Nonce   string    `json:"nonce"`
	Until   time.Time `json:"held_until,omitzero"`
	Cleaned time.Time `json:"cleaned,omitzero"`
}

// read takes a note that makes no sense for a blank one, and so a time that a wrong clock wrote.
func (t *turn) read(ctx context.Context) error {
	data, version, err := t.store.Load(ctx, turnPath)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	t.note, t.version = turnNote{}, version
	_ = json.Unmarshal(data, &t.note)
	if t.note.Until.Sub(now()) > 2*turnLength {
		t.note.Until = time.Time{}
	}
	if t.note.Cleaned.Sub(now()) > cleanEvery {
		t.note.Cleaned = time.Time{}
	}
	return nil
}

// hold takes the turn, or keeps it for a while longer. Most calls make no request.
func (t *turn) hold(ctx context.Context) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.held && t.note.Until.Sub(now()) > turnLength/2 {
		return nil
	}
	if !t.held || t.seize {
		if err := t.read(ctx); err != nil {
			return err
		}
		if !t.seize && now().Before(t.note.Until) {
			return errNotOurTurn
		}
	}
	err := t.write(ctx, now().Add(turnLength))
	if errors.Is(err, store.ErrChanged) {
		if err = errNotOurTurn; t.seize {
			err = nil
		}
	}
	t.held = err == nil
	return err
}

// end gives up the turn, if it is held. Should that fail, the turn runs out by itself.
func (t *turn) end(ctx context.Context) {
	if t.held {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), partingTime)
		defer cancel()
		_ = t.write(ctx, time.Time{})
	}
}

func (t *turn) write(ctx context.Context, until time.Time) error {
	t.note.Version, t.note.Nonce, t.note.Until = stored.Version, uuid.NewString(), until
	data, err := json.Marshal(t.note)
	if err == nil {
		t.version, err = t.store.Swap(ctx, turnPath, data, t.version)
	}
	return err
}
