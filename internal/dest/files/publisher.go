package files

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"strings"

	"landfall/internal/dest"
	"landfall/internal/dest/publish"
	"landfall/internal/fault"
	"landfall/internal/store"
)

// summedBytes is how much of a file's end its sum covers, so that checking it takes one short read.
const summedBytes = 64 << 10

// publisher is a [publish.Publisher] that gives staged files their names in the same store.
type publisher struct {
	store   store.Store
	options Options
}

func dashed(prefix string) string {
	if prefix == "" {
		return ""
	}
	return prefix + "-"
}

// Prepare names the files. Parts count from 1 in each folder.
func (p publisher) Prepare(ctx context.Context, b *publish.Batch, removed []publish.File) error {
	// Replayed dead letters add to a replace's files, and so must not take their names.
	root, stem, replacing := "", dashed(p.options.Prefix), b.Alone && p.options.Strategy == dest.Replace
	if stem == "" && p.options.folder() == "" {
		root = b.TableID + "/"
	}
	if !replacing {
		stem += strings.Replace(b.Time.Format("20060102150405.000-"), ".", "", 1)
	}
	parts := map[string]int{}
	for i, f := range b.Files {
		// Two folders may be one on a disk that ignores case.
		folder := strings.ToLower(f.Name)
		parts[folder]++
		b.Files[i].Name = fmt.Sprintf("%s%s%spart%d%s", root, f.Name, stem, parts[folder], p.options.encoding().extension())
	}
	if !replacing || p.options.Overwrite {
		return nil
	}
	// Without a time in them, these names may well be taken. Refusing now leaves all as it was.
	ours := byName(removed)
	return publish.Each(ctx, b.Files, func(ctx context.Context, f publish.File) error {
		found, err := p.look(ctx, f.Name, ours[f.Name]...)
		if found == foreign {
			return p.refuse(f)
		}
		return err
	})
}

// Publish implements [publish.Publisher].
func (p publisher) Publish(ctx context.Context, b *publish.Batch, removed []publish.File) error {
	ours := byName(removed)
	return publish.Each(ctx, b.Files, func(ctx context.Context, f publish.File) error {
		failure := p.store.Publish(ctx, f.Staged, f.Name, false)
		if !errors.Is(failure, store.ErrExists) && !errors.Is(failure, store.ErrNotFound) {
			return failure
		}
		earlier := ours[f.Name]
		found, err := p.look(ctx, f.Name, append([]publish.File{f}, earlier...)...)
		switch {
		case err != nil:
			return err
		case found == own && len(earlier) == 0: // an earlier one could have the same sum
			return nil
		case errors.Is(failure, store.ErrNotFound):
			return failure
		case found == foreign && !p.options.Overwrite:
			return p.refuse(f)
		}
		return p.store.Publish(ctx, f.Staged, f.Name, true)
	})
}

// Withdraw spares a file that somebody has changed, or put in the place of ours.
func (p publisher) Withdraw(ctx context.Context, files []publish.File) error {
	return publish.Each(ctx, files, func(ctx context.Context, f publish.File) error {
		if found, err := p.look(ctx, f.Name, f); found != own {
			return err
		}
		return p.store.Delete(ctx, f.Name)
	})
}

func (p publisher) refuse(f publish.File) error {
	return fault.WithHint(fault.Final("%s already holds %s, which this pipeline did not write or which was changed since", p.store, f.Name),
		"Move it away, or set destination.overwrite: true to write over it.")
}

func byName(files []publish.File) map[string][]publish.File {
	named := map[string][]publish.File{}
	for _, f := range files {
		named[f.Name] = append(named[f.Name], f)
	}
	return named
}

type finding int

const (
	nothing finding = iota
	own
	foreign
)

// look says whether the file of a name is one of ours. With an error, it finds nothing.
func (p publisher) look(ctx context.Context, name string, ours ...publish.File) (finding, error) {
	object, err := p.store.Open(ctx, name)
	var sum uint32
	if err == nil {
		defer object.Close()
		sum, err = sumOf(object)
	}
	if errors.Is(err, store.ErrNotFound) {
		return nothing, nil
	} else if err != nil {
		return nothing, err
	}
	for _, f := range ours {
		if f.Size == object.Size() && f.Sum == sum {
			return own, nil
		}
	}
	return foreign, nil
}

func sumOf(file store.Sized) (uint32, error) {
	tail := make([]byte, min(file.Size(), summedBytes))
	_, err := io.ReadFull(io.NewSectionReader(file, file.Size()-int64(len(tail)), summedBytes), tail)
	return crc32.ChecksumIEEE(tail), err
}
