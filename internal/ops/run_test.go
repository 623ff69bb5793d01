package ops

import (
	"slices"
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
	few := []*config.Pipeline{with(512 * mib), with(1024 * mib), with(512 * mib)}
	shares, turns := shareMemory(few)
	if limit := MemoryLimit(few...); !slices.Equal(shares, []option.Size{256 * mib, 512 * mib, 256 * mib}) || turns != nil || limit > 1024*mib || limit < 900*mib {
		t.Errorf("shares %s, limit %d, turns %v", shares, limit, turns)
	}
	for _, memory := range []option.Size{64 * mib, 100 * mib, 512 * mib, 2000 * mib} {
		shares, turns := shareMemory(slices.Repeat([]*config.Pipeline{with(memory)}, 200))
		if turns.Count() == 0 || shares[0] < 64*mib || shares[0]*option.Size(turns.Count()) > memory {
			t.Errorf("200 pipelines in %s got %d turns of %s", memory, turns.Count(), shares[0])
		}
	}
}
