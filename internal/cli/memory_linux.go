package cli

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// useHugePages asks for huge pages under the next size bytes of heap, which Go itself
// does not. Where the kernel gives them only on request, page faults are otherwise up
// to a tenth of a load's time. The range is not touched, so it takes no memory yet.
func useHugePages(size int64) {
	_ = unix.Madvise(make([]byte, size), unix.MADV_HUGEPAGE) // only a hint
	runtime.GC()                                             // frees the range for use
}
