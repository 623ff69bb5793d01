package databricks

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"slices"
	"sync/atomic"

	"landfall/internal/dest"
	"landfall/internal/dest/publish"
	"landfall/internal/dest/stored"
	"landfall/internal/fault"
	"landfall/internal/ledger"
	"landfall/internal/record"
	"landfall/internal/schema"
)

// managed is a table that is loaded by SQL. It is a [dest.Reader], and its own [publish.Planner].
type managed struct {
	session  *session
	stage    *stage
	control  *control
	ledger   *publish.Table
	pipeline string
	strategy dest.Strategy
	limits   atomic.Pointer[schema.Limits]

	// names is set by the first look, and table is what the last one found.
	names names
	table *description
	// current says that the ledger has been read, and no commit has failed since.
	current bool
	// imagined says that table is what a dry run would have made.
	imagined     bool
	lossAccepted bool
	attempt      attempt
}

// attempt is a commit as it was given, and what planning it has made.
type attempt struct {
	id       string
	base     *schema.Schema
	flushes  []*flush
	files    []string
	scratch  []name
	baseless []record.DeadLetter
}

func openManaged(s *session, o Options, pipeline string) (*managed, error) {
	if o.Stage == nil {
		return nil, fault.Usage("the destination has neither a stage nor a location")
	}
	st, err := openStage(s, o.Stage)
	if err != nil {
		return nil, err
	}
	t := &managed{session: s, stage: st, control: &control{session: s, stage: st}, pipeline: pipeline, strategy: o.strategy}
	t.ledger = publish.NewPlanned(t.control, folder, pipeline, t)
	t.limits.Store(&schema.Limits{Keys: true})
	return t, nil
}

// Limits implements [dest.Table]. They are those of the table as it was last read.
func (t *managed) Limits() schema.Limits { return *t.limits.Load() }

// Rehearse implements [dest.Rehearser].
func (t *managed) Rehearse(out io.Writer) { t.session.dry = out }

// AcceptLostLedger implements [dest.Salvager].
func (t *managed) AcceptLostLedger() { t.lossAccepted = true }

// DeadLetters implements [dest.Reader].
func (t *managed) DeadLetters(ctx context.Context) iter.Seq2[record.DeadLetter, error] {
	return t.ledger.DeadLetters(ctx)
}

// Close implements [dest.Table].
func (t *managed) Close() error { return t.session.Close() }

// look reads the table afresh. Its columns are read only if they may have changed.
func (t *managed) look(ctx context.Context, columns bool) (err error) {
	if t.names, err = t.session.names(ctx); err != nil || t.imagined {
		return err
	}
	known := t.table
	if columns {
		known = nil
	}
	found, err := describe(ctx, t.session, t.names.table, known)
	if err == nil {
		t.table = found
	}
	return err
}

func notesOf(r publish.Recorded) (n notes, err error) {
	if r.TableID == "" {
		return n, nil
	}
	if err := json.Unmarshal(r.Notes, &n); err != nil {
		return n, stored.Damaged("the ledger", err)
	}
	return n, nil
}

// matches reports whether the table, as last seen, is the one that a ledger was written for.
func (t *managed) matches(r publish.Recorded, n notes) bool {
	return r.TableID != "" && (t.table.stamp() == r.TableID || !n.Stamped && (r.Pending || len(columnsOf(r.Schema)) == 0))
}

// Owns implements [publish.Planner]. A table that was dropped, or made anew without the rows
// that were loaded, starts a new ledger.
func (t *managed) Owns(ctx context.Context, r publish.Recorded) (bool, error) {
	n, err := notesOf(r)
	if err == nil {
		err = t.look(ctx, true)
	}
	if err != nil || t.matches(r, n) {
		return err == nil, err
	}
	if loaded, err := t.wasLoaded(ctx, n); err != nil || !loaded || t.lossAccepted {
		return false, err
	}
	// Another worker may have made both since the ledger was read. The swap then fails.
	if moved, err := t.control.moved(ctx); err != nil || moved {
		return false, err
	}
	if t.table.stamp() == "" {
		return false, fault.WithHint(fault.Final("%w: %s was copied or made anew, and may hold rows that would be loaded again", dest.ErrLedgerLost, t.names.table.plain()),
			"Empty the table, or say where its rows end: landfall reset FILE --position P")
	}
	return false, fault.WithHint(fault.Final("%w: Landfall has loaded %s, but %s does not hold its ledger", dest.ErrLedgerLost, t.names.table.plain(), t.names.control("ledger").plain()),
		"If the table was renamed or control_schema has changed, rename its control tables to match. To go on without: landfall reset FILE --position P")
}

// wasLoaded reports whether a table that has no ledger may hold rows of Landfall's. A
// CREATE TABLE AS SELECT copies those, and not the stamp. before is the ledger of its name, if any.
func (t *managed) wasLoaded(ctx context.Context, before notes) (bool, error) {
	switch {
	case t.table.stamp() != "":
		return true, nil
	case t.table == nil || t.table.files == 0 || t.strategy == dest.Replace || t.strategy == dest.Truncate:
		return false, nil
	case !dest.HasOrigins(t.table.schema()):
		return before.Loaded, nil
	}
	rows, err := t.session.Query(ctx, selectAnyLoaded(t.names.table))
	return len(rows) > 0, err
}

// Head implements [dest.Table].
func (t *managed) Head(ctx context.Context) (dest.Head, error) {
	head, err := t.ledger.Head(ctx)
	if err != nil {
		return head, err
	}
	t.current = true
	head, n, err := t.complete(head)
	if err == nil {
		err = t.catchUp(ctx, &n)
	}
	if head.Disturbed = n.Disturbed[t.pipeline]; err != nil || head.Disturbed == "" {
		return head, err
	}
	// It may be the work of a batch that was recorded after the ledger was read.
	if moved, err := t.control.moved(ctx); err != nil || !moved {
		return head, err
	}
	return t.Head(ctx)
}

// complete adds to the ledger's head what only the table can say.
func (t *managed) complete(head dest.Head) (dest.Head, notes, error) {
	n, err := notesOf(t.ledger.Recorded())
	limits := schema.Limits{Keys: true, AdoptsRows: !n.Loaded}
	if table := t.table; table != nil {
		if head.Size = table.size; head.Schema == nil {
			head.TableID, head.Schema, n.Premade = table.id, table.schema(), true
		}
		// A replace that has yet to commit is bound by nothing in the old table.
		if t.strategy != dest.Replace || t.attempt.id != "" {
			limits.NoRewrite, limits.Rule = n.Premade || !table.plain(head.Schema), table.rule
			limits.Filled, limits.NotNull = table.defaults(head.Schema)
			limits.Unnamed = map[string]bool{}
			for _, f := range columnsOf(head.Schema) {
				limits.Unnamed[f.Name] = n.Named.Lacks(f)
			}
		}
	}
	t.limits.Store(&limits)
	return head, n, err
}

// Commit implements [dest.Table], as [publish.Table.Commit] does.
func (t *managed) Commit(ctx context.Context, c dest.Commit) (dest.Head, error) {
	if !t.current {
		if _, err := t.ledger.Head(ctx); err != nil {
			return dest.Head{}, err
		}
	}
	if t.attempt.id != c.ID {
		t.attempt = attempt{id: c.ID}
	}
	t.attempt.base, t.attempt.flushes, c.Staged = c.Base, nil, slices.Clone(c.Staged)
	flushes := make([]*flush, len(c.Staged))
	for i, staged := range c.Staged {
		flushes[i] = staged.(*flush)
		c.Staged[i] = flushes[i].recorded
	}
	head, err := t.commit(ctx, c, flushes)
	conflict := errors.Is(err, ledger.ErrConflict)
	if t.current = err == nil || conflict; t.current {
		t.tidy(ctx, flushes)
	}
	if err != nil {
		return head, err
	}
	head.Baseless = t.attempt.baseless
	head, _, err = t.complete(head)
	return head, err
}

func (t *managed) commit(ctx context.Context, c dest.Commit, flushes []*flush) (dest.Head, error) {
	if t.ledger.Recorded().TableID == "" {
		c.Base = nil // to the ledger, a table that the user made is new
	}
	if len(c.Remove) > 0 && t.Limits().NoRewrite {
		c.Schema = c.Base // its columns stay
	}
	if len(flushes) > 0 && !c.Overwrite && c.Base != nil && c.Schema.Widens(c.Base) {
		// A batch of two statements could be left half done by a worker that repeats the first. So this is one of its own.
		stay := ledger.Change{Generation: c.Change.Generation, From: c.Change.From, To: c.Change.From}
		if _, err := t.ledger.Commit(ctx, dest.Commit{ID: c.ID + "/widen", Change: stay, Base: c.Base, Schema: c.Schema}); err != nil {
			return dest.Head{}, err
		}
		c.Base = c.Schema
	}
	t.attempt.flushes = flushes
	return t.ledger.Commit(ctx, c)
}

// tidy clears away what planning made, once a commit has been published or cannot land.
// What it misses is swept later.
func (t *managed) tidy(ctx context.Context, flushes []*flush) {
	_ = publish.Each(ctx, t.attempt.files, t.stage.remove)
	for _, scratch := range t.attempt.scratch {
		_ = t.session.change(ctx, dropTable(scratch))
	}
	for _, f := range flushes {
		f.changes.Close()
	}
	t.attempt.files, t.attempt.scratch, t.attempt.flushes = nil, nil, nil
}
