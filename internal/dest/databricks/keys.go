package databricks

import (
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"slices"
	"strconv"
	"time"

	"landfall/internal/batch"
	"landfall/internal/dest/databricks/workspace"
	"landfall/internal/dest/stored"
	"landfall/internal/dest/warehouse/held"
	"landfall/internal/dest/warehouse/merge"
	"landfall/internal/fault"
	"landfall/internal/keyed"
	"landfall/internal/schema"
)

const day = 24 * time.Hour

// folding works out what one flush does to a keyed table. The winners are decided here and not
// by the MERGE, which so sets each key's row to a fixed value however often it runs.
type folding struct {
	*planning
	*merge.Merge
	// into is nil if the table holds no row that a key could find.
	into   *description
	schema *schema.Schema
	key    []schema.Field
}

// merging plans a commit's changes to the table.
func (p *planning) merging(ctx context.Context) error {
	changes := &held.Rows{}
	for i, f := range p.attempt.flushes {
		if i == 0 && len(p.attempt.flushes) == 1 {
			changes = f.changes
			break
		}
		for c, err := range f.changes.Chunks(p.draft.Commit.Schema) {
			if err != nil {
				return err
			}
			changes.Add(c.Rows, c.Changes)
		}
	}
	if err := p.forget(ctx); err != nil {
		return err
	}
	return p.fold(ctx, changes, p.table)
}

// forget drops, once a day, what has been remembered for long enough.
func (p *planning) forget(ctx context.Context) error {
	if !p.Remembers || p.draft.HasLetters || stored.Now().Sub(p.Forgot) < day {
		return nil
	}
	p.Forgot = stored.Now().UTC()
	return p.session.change(ctx, forgetKeys(p.names.control("keys"), int(keyed.Memory/day)))
}

// fold makes p.Batch the merge of changes into a table, which may be nil.
func (p *planning) fold(ctx context.Context, changes *held.Rows, into *description) (err error) {
	if p.Batch = (plan{}); changes.Count() == 0 {
		return nil
	}
	if p.Truncates == nil {
		p.Truncates = keyed.Truncates{}
	}
	f := &folding{planning: p, schema: p.draft.Commit.Schema, key: spelled(p.draft.Commit.Schema.Key())}
	if into != nil && into.files > 0 && len(f.key) > 0 && !slices.ContainsFunc(f.key, func(k schema.Field) bool { return !into.has(k) }) {
		f.into = into
	}
	flush, err := merge.Read(changes, f.schema)
	if err != nil {
		return err
	}
	f.Merge = merge.New(flush, p.Truncates)
	if err := f.revisit(ctx); err != nil {
		return err
	}
	if err := f.readPast(ctx); err != nil {
		return err
	}
	if err := f.Decide(); err != nil {
		return err
	}
	if err := f.stageOutcome(ctx); err != nil {
		return err
	}
	p.draft.Baseless = append(p.draft.Baseless, f.Baseless...)
	return f.stageMemories(ctx)
}

func (f *folding) unlisted() bool { return !f.schema.Listed().Keyed() }

func (f *folding) stageKeys(ctx context.Context, keys ...batch.Seq) (string, error) {
	return f.stageFile(ctx, merge.KeySchema(f.schema), false, keys...)
}

// readPast asks for the rank of each key's row, and for what is remembered of it.
func (f *folding) readPast(ctx context.Context) error {
	if len(f.Past) == 0 || f.into == nil && !f.Remembers {
		return nil
	}
	file, err := f.stageKeys(ctx, f.Keys(merge.All))
	if err == nil && f.into != nil {
		ranked := !f.unlisted() && f.into.has(schema.KeyedFields()[0])
		err = f.scanRanks(ctx, selectRanks(f.into.name, ranked, f.url(file), f.key), func(past *keyed.Past, rank keyed.Rank, _ bool) {
			// A key has two rows only if somebody else added one. The higher counts.
			if past.HasRow = true; len(rank) > 0 && (past.Row == nil || rank.Compare(past.Row) > 0) {
				past.Row = rank
			}
		})
	}
	if err != nil || !f.Remembers {
		return err
	}
	return f.scanRanks(ctx, selectRemembered(f.names.control("keys"), f.Epoch, f.url(file)), func(past *keyed.Past, rank keyed.Rank, live bool) {
		if !live {
			past.Remembered = append(past.Remembered, rank)
		} else if past.HasRow && f.unlisted() {
			past.Row = rank
		}
	})
}

func (f *folding) scanRanks(ctx context.Context, statement string, visit func(past *keyed.Past, rank keyed.Rank, live bool)) error {
	return f.scan(ctx, statement, true, func(values []sql.NullString) error {
		n, err := strconv.Atoi(values[0].String)
		rank, hexErr := hex.DecodeString(values[1].String)
		if err != nil || hexErr != nil || n < 0 || n >= len(f.Past) {
			return fault.Final("Databricks answered with the rank of a key that was not asked for")
		}
		visit(&f.Past[n], rank, len(values) > 2 && values[2].String == "true")
		return nil
	})
}

// stageOutcome stages the new rows, and the keys whose rows go.
func (f *folding) stageOutcome(ctx context.Context) (err error) {
	goes := func(n int) bool { return f.Removes(n) && !f.Writes(n) }
	removes := f.Count(goes) > 0 || f.Truncated && f.into != nil
	if !removes && f.Count(f.Writes)+f.Count(f.Based) == 0 {
		return nil
	}
	rows := []batch.Seq{f.Rows(merge.All)}
	if f.Count(f.Based) > 0 {
		file, err := f.stageKeys(ctx, f.Keys(f.Based))
		if err != nil {
			return err
		}
		rows = append(rows, f.Build(f.bases(ctx, file)))
	}
	if err := f.stageRows(ctx, rows...); err != nil {
		return err
	}
	if f.Batch.Action = doMerge; removes {
		f.Batch.Removals, err = f.stageKeys(ctx, f.Keys(goes), f.truncated(ctx))
	}
	return err
}

// bases yields one row for each key in a staged file. A MERGE fails if it has two for a key.
func (f *folding) bases(ctx context.Context, file string) batch.Seq {
	statement := selectJSON(f.into, columnsOf(f.schema), joinKeys(f.url(file), f.key), merge.NumberColumn)
	met := map[int64]bool{}
	return picked(f.read(ctx, merge.BaseSchema(f.schema), statement, true), func(rows *batch.Batch, row int32) bool {
		n := rows.Child(merge.NumberColumn).Ints[row]
		first := !met[n]
		met[n] = true
		return first
	})
}

// picked yields copies of the rows that pick picks.
func picked(source batch.Seq, pick func(rows *batch.Batch, row int32) bool) batch.Seq {
	return batch.Map(source, func(rows *batch.Batch) (*batch.Batch, error) {
		var places []int32
		for row := range rows.Slots {
			if pick(rows, row) {
				places = append(places, row)
			}
		}
		some := batch.New(rows.Schema)
		some.Append(rows, places)
		return some, nil
	})
}

// stageMemories stages what the control table of keys is to hold.
func (f *folding) stageMemories(ctx context.Context) (err error) {
	if remembered := f.Remembered(); remembered.Rows() > 0 {
		f.Batch.Remembered, err = f.stageFile(ctx, merge.RankSchema(), false, batch.One(remembered))
	}
	if err == nil && f.unlisted() && f.Count(f.Writes) > 0 {
		f.Batch.Ranks, err = f.stageFile(ctx, merge.RankSchema(), false, batch.One(f.Ranks()))
	}
	if err != nil || f.Remembers || f.Batch.Remembered+f.Batch.Ranks == "" {
		return err
	}
	f.Remembers, f.Forgot = true, stored.Now().UTC()
	if err := f.session.change(ctx, createKeys(f.names.control("keys"))); !errors.Is(err, workspace.ErrExists) {
		return err
	}
	return nil
}
