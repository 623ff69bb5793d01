package store

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"
	"testing"

	"landfall/internal/fault"
)

// notedFileSystem holds every folder but those named "mounted".
type notedFileSystem struct{ onSync func() error }

func (notedFileSystem) holds(dir string) bool { return !strings.HasSuffix(dir, "mounted") }
func (n notedFileSystem) sync() error         { return n.onSync() }

func diskOn(t *testing.T, onSync func() error) *Disk {
	d := NewDisk(t.TempDir())
	d.debt.whole = func() fileSystem { return notedFileSystem{onSync} }
	return d
}

func uncommitted() io.Reader { return Uncommitted{strings.NewReader("rows")} }

func putMany(t *testing.T, d *Disk, n int, name string, body func() io.Reader) {
	t.Helper()
	for i := range n {
		if err := d.Put(t.Context(), fmt.Sprintf(name, i), body()); err != nil {
			t.Fatal(err)
		}
	}
}

func TestOnlyManySyncsBecomeOneAndItComesBeforeTheCommit(t *testing.T) {
	read := func() io.Reader { return strings.NewReader("read at once") }
	for _, c := range []struct {
		files int
		name  string
		body  func() io.Reader
		want  int
	}{
		{manySyncs, "data/%d", uncommitted, 0},
		{manySyncs + 1, "data/%d", uncommitted, 1},
		{manySyncs + 1, "mounted/%d", uncommitted, 0},
		{manySyncs + 1, "data/%d", read, 0},
		{manySyncs + 1, "%d/data", read, 1},
	} {
		var d *Disk
		syncs := 0
		d = diskOn(t, func() error {
			if _, err := d.Stat(t.Context(), "first"); !errors.Is(err, ErrNotFound) {
				t.Errorf("%d of %s: the commit came before the sync", c.files, c.name)
			}
			syncs++
			return nil
		})
		putMany(t, d, c.files, c.name, c.body)
		err := d.Create(t.Context(), "first", nil)
		putMany(t, d, 1, "later/%d", uncommitted)
		if err := errors.Join(err, d.Create(t.Context(), "second", nil)); err != nil || syncs != c.want {
			t.Errorf("%d of %s: %d syncs (%v), want %d", c.files, c.name, syncs, err, c.want)
		}
	}
}

func TestNothingCommitsAfterAFailedSync(t *testing.T) {
	failure := error(syscall.EIO)
	d := diskOn(t, func() error { return failure })
	putMany(t, d, manySyncs+1, "data/%d", uncommitted)
	created := d.Create(t.Context(), "commit", nil)
	failure = nil
	_, swapped := d.Swap(t.Context(), "commit", nil, "")
	for _, err := range []error{created, swapped} {
		if !errors.Is(err, fault.ErrFinal) || !errors.Is(err, syscall.EIO) {
			t.Errorf("got %v, want the disk's error, as final", err)
		}
	}
	if _, err := d.Stat(t.Context(), "commit"); !errors.Is(err, ErrNotFound) {
		t.Errorf("the commit is there: %v", err)
	}
}

func TestManyUncommittedFilesAreWholeOnTheRealDisk(t *testing.T) {
	d := NewDisk(t.TempDir())
	putMany(t, d, 2*manySyncs, "%d/data", uncommitted)
	if err := d.Create(t.Context(), "commit", nil); err != nil {
		t.Fatal(err)
	}
	for i := range 2 * manySyncs {
		if data, err := d.Get(t.Context(), fmt.Sprint(i, "/data")); string(data) != "rows" {
			t.Fatalf("file %d holds %q (%v)", i, data, err)
		}
	}
}
