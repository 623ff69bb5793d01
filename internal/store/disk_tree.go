package store

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
)

// Walk implements [Store].
func (d *Disk) Walk(ctx context.Context, folder string) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		dir, err := d.path(ctx, folder)
		if err != nil {
			yield(Info{}, err)
			return
		}
		err = fs.WalkDir(os.DirFS(dir), ".", func(name string, e fs.DirEntry, err error) error {
			if err == nil && !e.IsDir() {
				var info fs.FileInfo
				if info, err = e.Info(); err == nil && !yield(Info{path.Join(folder, name), info.Size(), info.ModTime()}, nil) {
					return fs.SkipAll
				}
			}
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			return ctx.Err()
		})
		if err != nil {
			yield(Info{}, d.explain(err))
		}
	}
}

// Publish implements [Store], with a hard link.
func (d *Disk) Publish(ctx context.Context, from, to string, replace bool) error {
	source, err := d.path(ctx, from)
	if err != nil {
		return err
	}
	target, err := d.path(ctx, to)
	if err != nil {
		return err
	}
	dir := filepath.Dir(target)
	if err := d.makeFolder(dir); err != nil {
		return d.explain(err)
	}
	defer d.debt.addFolder(dir)
	linked := target
	if replace {
		linked = filepath.Join(dir, TempPrefix+rand.Text())
		defer os.Remove(linked) // a rename onto the same file leaves it
	}
	if err := d.link(source, linked); err != nil {
		if _, missing := d.Stat(ctx, from); errors.Is(missing, ErrNotFound) {
			return missing
		}
		return err
	}
	if replace {
		return d.explain(os.Rename(linked, target))
	}
	return nil
}
