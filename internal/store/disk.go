package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"landfall/internal/fault"
)

// Disk is a folder on a file system that has hard links.
type Disk struct {
	root string
	debt debt
}

// NewDisk returns the store in a folder, which the first write makes.
func NewDisk(root string) *Disk {
	root = filepath.Clean(root)
	return &Disk{root: root, debt: debt{whole: sync.OnceValue(func() fileSystem { return fileSystemOf(root) })}}
}

func (d *Disk) String() string { return d.root }

func (d *Disk) path(ctx context.Context, name string) (string, error) {
	local := filepath.FromSlash(name)
	if !filepath.IsLocal(local) {
		return "", fault.Final("%q is outside %s", name, d.root)
	}
	return filepath.Join(d.root, local), ctx.Err()
}

// Get implements [Store].
func (d *Disk) Get(ctx context.Context, name string) ([]byte, error) {
	file, err := d.path(ctx, name)
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(file)
	return data, d.explainRead(err)
}

type openFile struct {
	*os.File
	size int64
}

func (f openFile) Size() int64 { return f.size }

// Open implements [Store].
func (d *Disk) Open(ctx context.Context, name string) (Object, error) {
	file, err := d.path(ctx, name)
	if err != nil {
		return nil, err
	}
	f, err := os.Open(file)
	if err != nil {
		return nil, d.explainRead(err)
	}
	info, err := f.Stat()
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return openFile{f, info.Size()}, nil
}

// Stat implements [Store].
func (d *Disk) Stat(ctx context.Context, name string) (Info, error) {
	file, err := d.path(ctx, name)
	if err != nil {
		return Info{}, err
	}
	info, err := os.Stat(file)
	if err != nil {
		return Info{}, d.explainRead(err)
	}
	return Info{name, info.Size(), info.ModTime()}, nil
}

// List implements [Store].
func (d *Disk) List(ctx context.Context, folder, after string) ([]Info, error) {
	dir, err := d.path(ctx, folder)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, d.explain(err)
	}
	var found []Info
	for _, e := range entries {
		if e.Name() <= after || e.IsDir() || strings.HasPrefix(e.Name(), TempPrefix) {
			continue
		}
		if info, err := e.Info(); err == nil {
			found = append(found, Info{path.Join(folder, e.Name()), info.Size(), info.ModTime()})
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, d.explain(err)
		}
	}
	return found, nil
}

// Put implements [Store].
func (d *Disk) Put(ctx context.Context, name string, body io.Reader) error {
	file, err := d.path(ctx, name)
	if err != nil {
		return err
	}
	dir := filepath.Dir(file)
	temp, err := d.writeTemp(dir, body)
	if err != nil {
		return d.explain(err)
	}
	if err := os.Rename(temp, file); err != nil {
		_ = os.Remove(temp)
		return d.explain(err)
	}
	d.debt.addFolder(dir)
	return nil
}

// Create implements [Store]. Unlike a rename, a link never replaces its target.
func (d *Disk) Create(ctx context.Context, name string, body []byte) error {
	file, temp, err := d.prepare(ctx, name, body)
	if err != nil {
		return err
	}
	defer os.Remove(temp)
	if err := d.link(temp, file); err != nil {
		return err
	}
	// Not explained, and so never final: the file is there by now.
	return syncFolder(filepath.Dir(file))
}

// prepare writes body beside the named file, and makes all earlier writes durable. The caller removes temp.
func (d *Disk) prepare(ctx context.Context, name string, body []byte) (file, temp string, err error) {
	if file, err = d.path(ctx, name); err != nil {
		return "", "", err
	}
	if temp, err = d.writeTemp(filepath.Dir(file), bytes.NewReader(body)); err != nil {
		return "", "", d.explain(err)
	}
	if err := d.debt.settle(); err != nil {
		_ = os.Remove(temp)
		return "", "", d.explain(err)
	}
	return file, temp, nil
}

func (d *Disk) link(temp, file string) error {
	err := os.Link(temp, file)
	switch {
	case errors.Is(err, fs.ErrExist):
		return fmt.Errorf("%s: %w", file, ErrExists)
	case errors.Is(err, errors.ErrUnsupported), errors.Is(err, syscall.EPERM):
		return fault.WithHint(fault.Final("the file system of %s has no hard links, which safe commits need: %w", d.root, err),
			"Choose a location on another disk.")
	}
	return d.explain(err)
}

// Delete implements [Store].
func (d *Disk) Delete(ctx context.Context, name string) error {
	file, err := d.path(ctx, name)
	if err != nil {
		return err
	}
	if err := os.Remove(file); !errors.Is(err, fs.ErrNotExist) {
		return d.explain(err)
	}
	return nil
}

// Check implements [Store]. For a folder that is yet to be made, it tries the nearest one above.
func (d *Disk) Check(ctx context.Context, folder string) error {
	dir, err := d.path(ctx, folder)
	if err != nil {
		return err
	}
	if missing := missingFolders(dir); len(missing) > 0 {
		dir = filepath.Dir(missing[0])
	}
	temp, err := d.writeTemp(dir, strings.NewReader("check"))
	if err != nil {
		return d.explain(err)
	}
	defer os.Remove(temp)
	if err := d.link(temp, temp+"-link"); err != nil {
		return err
	}
	return d.explain(os.Remove(temp + "-link"))
}
