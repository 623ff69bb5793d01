package cli

import (
	"os"
	"runtime"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// useHugePages asks for huge pages under the next size bytes of heap, which Go itself
// does not. Where the kernel gives them only on request, page faults are otherwise up
// to a tenth of a load's time.
func useHugePages(size int) {
	// Unlike make, Grow never clears what it takes, so the range is not yet resident.
	var room strings.Builder
	room.Grow(size)
	room.WriteByte(0)
	heap := unsafe.Slice(unsafe.StringData(room.String()), size)
	pastPage := -uintptr(unsafe.Pointer(&heap[0])) % uintptr(os.Getpagesize())
	_ = unix.Madvise(heap[pastPage:], unix.MADV_HUGEPAGE) // only a hint
	runtime.GC()                                          // frees the range for use
}
