// Package ops is what Landfall does with a pipeline, as plain functions for any face
// to call. They return data and print nothing. Each opens what it needs and closes it.
package ops

import (
	"context"
	"log/slog"

	"landfall/internal/config"
	"landfall/internal/decode"
	"landfall/internal/engine"
	"landfall/internal/kafka"
)

// silent is the log of what only reads.
var silent = slog.New(slog.DiscardHandler)

// opened is a pipeline with its source and table open. Opening does no I/O.
type opened struct {
	engine.Config
	cluster *kafka.Cluster
}

func open(ctx context.Context, p *config.Pipeline, log *slog.Logger) (*opened, error) {
	cluster, err := kafka.Open(p.Source.Kafka)
	if err != nil {
		return nil, err
	}
	table, err := p.OpenTable(ctx, log)
	if err != nil {
		cluster.Close()
		return nil, err
	}
	return &opened{cluster: cluster, Config: engine.Config{
		Name: p.Name, Source: cluster, Table: table, Decode: decoding(p),
		Options: p.Engine, Reading: p.Source.Reading, Writing: p.Destination.Writing,
		Log: log, Args: p.Args, Start: p.Start,
	}}, nil
}

func (o *opened) close() {
	o.cluster.Close()
	_ = o.Table.Close() // what was committed stays so
}

func decoding(p *config.Pipeline) decode.Config {
	return decode.Config{
		Options: p.Decoding, Formats: p.Formats, Headers: p.Source.Headers, PartitionBy: p.Destination.Writing.PartitionBy,
	}
}

// Topics lists the topics of a pipeline's cluster, without internal ones.
func Topics(ctx context.Context, p *config.Pipeline) ([]kafka.Topic, error) {
	return kafka.Topics(ctx, p.Source.Kafka.Connection)
}

// Reset plans the move of the ledger to the pipeline's start, and makes it if confirm agrees.
func Reset(ctx context.Context, p *config.Pipeline, log *slog.Logger, confirm func(*engine.Reset) bool) error {
	o, err := open(ctx, p, log)
	if err != nil {
		return err
	}
	defer o.close()
	plan, err := engine.PlanReset(ctx, o.Config)
	if err != nil || !confirm(plan) {
		return err
	}
	return plan.Apply(ctx)
}
