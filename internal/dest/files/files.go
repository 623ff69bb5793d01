// Package files writes plain Parquet, JSON Lines and CSV files, exactly once, by way of
// package publish.
//
// A file appears whole, under a name that it keeps. Only an overwrite or a rollback removes
// or replaces one, and only one that the ledger lists and that is still as it was written.
package files

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"landfall/internal/dest"
	"landfall/internal/dest/parts"
	"landfall/internal/dest/publish"
	"landfall/internal/dest/stored"
	"landfall/internal/fault"
	"landfall/internal/option"
	"landfall/internal/record"
	"landfall/internal/schema"
	"landfall/internal/store"
)

// Table is the files of one prefix. It is a [dest.Table] and a [dest.Reader].
type Table struct {
	*publish.Table
	store    store.Store
	encoding encoding
	prefix   string
	asFound  bool
}

// Open returns the files at a location, as the named pipeline sees them. It does no I/O.
func Open(_ context.Context, options Options, pipeline string, _ *slog.Logger) (*Table, error) {
	// The store starts at the folder, so that its ledger holds however the two are split.
	if folder := options.folder(); folder != "" && options.Store.Location != "" {
		options.Store.Location = option.Location(strings.TrimRight(string(options.Store.Location), "/") + "/" + folder)
	}
	st, err := options.Store.Open()
	if err != nil {
		return nil, err
	}
	return New(st, options, pipeline), nil
}

// New returns the files in a store, which stands for the location and folder of options.
func New(st store.Store, options Options, pipeline string) *Table {
	t := &Table{store: st, encoding: options.encoding(), prefix: options.Prefix}
	t.Table = publish.New(st, stored.PlainFolder(options.Prefix), pipeline, publisher{st, options})
	t.Trim = t.trim
	return t
}

// Limits implements [dest.Table].
func (t *Table) Limits() schema.Limits {
	return schema.Limits{NoRewrite: true, NoEmptyPartition: true, PartitionsInNames: true}
}

// Check implements [dest.Table].
func (t *Table) Check(ctx context.Context) error {
	if log, err := t.store.List(ctx, "_delta_log", ""); err != nil {
		return err
	} else if len(log) > 0 {
		return fault.WithHint(fault.Usage("%s holds a Delta table, whose clean-up by other engines would delete plain files", t.store),
			"Choose another location, or set destination.type: delta.")
	}
	if err := t.store.Check(ctx, "."); err != nil {
		return err
	}
	return t.Table.Check(ctx)
}

// NewBuffer implements [dest.Table].
func (t *Table) NewBuffer() dest.Buffer {
	return &buffer{Buffer: t.newParts(), table: t}
}

type buffer struct {
	*parts.Buffer[encoder, publish.File]
	table    *Table
	stagedAt time.Time
}

// Upload implements [dest.EarlyBuffer].
func (b *buffer) Upload(ctx context.Context, s *schema.Schema) { _, _ = b.write(ctx, s) }

// Stage implements [dest.Buffer]. After a failure it goes on from the files that it finished.
func (b *buffer) Stage(ctx context.Context, _, next *schema.Schema, dead []record.DeadLetter) (dest.Staged, error) {
	files, err := b.write(ctx, next)
	if err != nil {
		return nil, fmt.Errorf("write rows: %w", err)
	}
	return b.table.Stage(ctx, b.stagedAt, files, dead)
}

func (b *buffer) write(ctx context.Context, next *schema.Schema) ([]publish.File, error) {
	if b.stagedAt.IsZero() {
		b.stagedAt = stored.Now()
	}
	return b.Write(ctx, next, func(ctx context.Context, p *parts.Part[encoder]) (publish.File, error) {
		if next.Widens(p.Schema) {
			return publish.File{}, fault.Final("a column was widened, which plain files do not allow")
		}
		return b.table.upload(ctx, p)
	})
}

// upload stages a file. Until its batch is recorded, its name is only its partition's folder.
func (t *Table) upload(ctx context.Context, p *parts.Part[encoder]) (publish.File, error) {
	body, err := p.Encoder.finish()
	if err != nil {
		return publish.File{}, fault.Final("%w", err)
	}
	f := publish.File{Name: p.Folder(), Size: body.Size(), Encoding: t.encoding.String(), Partition: p.Values}
	if f.Sum, err = sumOf(body); err != nil {
		return f, err
	}
	f.Staged, err = t.Upload(ctx, store.Uncommitted{Body: body})
	return f, err
}
