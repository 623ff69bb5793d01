package store

import (
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// localFileSystem keeps a folder open, as syncfs(2) reports the failures since that was opened.
type localFileSystem struct {
	folder *os.File
	device uint64
}

// fileSystemOf returns nil where syncfs is weaker than a sync of each file: on network and
// FUSE file systems it may not reach the server, and older kernels leave failures unreported.
func fileSystemOf(dir string) fileSystem {
	var kind unix.Statfs_t
	if unix.Statfs(dir, &kind) != nil || kind.Type != unix.EXT4_SUPER_MAGIC && kind.Type != unix.XFS_SUPER_MAGIC || !kernelFrom(5, 17) {
		return nil
	}
	device, ok := deviceOf(dir)
	folder, err := os.Open(dir)
	if !ok || err != nil {
		return nil
	}
	return localFileSystem{folder, device}
}

func kernelFrom(version ...int) bool {
	var system unix.Utsname
	var major, minor int
	_ = unix.Uname(&system) // a failure here leaves version 0
	_, _ = fmt.Sscanf(unix.ByteSliceToString(system.Release[:]), "%d.%d", &major, &minor)
	return slices.Compare([]int{major, minor}, version) >= 0
}

func deviceOf(dir string) (device uint64, ok bool) {
	var stat unix.Stat_t
	ok = unix.Stat(dir, &stat) == nil
	return stat.Dev, ok
}

func (l localFileSystem) holds(dir string) bool {
	device, ok := deviceOf(dir)
	return ok && device == l.device
}

func (l localFileSystem) sync() error {
	if err := unix.Syncfs(int(l.folder.Fd())); err != nil {
		return err
	}
	return l.folder.Sync() // ext4 without a journal writes its last blocks after it has flushed the drive's cache
}
