package lake

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"landfall/internal/batch"
	"landfall/internal/dest/parts"
	"landfall/internal/dest/stored"
	"landfall/internal/fault"
	"landfall/internal/keyed"
	"landfall/internal/parquet"
	"landfall/internal/schema"
	"landfall/internal/store"
)

// keysFolder holds remembered deletes, and changes between their staging and their commit.
const keysFolder = "_landfall/keys"

// pending is changes whose outcome depends on what the table holds. They wait in a file,
// so that a commit of many flushes holds one at a time.
type pending struct {
	schema *schema.Schema
	writer *parquet.Writer
}

// pendingSchema is the table's columns, all optional, and then each row's operation and
// what a patch needs. No column of a table has a control character in its name.
func pendingSchema(table *schema.Schema) *schema.Schema {
	fields := slices.Clone(table.Fields)
	for i := range fields {
		fields[i].Required = false
	}
	return &schema.Schema{Fields: append(fields,
		schema.NewField("\x01op", schema.Type{Kind: schema.Int}), schema.NewField("\x01partial", schema.Type{Kind: schema.Binary}))}
}

func changeColumns(rows *batch.Batch) (ops, partials *batch.Column) {
	last := len(rows.Children) - 1
	return rows.Children[last-1], rows.Children[last]
}

// storedPartial keeps header names as bytes too, since JSON would mend those that are not UTF-8.
type storedPartial struct {
	*keyed.Partial
	Headers [][]byte
}

func newPending(table *schema.Schema) *pending {
	s := pendingSchema(table)
	return &pending{s, parquet.NewWriter(s)}
}

// add takes events whose values are in rows. Many goroutines may call it at once.
func (p *pending) add(rows *batch.Batch, events []keyed.Event) error {
	wide, err := parts.Convert(rows, p.schema)
	if err != nil {
		return err
	}
	places := make([]int32, len(events))
	for i, e := range events {
		places[i] = e.Row
	}
	picked := batch.New(p.schema)
	picked.Append(wide, places)
	ops, partials := changeColumns(picked)
	for i, e := range events {
		ops.At, ops.Ints = append(ops.At, int32(i)), append(ops.Ints, int64(e.Op))
		if e.Partial == nil {
			continue
		}
		partial := storedPartial{Partial: e.Partial}
		for _, h := range e.Partial.Letter.Record.Headers {
			partial.Headers = append(partial.Headers, []byte(h.Key))
		}
		text, err := json.Marshal(partial)
		if err != nil {
			return fault.Final("%w", err)
		}
		partials.At = append(partials.At, int32(i))
		partials.AppendBytes(text)
	}
	p.writer.Add(picked)
	return nil
}

func (p *pending) write(ctx context.Context, st store.Store) (*File, error) {
	return writeKeysFile(ctx, st, "pending", p.writer, p.schema)
}

func writeKeysFile(ctx context.Context, st store.Store, kind string, w *parquet.Writer, s *schema.Schema) (*File, error) {
	file, err := w.Finish(s)
	if err != nil {
		return nil, fault.Final("%w", err)
	}
	f := &File{Path: fmt.Sprintf("%s/%s-%s.parquet", keysFolder, kind, uuid.NewString()), Size: file.Size, Schema: s}
	return f, st.Put(ctx, f.Path, file.Reader())
}

// readPending returns the events of a file. Their rows begin with the columns of table.
func readPending(ctx context.Context, st store.Store, f File, table *schema.Schema) (events []keyed.Event, err error) {
	s := pendingSchema(table)
	for rows, err := range ReadParquet(ctx, st, f) {
		if err == nil {
			rows, err = parts.Convert(rows.Clone(), s)
		}
		if err != nil {
			return nil, err
		}
		changes, err := readChanges(rows)
		if err != nil {
			return nil, stored.Damaged(f.Path, err)
		}
		more, err := keyed.Events(rows, changes)
		if err != nil {
			return nil, err
		}
		events = append(events, more...)
	}
	return events, nil
}

func readChanges(rows *batch.Batch) ([]keyed.Change, error) {
	ops, partials := changeColumns(rows)
	changes := make([]keyed.Change, rows.Rows())
	for i, op := range ops.Ints {
		changes[i].Op = keyed.Op(op)
	}
	for i, row := range partials.At {
		var partial storedPartial
		if err := json.Unmarshal(partials.BytesAt(i), &partial); err != nil {
			return nil, err
		}
		for j, name := range partial.Headers {
			partial.Letter.Record.Headers[j].Key = string(name)
		}
		changes[row].Partial = partial.Partial
	}
	partials.At, partials.Starts, partials.Bytes = nil, nil, nil
	return changes, nil
}
