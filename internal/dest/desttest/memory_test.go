package desttest

import (
	"testing"

	"landfall/internal/dest"
)

func TestMemoryMeetsTheContract(t *testing.T) {
	Run(t, func(*testing.T) Open {
		var m Memory
		return func(pipeline string) dest.Table { return m.Open(pipeline) }
	})
}
