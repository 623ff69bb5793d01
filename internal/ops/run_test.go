package ops

import (
	"testing"

	"landfall/internal/config"
	"landfall/internal/engine"
	"landfall/internal/option"
)

func TestPipelinesShareTheLargestMemorySetting(t *testing.T) {
	const mib = 1 << 20
	with := func(memory option.Size) *config.Pipeline {
		return &config.Pipeline{Engine: engine.Options{Memory: memory}}
	}
	large, small, other := with(1024*mib), with(512*mib), with(512*mib)
	limit, err := ShareMemory(small, large, other)
	if err != nil || large.Engine.Memory != 512*mib || small.Engine.Memory != 256*mib || limit > 1024*mib || limit < 900*mib {
		t.Errorf("shares %s and %s, limit %d, %v", large.Engine.Memory, small.Engine.Memory, limit, err)
	}
	alone := with(100 * mib)
	if _, err := ShareMemory(alone); err != nil || alone.Engine.Memory != 100*mib {
		t.Errorf("one pipeline got %s, %v", alone.Engine.Memory, err)
	}
}
