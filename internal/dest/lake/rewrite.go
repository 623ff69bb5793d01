package lake

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"landfall/internal/batch"
	"landfall/internal/dest/stored"
	"landfall/internal/schema"
	"landfall/internal/store"
)

// rewriteBuffer is the memory at which a rewrite writes out what it has gathered.
const rewriteBuffer = 16 << 20

// rewrite is the files that a commit has converted so far. It outlives a lost race, so
// that the next try converts only what the winner added, and so catches up in the end.
type rewrite struct {
	schema  *schema.Schema
	sources map[[2]string]bool
	output  staged
}

// reconcile completes u, so that each file that is live after it can be read under u.Schema.
func (t *Table) reconcile(ctx context.Context, u *Update) error {
	layout, err := t.format.Layout(u.Schema)
	if err != nil {
		return err
	}
	var stale, fit []File
	if u.Overwrite || t.snapshot.Schema != nil && !readsAs(t.snapshot.Schema, layout.Schema) {
		masked := map[string]bool{} // and so among those added, if any row is left
		for _, f := range u.Remove {
			masked[f.Path] = true
		}
		if u.Remove, err = t.liveFiles(ctx); err != nil {
			return err
		}
		if err := t.format.Writable(len(u.Remove) > 0); err != nil {
			return err
		}
		stale = slices.DeleteFunc(slices.Clone(u.Remove), func(f File) bool { return u.Overwrite || masked[f.Path] })
	}
	for _, f := range u.Add {
		if readsAs(f.Schema, layout.Schema) {
			fit = append(fit, f)
		} else {
			stale = append(stale, f)
		}
	}
	if len(stale) == 0 {
		return nil
	}
	converted, err := t.convert(ctx, stale, layout)
	if err != nil {
		return fmt.Errorf("rewrite the rows of %s under its new schema: %w", t.store, err)
	}
	u.Add = slices.Concat(fit, converted)
	return nil
}

// readsAs reports whether files of one schema serve unchanged in a table of another.
func readsAs(file, table *schema.Schema) bool {
	samePartitions := (&schema.Schema{PartitionBy: file.PartitionBy}).Equal(&schema.Schema{PartitionBy: table.PartitionBy})
	return samePartitions && storedAlike(file.Type(), table.Type())
}

func storedAlike(file, table schema.Type) bool {
	if file.Kind != table.Kind {
		return false
	}
	for i, f := range file.Fields {
		j := table.Match(file, i)
		if j < 0 {
			return false
		}
		g := table.Fields[j]
		if f.StoredName() != g.StoredName() || f.ID != 0 && f.ID != g.ID || !storedAlike(f.Type, g.Type) {
			return false
		}
	}
	return true
}

// convert returns files of the given layout that hold the rows of sources.
func (t *Table) convert(ctx context.Context, sources []File, layout Layout) ([]File, error) {
	r := &t.attempt.rewrite
	todo := slices.DeleteFunc(slices.Clone(sources), func(f File) bool { return r.sources[f.identity()] })
	// If an earlier source has gone or lost rows, they cannot be picked out of the output.
	reusable := r.schema != nil && len(sources)-len(todo) == len(r.sources) && readsAs(r.schema, layout.Schema) &&
		t.checkUploads(ctx, &r.output) == nil
	if !reusable {
		*r, todo = rewrite{schema: layout.Schema, sources: map[[2]string]bool{}, output: staged{at: now()}}, sources
	}
	files, err := t.writeRows(ctx, t.read(ctx, todo), layout)
	if errors.Is(err, store.ErrNotFound) {
		return nil, t.explainMissing(ctx, err)
	} else if err != nil {
		return nil, err
	}
	for _, f := range todo {
		r.sources[f.identity()] = true
	}
	r.output.files = append(r.output.files, files...)
	return r.output.files, nil
}

// explainMissing tells a file that was replaced and cleared meanwhile from one that is lost.
func (t *Table) explainMissing(ctx context.Context, missing error) error {
	before := t.snapshot.Version
	if err := t.refresh(ctx); err != nil {
		return err
	}
	if t.snapshot.Version != before {
		return ErrRace
	}
	return stored.Lost(missing)
}

// writeRows returns new files of the given layout that hold the rows of source.
func (t *Table) writeRows(ctx context.Context, source iter.Seq2[*batch.Batch, error], layout Layout) (files []File, err error) {
	buf := newBuffer(t)
	defer func() { buf.Close() }()
	flush := func() error {
		written, err := buf.write(ctx, layout.Schema, layout)
		buf.Close()
		files, buf = append(files, written...), newBuffer(t)
		return err
	}
	for rows, err := range pages(source, layout.Schema) {
		if err != nil {
			return nil, err
		}
		if err := buf.Add(rows); err != nil {
			return nil, err
		}
		if buf.Size() >= rewriteBuffer {
			if err := flush(); err != nil {
				return nil, err
			}
		}
	}
	err = flush()
	return files, err
}
