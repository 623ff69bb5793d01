package databricks

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"landfall/internal/batch"
	"landfall/internal/dest"
	"landfall/internal/dest/publish"
	"landfall/internal/fault"
	"landfall/internal/keyed"
	"landfall/internal/ledger"
	"landfall/internal/schema"
)

// notes is what a managed table keeps in its ledger.
type notes struct {
	// Premade says that the user made the table, and Stamped that it bore the ledger's id before the newest commit.
	Premade bool `json:"premade,omitempty"`
	Stamped bool `json:"stamped,omitempty"`
	// Loaded says that rows have been loaded under this ledger. Until then, any in the table are the user's.
	Loaded bool `json:"loaded,omitempty"`
	// Seen is the table's version just before the newest batch.
	Seen int64 `json:"seen_version"`
	// Disturbed has an entry for each pipeline: what took its rows up to that version, or "".
	Disturbed map[string]string `json:"disturbed,omitempty"`
	// Epoch names what is remembered of keys. An overwrite starts another.
	Epoch string `json:"epoch"`
	// Remembers says that the epoch has any such thing, and Forgot is when old ones were last dropped.
	Remembers bool            `json:"remembers,omitempty"`
	Forgot    time.Time       `json:"forgot,omitzero"`
	Truncates keyed.Truncates `json:"truncates,omitempty"`
	// Named says which of the user's columns a merge updates.
	Named batch.Named `json:"named,omitempty"`
	Batch plan        `json:"batch"`
}

// action is what a batch does, once the table has its columns.
type action string

const (
	doAppend    action = "append"
	doMerge     action = "merge"
	doOverwrite action = "overwrite"
	doReplace   action = "replace"
	doWiden     action = "widen"
	doRemove    action = "remove"
	// doNarrow is doRemove, after which columns go or narrow.
	doNarrow action = "narrow"
)

// plan is the newest batch. All but Scratch are names of staged files.
type plan struct {
	Action action   `json:"action,omitempty"`
	Rows   []string `json:"rows,omitempty"`
	// Removals holds keys or, for doRemove and doNarrow, ranges of offsets.
	Removals   string `json:"removals,omitempty"`
	Remembered string `json:"remembered,omitempty"`
	Ranks      string `json:"ranks,omitempty"`
	// Scratch is the kind of a control table that holds more rows.
	Scratch string `json:"scratch,omitempty"`
}

func (b plan) files() []string {
	return slices.DeleteFunc(append(slices.Clone(b.Rows), b.Removals, b.Remembered, b.Ranks), func(file string) bool { return file == "" })
}

func (b plan) remakes() bool {
	return slices.Contains([]action{doReplace, doWiden, doNarrow}, b.Action)
}

// planning is one try at a commit.
type planning struct {
	*managed
	draft *publish.Draft
	notes
}

// Plan implements [publish.Planner].
func (t *managed) Plan(ctx context.Context, d *publish.Draft) error {
	before, err := notesOf(d.Before)
	if err != nil {
		return err
	}
	p := &planning{t, d, before}
	if err := p.admit(ctx); err != nil {
		return err
	}
	for _, f := range t.attempt.flushes { // all rows, so that it does not matter which of them win
		if p.Named, err = p.Named.With(d.Commit.Schema, f.changes.Batches(d.Commit.Schema)); err != nil {
			return err
		}
	}
	made := len(t.attempt.files)
	if err := p.choose(ctx); err != nil {
		return err
	}
	for _, name := range t.attempt.files[made:] {
		d.Files = append(d.Files, publish.File{Staged: stagingFolder + name})
	}
	c := d.Commit
	p.Loaded = p.Loaded || len(p.Batch.Rows) > 0
	d.Publishes = len(columnsOf(c.Schema)) > 0 && (len(d.Files) > 0 || !p.Stamped || !c.Schema.Equal(d.Before.Schema))
	t.attempt.baseless = d.Baseless
	d.Notes, err = json.Marshal(p.notes)
	return err
}

// admit looks at what the ledger cannot know: what others have done to the table.
func (p *planning) admit(ctx context.Context) error {
	c, first := p.draft.Commit, p.draft.Before.TableID == ""
	if err := p.look(ctx, first || c.Overwrite || !c.Schema.Equal(c.Base)); err != nil {
		return err
	}
	err := p.catchUp(ctx, &p.notes)
	switch {
	case err != nil:
		return err
	case first && (!p.attempt.base.Equal(p.table.schema()) || p.table.stamp() != "" && !p.lossAccepted):
		return fmt.Errorf("%w: the table has been made or changed", ledger.ErrConflict)
	case !first && !p.matches(p.draft.Before, p.notes):
		return fmt.Errorf("%w: the table has been dropped", ledger.ErrConflict)
	case p.Disturbed[p.pipeline] != "" && c.Change.NewGeneration == "":
		return fmt.Errorf("%w: %s", ledger.ErrConflict, p.Disturbed[p.pipeline])
	}
	if p.Batch = (plan{}); p.Disturbed == nil {
		p.Disturbed = map[string]string{}
	}
	p.Disturbed[p.pipeline], p.Stamped, p.Premade = "", p.table.stamp() == p.draft.TableID, p.Premade || first && p.table != nil
	if first || c.Overwrite {
		p.Epoch, p.Remembers, p.Truncates = uuid.NewString(), false, nil
	}
	return p.checkKey()
}

// checkKey refuses to give rows that were loaded under one primary key another, or none.
func (p *planning) checkKey() error {
	if c := p.draft.Commit; !p.Loaded || c.Overwrite || p.table == nil || p.table.files == 0 || c.Base.SameKey(c.Schema) {
		return nil
	}
	return fault.WithHint(fault.Final("cannot change the primary key of %s, which holds rows", p.names.table.plain()),
		"Load it anew with strategy: replace, or into another table.")
}

func (p *planning) choose(ctx context.Context) error {
	c := p.draft.Commit
	switch {
	case len(c.Remove) > 0:
		return p.removal(ctx)
	case c.Overwrite:
		return p.overwrite(ctx)
	case c.Base != nil && c.Schema.Widens(c.Base):
		return p.widening(ctx)
	}
	if err := p.table.clash(columnsOf(c.Schema)); err != nil {
		return err
	}
	if c.Schema.Keyed() {
		return p.merging(ctx)
	}
	p.Batch.Action = doAppend
	return p.gather(ctx)
}

// stageFile writes a file that is needed until the commit has been published.
func (p *planning) stageFile(ctx context.Context, s *schema.Schema, rows bool, sources ...batch.Seq) (string, error) {
	name, err := p.write(ctx, s, rows, sources...)
	if name != "" {
		p.attempt.files = append(p.attempt.files, name)
	}
	return name, err
}

// stageRows adds a file to the plan's rows.
func (p *planning) stageRows(ctx context.Context, sources ...batch.Seq) error {
	name, err := p.stageFile(ctx, p.draft.Commit.Schema, true, sources...)
	p.Batch.Rows = append(p.Batch.Rows, name)
	return err
}

// gather takes the files of all flushes, each under the commit's schema.
func (p *planning) gather(ctx context.Context) error {
	for _, flush := range p.attempt.flushes {
		for _, f := range flush.files {
			if f.schema.Equal(p.draft.Commit.Schema) {
				p.Batch.Rows = append(p.Batch.Rows, f.name)
			} else if err := p.stageRows(ctx, p.restaged(ctx, f, p.draft.Commit.Schema)); err != nil {
				return err
			}
		}
	}
	return nil
}

// overwrite keeps the table, with its grants and constraints, unless its columns must change.
func (p *planning) overwrite(ctx context.Context) (err error) {
	c, base := p.draft.Commit, p.attempt.base
	if len(columnsOf(c.Schema)) == 0 && p.table != nil {
		return fault.Final("cannot replace %s with a table that has no columns", p.names.table.plain())
	}
	if c.Schema.Keyed() {
		err = p.foldAnew(ctx)
	} else {
		err = p.gather(ctx)
	}
	if err == nil && len(p.Batch.Rows) == 0 {
		err = p.stageRows(ctx) // a statement that reads no file could not be stopped
	}
	if err != nil {
		return err
	}
	p.Batch.Action = doOverwrite
	want := schema.StructOf(columnsOf(c.Schema)...)
	if p.strategy == dest.Replace || p.table == nil || len(additions(nil, want, schema.StructOf(columnsOf(base)...))) > 0 || c.Schema.Widens(base) {
		p.Batch.Action, p.Premade = doReplace, false
		return nil
	}
	return p.table.clash(want.Fields)
}

func (p *planning) reshapable() bool {
	return !p.Premade && p.table != nil && p.table.plain(p.draft.Commit.Base)
}

// widening stages the few rows that must be converted here, as they may need a value rescued.
func (p *planning) widening(ctx context.Context) error {
	c := p.draft.Commit
	if p.table == nil {
		return nil
	} else if !p.reshapable() {
		return fmt.Errorf("%w: the table has been altered, and its columns can no longer be widened", ledger.ErrConflict)
	}
	p.Batch.Action = doWiden
	large := anyLarge("t", schema.StructOf(p.table.columns...), schema.StructOf(columnsOf(c.Schema)...))
	rows := p.read(ctx, c.Base, selectJSON(p.table, columnsOf(c.Base), "WHERE "+cmp.Or(large, "false")), p.imagined)
	return p.stageRows(ctx, converted(rows, c.Schema))
}

var rangeSchema = &schema.Schema{Fields: []schema.Field{
	schema.NewField("topic", schema.Type{Kind: schema.String}), schema.NewField("part", schema.Type{Kind: schema.Int}),
	schema.NewField("incarnation", schema.Type{Kind: schema.Int}),
	schema.NewField("low", schema.Type{Kind: schema.Long}), schema.NewField("high", schema.Type{Kind: schema.Long}),
}}

// removal stages the ranges. If columns are to go or narrow, it first reads the rows that stay, to see that they fit.
func (p *planning) removal(ctx context.Context) (err error) {
	c := p.draft.Commit
	if !dest.HasOrigins(c.Base) {
		return fault.Final("cannot remove rows from %s: they do not say which records they came from", p.names.table.plain())
	}
	if p.Batch.Action = doRemove; !c.Schema.Equal(c.Base) {
		if p.Batch.Action = doNarrow; !p.reshapable() {
			return fmt.Errorf("%w: the table has been altered, so its columns stay", ledger.ErrConflict)
		}
		names := slices.Clone(dest.OriginColumns)
		for _, f := range c.Base.Fields {
			if i := c.Schema.Type().Index(f.Name); i < 0 || !c.Schema.Fields[i].Type.Equal(f.Type) {
				names = append(names, f.Name)
			}
		}
		changing := dest.Only(c.Base, names)
		for _, err := range c.Keeping(p.read(ctx, changing, selectJSON(p.table, columnsOf(changing), ""), p.imagined)) {
			if err != nil {
				return err
			}
		}
	}
	ranges := batch.New(rangeSchema)
	for _, r := range c.Remove {
		ranges.AddRow()
		ranges.Children[0].AddBytes([]byte(r.Topic))
		for i, number := range []int64{int64(r.Index), int64(r.Incarnation), r.From, r.To} {
			ranges.Children[i+1].AddInt(number)
		}
	}
	p.Batch.Removals, err = p.stageFile(ctx, rangeSchema, false, batch.One(ranges))
	return err
}
