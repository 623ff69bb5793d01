package ops

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"landfall/internal/config"
	"landfall/internal/engine"
	"landfall/internal/fault"
	"landfall/internal/option"
)

// MemoryLimit is the limit that the Go runtime should keep to while it runs pipelines.
// They share the largest of their memory settings.
func MemoryLimit(pipelines ...*config.Pipeline) int64 {
	return engine.Options{Memory: budget(pipelines)}.GoMemoryLimit()
}

func budget(pipelines []*config.Pipeline) (largest option.Size) {
	for _, p := range pipelines {
		largest = max(largest, p.Engine.Memory)
	}
	return largest
}

// shareMemory returns the memory of each pipeline's runs. A few tables each get a part, in
// proportion to their settings. Where that leaves one too little, or they are many, they take turns.
func shareMemory(pipelines []*config.Pipeline) ([]option.Size, *engine.Turns) {
	var asked float64
	for _, p := range pipelines {
		asked += float64(p.Engine.Memory)
	}
	whole, shares := budget(pipelines), make([]option.Size, len(pipelines))
	for i, p := range pipelines {
		shares[i] = option.Size(float64(p.Engine.Memory) * (float64(whole) / asked))
		if p.Routed() || (engine.Options{Memory: shares[i]}).Validate() != nil {
			turns, each := engine.NewTurns(whole)
			return slices.Repeat([]option.Size{each}, len(pipelines)), turns
		}
	}
	return shares, nil
}

// spareLetterTopics keeps each pipeline's pattern from the dead-letter topics of the others.
func spareLetterTopics(pipelines []*config.Pipeline) {
	var all []string
	for _, p := range pipelines {
		all = append(all, p.Source.Kafka.Spared...)
	}
	for _, p := range pipelines {
		p.Source.Kafka.Spared = all
	}
}

// distinct refuses two pipelines that would take one ledger for their own.
func distinct(pipelines []*config.Pipeline) error {
	for i, p := range pipelines {
		for _, q := range pipelines[:i] {
			if p.Name == q.Name && p.Destination.Place() == q.Destination.Place() {
				err := fault.Usage("%s and %s both write to %s as the pipeline %q", q.File, p.File, p.Destination, p.Name)
				return fault.WithHint(err, "Give each its own name, or its own location.")
			}
		}
	}
	return nil
}

// consistent refuses pipelines that disagree on how a topic is written, as one of them
// must then be wrong. Where a cluster does not answer, it goes by what the settings name.
func consistent(ctx context.Context, pipelines []*config.Pipeline) error {
	const patience = 10 * time.Second
	if len(pipelines) == 1 || !slices.ContainsFunc(pipelines, func(p *config.Pipeline) bool { return p.Routed() || !p.ReadsLike(pipelines[0]) }) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	readers := map[[2]string]*config.Pipeline{}
	for _, p := range pipelines {
		cluster, topics, err := selected(ctx, p)
		if err != nil {
			topics = p.Source.Kafka.Named()
		}
		for _, topic := range topics {
			reader, key := p, [2]string{cmp.Or(cluster, fmt.Sprint(p.Source.Kafka.Brokers)), topic}
			if p.Routed() {
				if reader, err = p.ForTopic(topic); err != nil {
					continue // its run reports that
				}
			}
			if first := cmp.Or(readers[key], reader); !first.ReadsLike(reader) {
				return fault.WithHint(fault.Usage("%s and %s are inconsistent: both read the topic %s, with different format or cdc settings", first.File, p.File, topic),
					"Give both the same settings under format, and the same cdc.")
			}
			readers[key] = reader
		}
	}
	return nil
}
