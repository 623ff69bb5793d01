package cli

import (
	"os"
	"runtime/debug"

	"landfall/internal/config"
	"landfall/internal/ops"
)

func limitMemory(pipelines ...*config.Pipeline) {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	limit := ops.MemoryLimit(pipelines...)
	debug.SetMemoryLimit(limit)
	// Huge pages are resident whole, which a small budget has no room for.
	if limit >= 256<<20 {
		useHugePages(int(min(limit/2, 256<<20)))
	}
}
