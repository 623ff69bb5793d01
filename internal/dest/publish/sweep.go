package publish

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"landfall/internal/dest/stored"
	"landfall/internal/store"
)

// sweepEvery is how often a process looks for what crashed runs left.
const sweepEvery = 24 * time.Hour

// sweep deletes what no commit can refer to any more. It runs with no batch pending.
func (t *Table) sweep(ctx context.Context) error {
	if stored.Now().Sub(t.swept) < sweepEvery {
		return nil
	}
	t.swept = stored.Now()
	old, err := t.oldFiles(ctx)
	if err != nil {
		return err
	}
	if err := t.spareLetters(ctx, old); err != nil {
		return err
	}
	return Each(ctx, slices.Collect(maps.Keys(old)), t.store.Delete)
}

// oldFiles returns our own files that are too old for a later commit to take up.
// Of those that the state refers to, it returns only dead letters.
func (t *Table) oldFiles(ctx context.Context) (map[string]bool, error) {
	// Ages count back from a moment that neither clock, ours or the store's, has yet to reach.
	ledger, err := t.store.Stat(ctx, t.path(stored.LedgerName))
	if err != nil {
		return nil, err
	}
	old := map[string]bool{}
	for info, err := range t.store.Walk(ctx, t.folder) {
		if err != nil {
			return nil, err
		}
		var since time.Time
		switch folder, name := path.Split(info.Name); {
		case strings.HasPrefix(name, store.TempPrefix), folder == t.path(stagingFolder+"/"), folder == t.path(deadFolder+"/"):
			since = t.state.Time
		case folder == t.path(indexFolder+"/"):
			since = t.state.Overwritten // which spares reading every page
		}
		if due := info.Modified.Add(stored.OrphanLife); due.Before(since) && due.Before(ledger.Modified) {
			old[info.Name] = true
		}
	}
	return old, nil
}

// spareLetters takes the files of every pipeline's live dead letters out of old.
func (t *Table) spareLetters(ctx context.Context, old map[string]bool) error {
	if len(old) == 0 {
		return nil
	}
	for _, p := range t.state.Pipelines {
		live, err := p.Letters.Names(ctx, t.store)
		if err != nil {
			return err
		}
		for _, name := range live {
			delete(old, name)
		}
	}
	return nil
}
