package store

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// writeTemp writes a hidden file in dir, making dir if need be. It is synced, now or with the debt.
func (d *Disk) writeTemp(dir string, body io.Reader) (string, error) {
	if err := d.makeFolder(dir); err != nil {
		return "", err
	}
	finish := (*os.File).Sync
	if uncommitted, ok := body.(Uncommitted); ok {
		if body = uncommitted.Body; d.debt.mayDefer(dir) {
			finish = d.debt.addFile
		}
	}
	temp := filepath.Join(dir, TempPrefix+rand.Text())
	f, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return "", err
	}
	if err = copyToFile(f, body); err == nil {
		err = finish(f)
	}
	if err := errors.Join(err, f.Close()); err != nil {
		_ = os.Remove(temp)
		return "", err
	}
	return temp, nil
}

// missingFolders returns those of dir and its parents that do not exist, outermost first.
func missingFolders(dir string) (missing []string) {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		missing = append(missing, dir)
	}
	slices.Reverse(missing)
	return missing
}

func (d *Disk) makeFolder(dir string) error {
	missing := missingFolders(dir)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	for _, made := range missing {
		d.debt.addFolder(filepath.Dir(made))
	}
	return nil
}
