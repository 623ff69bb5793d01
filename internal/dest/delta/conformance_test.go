package delta

import (
	"log/slog"
	"testing"

	"landfall/internal/dest"
	"landfall/internal/dest/desttest"
	"landfall/internal/store"
)

func TestConforms(t *testing.T) {
	desttest.Run(t, func(t *testing.T) desttest.Open {
		dir := t.TempDir()
		return func(pipeline string) dest.Table {
			return New(unsynced{store.NewDisk(dir)}, pipeline, slog.New(slog.DiscardHandler))
		}
	})
}
