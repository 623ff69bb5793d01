// Package harness is what the benchmark programs share: how they start and end, and which binary they time.
package harness

import (
	"context"
	"flag"
	"log"
	"os"
	"os/signal"
	"syscall"

	"landfall/integration/rig"
)

var prebuilt = flag.String("landfall", "", "time this `binary` instead of building one")

// Benchmark runs until it is done or ctx is interrupted. Its scratch folder is then removed.
type Benchmark func(ctx context.Context, scratch string) error

// Main parses the flags and runs b. It exits if b fails.
func Main(name string, b Benchmark) {
	log.SetFlags(0)
	flag.Parse()
	if err := b.run(); err != nil {
		log.Fatal(name, ": ", err)
	}
}

func (b Benchmark) run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	scratch, err := os.MkdirTemp("", "landfall-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	return b(ctx, scratch)
}

// Landfall returns the binary that -landfall names, or else builds one in dir.
func Landfall(dir string) (string, error) {
	if *prebuilt != "" {
		return *prebuilt, nil
	}
	return rig.Build("./cmd/landfall", dir)
}
