package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"runtime/debug"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"landfall/internal/config"
	"landfall/internal/engine"
	"landfall/internal/ops"
)

func (a *app) load() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "load [FILE]",
		Short: "Load up to the end offsets seen at start; the next run resumes",
		Example: `  landfall load -b localhost:9092 -t orders --to ./lake/orders
  landfall load orders.yaml --end 2025-02-01T00:00:00Z`,
		Args: oneFile,
	}
	settings := a.settingsFor(cmd, config.NeedAll)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		p, err := settings.pipeline(args)
		if err != nil {
			return err
		}
		if err := limitMemory(p); err != nil {
			return err
		}
		result, err := a.runLoad(untilSignal(), p)
		a.printResult(p, result, err)
		return err
	}
	return cmd
}

func (a *app) runLoad(ctx context.Context, p *config.Pipeline) (result ops.Result, err error) {
	a.withProgress(func(logs io.Writer, progress func(engine.Progress)) {
		result, err = ops.Load(ctx, p, a.logger(logs), progress)
	})
	return result, err
}

func (a *app) stream() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stream [FILE...]",
		Short: "Load until stopped; SIGTERM commits what is held and exits 0",
		Example: `  landfall stream -b localhost:9092 -t orders --to ./lake/orders
  landfall stream orders.yaml payments.yaml`,
	}
	settings := a.settingsFor(cmd, config.NeedAll, "end", "strategy")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		pipelines, errs := make([]*config.Pipeline, max(len(args), 1)), make([]error, max(len(args), 1))
		for i := range pipelines {
			pipelines[i], errs[i] = settings.pipeline(args[i:])
		}
		if err := errors.Join(errs...); err != nil {
			return err
		}
		if err := limitMemory(pipelines...); err != nil {
			return err
		}
		results, err := ops.Stream(untilSignal(), pipelines, a.logger(os.Stderr))
		for i, result := range results {
			a.printResult(pipelines[i], result, err)
		}
		return err
	}
	return cmd
}

func limitMemory(pipelines ...*config.Pipeline) error {
	limit, err := ops.ShareMemory(pipelines...)
	if err == nil && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(limit)
	}
	return err
}

// printResult says what a run committed, also if it then failed.
func (a *app) printResult(p *config.Pipeline, r ops.Result, failure error) {
	if a.json {
		a.printJSON(r)
		return
	}
	if r.Read == 0 {
		if failure == nil {
			a.say("No new records for %s.", p.Destination)
		}
		return
	}
	rate := humanize.Comma(int64(float64(r.Read) / max(r.Seconds, 0.001)))
	a.say("Loaded %s into %s in %.2fs (%s records/s).", count(r.Loaded, "record"), p.Destination, r.Seconds, rate)
	if r.Filtered > 0 {
		a.say("Filtered out %s.", count(r.Filtered, "record"))
	}
	if r.Rescued > 0 {
		a.say("Kept values that their columns cannot hold in _rescued, in %s.", count(r.Rescued, "row"))
	}
	if r.DeadLetters > 0 {
		a.say("Kept %s. To see why: landfall dead list %s", count(r.DeadLetters, "dead letter"), p.Args)
	}
}
