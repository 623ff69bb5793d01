package lake

import (
	"context"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/google/uuid"

	"landfall/internal/dest/lake/keyindex"
	"landfall/internal/keyed"
	"landfall/internal/schema"
	"landfall/internal/store"
)

// Mask is [Deletions] that an update has yet to store. A file of Update.Add that has one is
// new, or else a live file, which Update.Remove then holds as it was.
type Mask struct {
	Rows *roaring64.Bitmap
	id   string
}

// NewMask returns a mask of rows, which must not change afterwards.
func NewMask(rows *roaring64.Bitmap) *Mask { return &Mask{rows, uuid.NewString()} }

// ID implements [Deletions].
func (m *Mask) ID() string { return m.id }

// Count implements [Deletions].
func (m *Mask) Count() int64 { return int64(m.Rows.GetCardinality()) }

// Load implements [Deletions].
func (m *Mask) Load(context.Context, store.Store) (*roaring64.Bitmap, error) { return m.Rows, nil }

// keyedFile is a data file while a keyed commit is worked out.
type keyedFile struct {
	File
	live   bool              // in the table already
	dead   *roaring64.Bitmap // nil until needed
	masked bool              // dead is this commit's own, and holds more than Deletions
}

func (f *keyedFile) loadDead(ctx context.Context, st store.Store) (err error) {
	switch {
	case f.dead != nil:
	case f.Deletions == nil:
		f.dead = roaring64.New()
	default:
		if f.dead, err = f.Deletions.Load(ctx, st); err != nil {
			return fmt.Errorf("read the deletions of %q: %w", f.Path, err)
		}
	}
	return nil
}

// mask removes a row. The file's deletions must have been loaded.
func (f *keyedFile) mask(row uint64) {
	if !f.masked {
		f.dead, f.masked = f.dead.Clone(), true
	}
	f.dead.Add(row)
}

// addTo adds what became of the file to an update.
func (f *keyedFile) addTo(u *Update) {
	after := f.File
	if f.masked {
		after.Deletions = NewMask(f.dead)
	}
	if f.live && f.masked {
		u.Remove = append(u.Remove, f.File)
	}
	if f.masked && after.Deletions.Count() < f.Rows || !f.masked && !f.live {
		u.Add = append(u.Add, after)
	}
}

// whole returns the file with its deleted rows back, so that each is at its own place.
func (f File) whole() File {
	f.Deletions = nil
	return f
}

// keysOnly returns the file as having only its key and rank columns.
func (f File) keysOnly() File {
	all, values := f.Schema, f.Partition
	f.Schema, f.Partition = &schema.Schema{}, nil
	for _, field := range all.Fields {
		if field.Key > 0 || field.Own && field.Name == schema.RankColumn {
			f.Schema.Fields = append(f.Schema.Fields, field)
		}
	}
	for i, level := range all.PartitionBy {
		if slices.ContainsFunc(f.Schema.Fields, func(field schema.Field) bool { return field.Name == level.Name }) {
			f.Schema.PartitionBy, f.Partition = append(f.Schema.PartitionBy, level), append(f.Partition, values[i])
		}
	}
	return f
}

// indexName tells a file's keys from those of any other, or under any other primary key.
func (f File) indexName() string {
	name := fmt.Sprintf("%q %d", f.Path, f.Size)
	for _, field := range f.Schema.Key() {
		name += fmt.Sprintf(" %q", field.StoredName())
	}
	return name
}

func (t *Table) keysOf(ctx context.Context, f File) keyindex.Source {
	return keyindex.Source{Name: f.indexName(), Read: func(add func(key, rank []byte)) error {
		var key []byte
		for rows, err := range t.read(ctx, []File{f.whole().keysOnly()}) {
			if err != nil {
				return err
			}
			columns := keyed.ColumnsOf(rows)
			for row := range rows.Slots {
				key = columns.AppendKey(key[:0], row)
				add(key, columns.Rank(row))
			}
		}
		return nil
	}}
}
