package store

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"

	"landfall/internal/fault"
)

const (
	// parallelSyncs lets the file system serve many folders with one journal write.
	parallelSyncs = 16
	// manySyncs is from how many on the whole file system is synced instead. That is several
	// times faster for a thousand files, but also waits for what other programs have written.
	manySyncs = 64
)

// fileSystem is one that can be synced as a whole.
type fileSystem interface {
	holds(dir string) bool
	// sync fails if any write has failed since it was opened or last synced.
	sync() error
}

// debt is what a disk has written and not yet synced. Leaving folders to the next commit
// costs one sync per folder and commit, not one per file.
type debt struct {
	// whole returns nil where there is none. The disk's folder must exist.
	whole func() fileSystem

	mu          sync.Mutex
	folders     map[string]bool // that gained a name
	uncommitted int             // files begun
	files       bool            // some of those are not synced
	lost        error
}

func (d *debt) addFolder(dir string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.folders == nil {
		d.folders = map[string]bool{}
	}
	d.folders[dir] = true
}

// mayDefer reports whether an uncommitted file, about to be written in dir, may be added instead of synced.
func (d *debt) mayDefer(dir string) bool {
	d.mu.Lock()
	d.uncommitted++
	many := d.uncommitted > manySyncs
	d.mu.Unlock()
	return many && d.whole() != nil && d.whole().holds(dir)
}

// addFile comes after the file's last write.
func (d *debt) addFile(*os.File) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.files = true
	return nil
}

// settle holds the lock throughout, so that no commit overtakes the syncs of another.
func (d *debt) settle() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.lost == nil && (d.files || len(d.folders) > manySyncs && d.whole() != nil) {
		// The kernel reports a failed write once and drops its bytes, so a second try would pass.
		if err := d.whole().sync(); err != nil {
			d.lost = fault.WithHint(fault.Final("the disk failed to store files: %w", err),
				"Check the disk and start again, which resumes from the ledger.")
		}
		maps.DeleteFunc(d.folders, func(dir string, _ bool) bool { return d.whole().holds(dir) })
	}
	if d.files, d.uncommitted = false, 0; d.lost != nil {
		return d.lost
	}
	var group errgroup.Group
	group.SetLimit(parallelSyncs)
	for dir := range d.folders {
		group.Go(func() error { return syncFolder(dir) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	clear(d.folders)
	return nil
}

func syncFolder(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // it cannot sync a folder
	}
	f, err := os.Open(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // removed since, with all that there was to sync
	} else if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
