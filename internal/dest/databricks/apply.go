package databricks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"landfall/internal/dest/databricks/workspace"
	"landfall/internal/dest/publish"
	"landfall/internal/fault"
	"landfall/internal/schema"
	"landfall/internal/store"
)

// filesPerCopy is the most that one COPY INTO may name.
const filesPerCopy = 1000

// Apply implements [publish.Planner].
func (t *managed) Apply(ctx context.Context, r publish.Recorded) error {
	n, err := notesOf(r)
	if err != nil {
		return err
	}
	remakes := n.Batch.remakes()
	if !remakes {
		err = t.prepare(ctx, columnsOf(r.Schema), r.TableID)
	}
	if err == nil {
		err = t.run(ctx, t.table, t.names.table, r.Schema, r.TableID, n, ledgerAt(t.names.control("ledger"), string(t.ledger.Version())))
	}
	if err == nil && (remakes || t.table.size == 0) {
		err = t.lookAgain(ctx, columnsOf(r.Schema), r.TableID)
	}
	switch {
	// Nothing promises that COPY INTO fails over a file that is not there.
	case errors.Is(err, workspace.ErrNoFile), err == nil && n.Batch.Action == doAppend:
		return cmp.Or(t.checkStaged(ctx, n.Batch), err)
	case errors.Is(err, fault.ErrFinal) && fault.Hint(err) == "":
		return fault.WithHint(err, "The rows are committed, and wait in %s. Mend the table so that it takes them, and run again.", t.stage.url(t.names))
	}
	return err
}

// checkStaged returns an error unless all the files of a batch are there.
func (t *managed) checkStaged(ctx context.Context, b plan) error {
	return publish.Each(ctx, b.files(), func(ctx context.Context, file string) error {
		_, err := t.stage.stat(ctx, file)
		if errors.Is(err, store.ErrNotFound) {
			return fault.WithHint(fault.Final("%s is gone", t.url(file)),
				"If the stage has changed, name the old one for one run. Else put the file back, or drop the table and load it again from the start.")
		}
		return err
	})
}

// lookAgain follows a change of the table.
func (t *managed) lookAgain(ctx context.Context, columns []schema.Field, tableID string) error {
	if t.session.dry == nil {
		return t.look(ctx, true)
	}
	imagined := &description{name: t.names.table, detail: detail{properties: t.table.carried(columns, tableID), features: ntzFeature, size: 1}}
	imagined.columns, imagined.natives = parseDefinition(createTable(t.names.table, columns, nil))
	if t.table != nil && len(t.table.natives) > len(imagined.natives) {
		imagined.natives = t.table.natives
	}
	t.table, t.imagined = imagined, true
	return nil
}

// prepare makes the table, or gives it the properties and columns that it lacks.
func (t *managed) prepare(ctx context.Context, columns []schema.Field, tableID string) (err error) {
	const tries = 5 // as other workers may be doing the same
	for range tries {
		var statements []string
		if lacking := t.table.lacking(columns, tableID); t.table == nil {
			statements = append(statements, createTable(t.names.table, columns, lacking))
		} else {
			if len(lacking) > 0 {
				statements = append(statements, setProperties(t.names.table, lacking))
			}
			if added := additions(nil, schema.StructOf(t.table.columns...), schema.StructOf(columns...)); len(added) > 0 {
				statements = append(statements, addColumns(t.names.table, added))
			}
		}
		if len(statements) == 0 {
			return nil
		}
		if err = t.changeAll(ctx, statements); err != nil && !errors.Is(err, workspace.ErrExists) {
			return err
		}
		if err := t.lookAgain(ctx, columns, tableID); err != nil {
			return err
		}
	}
	return fmt.Errorf("give %s its columns: %w", t.names.table.plain(), cmp.Or(err, errors.New("it does not show them")))
}

func (t *managed) changeAll(ctx context.Context, statements []string) error {
	for _, statement := range statements {
		if err := t.session.change(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

func (t *managed) url(file string) string {
	if file == "" {
		return ""
	}
	return t.stage.url(t.names) + "/" + file
}

// run carries out a batch. Its statements are for different tables or files, so their order does not matter.
func (t *managed) run(ctx context.Context, into *description, table name, s *schema.Schema, tableID string, n notes, fence string) error {
	statements, err := t.rowStatements(into, table, s, tableID, n, fence)
	if err != nil {
		return err
	}
	keys := t.names.control("keys")
	if n.Batch.Remembered != "" {
		statements = append(statements, copyRemembered(keys, n.Epoch, t.stage.url(t.names), n.Batch.Remembered))
	}
	if n.Batch.Ranks != "" {
		statements = append(statements, mergeRanks(keys, n.Epoch, t.url(n.Batch.Ranks), fence))
	}
	return t.changeAll(ctx, statements)
}

func (t *managed) rowStatements(into *description, table name, s *schema.Schema, tableID string, n notes, fence string) (statements []string, err error) {
	b := n.Batch
	columns, nulls, urls := columnsOf(s), nullsOf(s), make([]string, len(b.Rows))
	for i, file := range b.Rows {
		urls[i] = t.url(file)
	}
	var scratch *name
	if b.Scratch != "" {
		scratch = new(t.names.control(b.Scratch))
	}
	remake := func(query string) []string {
		return []string{replaceTable(table, into.carried(columns, tableID), query)}
	}
	switch b.Action {
	case "":
	case doAppend:
		for files := range slices.Chunk(b.Rows, filesPerCopy) {
			statements = append(statements, copyFiles(table, loaded(columns, nulls, into), t.stage.url(t.names), files))
		}
	case doMerge:
		statements = []string{mergeRows(table, into, columns, nulls, spelled(s.Key()), n.Named, urls[0], t.url(b.Removals), fence)}
	case doOverwrite:
		statements = []string{overwriteRows(table, columns, selectFiles(urls, scratch, columns, nulls, into, fence))}
	case doReplace:
		statements = remake(selectFiles(urls, scratch, columns, nil, nil, fence))
	case doWiden:
		// Once it is done, the table no longer says which rows were staged.
		if have, want := schema.StructOf(into.columns...), schema.StructOf(columns...); !agrees(have, want) {
			staged := "coalesce(" + cmp.Or(anyLarge("t", have, want), "false") + ", false)"
			statements = remake(selectReshaped(table, into.columns, columns, staged) + " UNION ALL " + selectFiles(urls, nil, columns, nil, nil, fence))
		}
	case doRemove:
		statements = []string{removeRanges(table, t.url(b.Removals), fence)}
	case doNarrow:
		statements = remake(selectReshaped(table, into.columns, columns, inRanges(t.url(b.Removals))) + " AND " + fence)
	default:
		err = fault.WithHint(fault.Final("the ledger holds a batch of the unknown kind %q", b.Action), "Upgrade Landfall.")
	}
	return statements, err
}
