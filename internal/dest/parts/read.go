package parts

import (
	"bytes"
	"context"
	"io"
	"iter"

	"landfall/internal/batch"
	"landfall/internal/fault"
	"landfall/internal/schema"
	"landfall/internal/store"
)

// smallFile is the size up to which a file is read in one request, and not column by column.
const smallFile = 4 << 20

// Read yields the rows that decode finds in a file, and ends at the first error. That is
// final if the fault is the file's and not the store's.
func Read(ctx context.Context, file store.Sized, decode func(io.ReaderAt) iter.Seq2[*batch.Batch, error]) iter.Seq2[*batch.Batch, error] {
	return func(yield func(*batch.Batch, error) bool) {
		source := &watchedReader{ReaderAt: file}
		var from io.ReaderAt = source
		if file.Size() <= smallFile {
			whole := make([]byte, file.Size())
			if _, _ = source.ReadAt(whole, 0); source.err != nil {
				yield(nil, source.err)
				return
			}
			from = bytes.NewReader(whole)
		}
		for rows, err := range decode(from) {
			switch {
			case err == nil:
				err = ctx.Err()
			case source.err != nil:
				err = source.err
			default:
				err = fault.Final("%w", err)
			}
			if !yield(rows, err) || err != nil {
				return
			}
		}
	}
}

// watchedReader remembers a failure of the store.
type watchedReader struct {
	io.ReaderAt
	err error
}

func (r *watchedReader) ReadAt(p []byte, offset int64) (int, error) {
	n, err := r.ReaderAt.ReadAt(p, offset)
	if err != nil && err != io.EOF && offset >= 0 {
		r.err = err
	}
	return n, err
}

// InFolders returns the columns that a file need not hold, as they are its partition values.
func InFolders(s *schema.Schema) (names []string) {
	for _, level := range s.PartitionBy {
		if !level.Derived() {
			names = append(names, level.Name)
		}
	}
	return names
}

// FillPartition fills those columns from a file's partition values.
func FillPartition(rows *batch.Batch, values []*string) error {
	count := rows.Slots
	defer func() { rows.Slots = count }()
	for i, level := range rows.Schema.PartitionBy[:min(len(values), len(rows.Schema.PartitionBy))] {
		if level.Derived() {
			continue
		}
		column := rows.Child(level.Name)
		column.Truncate(0)
		if values[i] == nil {
			continue
		}
		text := []byte(*values[i])
		// A value is added to the newest row, so each row takes a turn at being that.
		for rows.Slots = 1; rows.Slots <= count; rows.Slots++ {
			if !column.AddText(text) {
				return fault.Final("a file has the partition value %q, which is not a %s", text, column.Field.Type)
			}
		}
	}
	return nil
}
