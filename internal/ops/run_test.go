package ops

import (
	"context"
	"errors"
	"slices"
	"testing"

	"landfall/internal/config"
	"landfall/internal/engine"
	"landfall/internal/fault"
	"landfall/internal/format"
	"landfall/internal/option"
	"landfall/internal/record"
	"landfall/internal/source"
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

// oneTopic is a source that has one topic.
type oneTopic struct {
	source.Source
	name string
}

func (s oneTopic) Survey(context.Context) (source.Survey, error) {
	return source.Survey{ClusterID: "c", Partitions: map[record.Partition]source.Span{{Topic: s.name}: {}}}, nil
}

func TestLaterTopicIsReadInOneWay(t *testing.T) {
	var all readers
	survey := func(value, topic string) error {
		_, err := admitted{oneTopic{name: topic}, &config.Pipeline{Format: format.Options{Value: value}}, &all}.Survey(t.Context())
		return err
	}
	if err := errors.Join(survey("json", "a"), survey("text", "b"), survey("json", "later"), survey("json", "later")); err != nil {
		t.Fatal(err)
	}
	if err := survey("text", "later"); !errors.Is(err, fault.ErrUsage) {
		t.Errorf("a second format gave %v", err)
	}
}
