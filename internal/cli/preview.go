package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"landfall/internal/config"
	"landfall/internal/decode"
	"landfall/internal/expr"
	"landfall/internal/fault"
	"landfall/internal/ops"
	"landfall/internal/record"
	"landfall/internal/schema"
)

func (a *app) preview() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "preview [FILE]",
		Short: "Show the schema and first rows of a topic or sample file; write nothing",
		Example: `  landfall preview -b localhost:9092 -t orders
  landfall preview --sample orders.jsonl`,
		Args: oneFile,
	}
	settings := a.settingsFor(cmd, config.NeedCluster|config.NeedTopics|config.NeedFormat|config.WantDestination, "group", "strategy", "name")
	sample := cmd.Flags().String("sample", "", "read `DATAFILE` instead of Kafka: JSON lines, one array or one document; - for standard input")
	records := cmd.Flags().Uint32("records", 1000, "look at the first `N` records")
	limit := a.limitFor(cmd, "rows")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *records == 0 {
			return fault.Usage("--records must be at least 1")
		}
		if *sample != "" {
			settings.request.Needs = config.NeedFormat | config.WantDestination
		}
		p, err := settings.pipeline(args)
		if err != nil {
			return err
		}
		runs, err := firstRecords(cmd.Context(), p, *sample, int(*records))
		if err != nil {
			return err
		}
		outcome, err := ops.Preview(cmd.Context(), p, runs)
		if err != nil {
			return err
		}
		a.printPreview(outcome, limit())
		switch log := a.logger(os.Stderr); {
		case outcome.Counts.Read == 0 && *sample == "":
			log.Warn("there are no records between source.start and source.end")
		case outcome.Counts.Read == int64(*records):
			log.Info("looked no further; --records sets how far", "records", *records)
		}
		return nil
	}
	return cmd
}

func firstRecords(ctx context.Context, p *config.Pipeline, sample string, most int) (runs []record.Run, err error) {
	if sample == "" {
		return ops.FirstRecords(ctx, p, most)
	}
	f := os.Stdin
	if sample != "-" {
		if f, err = os.Open(sample); err != nil {
			return nil, fault.Usage("--sample: %w", err)
		}
		defer f.Close()
	}
	if runs, err = ops.SampleRecords(f, most); err != nil {
		return nil, fault.WithHint(fault.Usage("%s: %w", sample, err), "A sample is JSON lines, one array of records, or one document.")
	}
	if len(runs) == 0 {
		return nil, fault.Usage("%s holds no records", sample)
	}
	return runs, nil
}

func (a *app) printPreview(o decode.Result, limit int) {
	rows := &rowPrinter{app: a, left: limit}
	rows.add(o.Rows)
	if a.json {
		log := a.logger(os.Stderr)
		for _, l := range o.Letters {
			log.Warn("would be a dead letter", "partition", l.Partition, "offset", l.Record.Offset, "reason", l.Reason)
		}
		return
	}
	a.printTable(append(table{{"column", "type"}}, columnRows(o.Rows.Schema.Fields, "")...))
	a.say("")
	rows.finish(o.Rows.Schema)
	if len(o.Letters) > 0 {
		letters := letterTable()
		for _, l := range o.Letters[:min(limit, len(o.Letters))] {
			letters = append(letters, letterRow(l))
		}
		a.say("")
		a.say("Dead letters:")
		a.printTable(letters)
	}
	a.say("")
	c := o.Counts
	a.say("%s would make %s (%d with rescued values) and %s; %d filtered.",
		count(c.Read, "record"), count(c.Rows, "row"), c.Rescued, count(c.DeadLetters, "dead letter"), c.Filtered)
}

// columnRows lists fields with their types, and a struct's own fields below it.
func columnRows(fields []schema.Field, prefix string) (rows table) {
	for _, f := range fields {
		name, kind := prefix+expr.Quote(f.Name), f.Type.String()
		if f.Type.Kind == schema.Struct {
			kind = schema.Struct.String()
		}
		if !f.Own && f.Source != f.Name {
			kind += ", from the field " + expr.Quote(f.Source)
		}
		if rows = append(rows, []string{name, kind}); f.Type.Kind == schema.Struct {
			rows = append(rows, columnRows(f.Type.Fields, name+".")...)
		}
	}
	return rows
}
