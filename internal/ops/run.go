package ops

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"reflect"
	"sync"
	"time"

	"landfall/internal/config"
	"landfall/internal/engine"
	"landfall/internal/fault"
	"landfall/internal/option"
	"landfall/internal/record"
)

// Result is what a run committed, whether or not it then failed.
type Result struct {
	record.Counts
	Seconds float64 `json:"seconds"`
}

func timed(run func() (record.Counts, error)) (Result, error) {
	start := time.Now()
	counts, err := run()
	return Result{counts, math.Round(time.Since(start).Seconds()*1000) / 1000}, err
}

// Load loads up to the end offsets seen at its start. If ctx ends first, it commits
// what it holds and fails. progress may be nil.
func Load(ctx context.Context, p *config.Pipeline, log *slog.Logger, progress func(engine.Progress)) (Result, error) {
	return timed(func() (record.Counts, error) {
		o, err := open(ctx, p, log)
		if err != nil {
			return record.Counts{}, err
		}
		defer o.close()
		o.Progress = progress
		return engine.Load(ctx, o.Config)
	})
}

// Stream runs pipelines until ctx ends, and returns the result of each. None starts
// unless all are valid. If one fails the others commit and stop, so that whatever
// watches the process sees the failure.
func Stream(ctx context.Context, pipelines []*config.Pipeline, log *slog.Logger) ([]Result, error) {
	if err := distinct(pipelines); err != nil {
		return nil, err
	}
	named := func(i int, err error) error {
		if err == nil || len(pipelines) == 1 {
			return err
		}
		return fmt.Errorf("%s: %w", pipelines[i].File, err)
	}
	runs := make([]*opened, len(pipelines))
	for i, p := range pipelines {
		o, err := open(ctx, p, log)
		if err != nil {
			return nil, named(i, err)
		}
		defer o.close()
		if err := validateStream(p, o); err != nil {
			return nil, named(i, err)
		}
		if runs[i] = o; len(pipelines) > 1 {
			o.Log = log.With("file", p.File)
		}
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	results, errs := make([]Result, len(runs)), make([]error, len(runs))
	var running sync.WaitGroup
	for i, o := range runs {
		running.Go(func() {
			defer stop()
			result, err := timed(func() (record.Counts, error) { return engine.Stream(ctx, o.Config) })
			results[i], errs[i] = result, named(i, err)
		})
	}
	running.Wait()
	return results, errors.Join(errs...)
}

func validateStream(p *config.Pipeline, o *opened) error {
	if p.EndOnCommandLine {
		return fault.WithHint(fault.Usage("a stream has no end"), "To stop at a position, use landfall load.")
	}
	if !p.Source.Kafka.End.IsZero() {
		o.Log.Info("source.end is for load; a stream goes on past it")
	}
	return o.Validate(true)
}

// distinct refuses two pipelines that would take one ledger for their own.
func distinct(pipelines []*config.Pipeline) error {
	for i, p := range pipelines {
		for _, q := range pipelines[:i] {
			if p.Name == q.Name && reflect.DeepEqual(p.Destination.Own, q.Destination.Own) {
				err := fault.Usage("%s and %s both write to %s as the pipeline %q", q.File, p.File, p.Destination, p.Name)
				return fault.WithHint(err, "Give each its own name, or its own location.")
			}
		}
	}
	return nil
}

// ShareMemory makes the pipelines of one process fit the largest of their memory
// settings together, each in proportion to its own. It returns the limit that the Go
// runtime should then keep to.
func ShareMemory(pipelines ...*config.Pipeline) (goLimit int64, err error) {
	var budget, asked float64
	for _, p := range pipelines {
		budget, asked = max(budget, float64(p.Engine.Memory)), asked+float64(p.Engine.Memory)
	}
	for _, p := range pipelines {
		p.Engine.Memory = option.Size(float64(p.Engine.Memory) * (budget / asked))
		if err := p.Engine.Validate(); err != nil {
			err = fault.Usage("%d pipelines cannot share %s: the share of %s is %s, and %w", len(pipelines), option.Size(budget), p.File, p.Engine.Memory, err)
			return 0, fault.WithHint(err, "Give them more, as with --set memory=2GiB, or run them in several processes.")
		}
		goLimit += p.Engine.GoMemoryLimit()
	}
	return goLimit, nil
}
