package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"landfall/internal/config"
	"landfall/internal/fault"
	"landfall/internal/kafka"
)

// router sorts the topics of a routed pipeline into tables.
type router struct {
	pipeline *config.Pipeline
	seen     map[string]bool
	byPlace  map[string]*config.Pipeline
	// mu guards each table's Only, which is replaced as topics appear.
	mu sync.Mutex
}

func newRouter(p *config.Pipeline) *router {
	return &router{pipeline: p, seen: map[string]bool{}, byPlace: map[string]*config.Pipeline{}}
}

// add routes the topics that are new. It returns the tables that are, and an error for
// each topic that can have none.
func (r *router) add(topics []string) (fresh []*config.Pipeline, errs []error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, topic := range topics {
		if r.seen[topic] {
			continue
		}
		r.seen[topic] = true
		table, err := r.pipeline.ForTopic(topic)
		if err != nil {
			errs = append(errs, fmt.Errorf("topic %s: %w", topic, err))
			continue
		}
		switch first := r.byPlace[table.Destination.Place()]; {
		case first == nil:
			r.byPlace[table.Destination.Place()], fresh = table, append(fresh, table)
		case first.WritesLike(table):
			first.Only = slices.Sorted(slices.Values(append(table.Only, first.Only...)))
		default:
			errs = append(errs, fault.WithHint(fault.Usage("topic %s: it goes to %s, as %s does, but with other settings", topic, table.Destination, first.Only[0]),
				"Give them the same overrides, or each its own table, as with {topic} in the location."))
		}
	}
	return fresh, errs
}

func (r *router) topicsOf(table *config.Pipeline) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return table.Only
}

// Tables returns the pipeline of each of p's tables, and the errors of the topics that can
// have none. It asks Kafka only if p routes the topics of a pattern.
func Tables(ctx context.Context, p *config.Pipeline) ([]*config.Pipeline, error) {
	if !p.Routed() {
		return []*config.Pipeline{p}, nil
	}
	topics := p.Source.Kafka.Named()
	if topics == nil {
		var err error
		if _, topics, err = selected(ctx, p); err != nil {
			return nil, err
		}
	}
	tables, errs := newRouter(p).add(topics)
	return tables, errors.Join(errs...)
}

func selected(ctx context.Context, p *config.Pipeline) (clusterID string, topics []string, err error) {
	cluster, err := kafka.Open(p.Source.Kafka)
	if err != nil {
		return "", nil, err
	}
	defer cluster.Close()
	return cluster.Selected(ctx)
}
