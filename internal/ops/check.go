package ops

import (
	"context"
	"fmt"

	"landfall/internal/config"
	"landfall/internal/decode"
	"landfall/internal/dest"
	"landfall/internal/fault"
	"landfall/internal/kafka"
	"landfall/internal/schema"
)

// Step is one thing that [Check] tried. The remedy for its error is the error's hint.
type Step = kafka.Step

// Check validates a pipeline and, unless offline, tries each connection and permission
// in turn. Kafka's steps end at the first that fails; the destination is tried anyway.
// The error is for a pipeline that is not valid.
func Check(ctx context.Context, p *config.Pipeline, offline bool, report func(Step)) error {
	o, err := open(ctx, p, silent)
	if err != nil {
		return err
	}
	defer o.close()
	if err := o.Validate(false); err != nil {
		return err
	}
	if _, err := decode.New(o.Decode, nil, 0); err != nil {
		return err
	}
	report(Step{Name: "settings", Detail: "valid"})
	if offline {
		return nil
	}
	for _, step := range o.cluster.Check(ctx) {
		report(step)
	}
	detail, err := checkTable(ctx, p, o.Table)
	report(Step{Name: "destination", Detail: detail, Err: err})
	return nil
}

func checkTable(ctx context.Context, p *config.Pipeline, table dest.Table) (detail string, err error) {
	_, head, err := decoderFor(ctx, p, table)
	if err != nil {
		return "", err
	}
	if err := table.Check(ctx); err != nil {
		return "", err
	}
	switch strategy := p.Destination.Writing.Strategy; {
	case head.Schema == nil:
		return fmt.Sprintf("a table can be made at %s", p.Destination), nil
	case strategy == dest.FailIfExists:
		return "", fault.WithHint(fault.Final("the table at %s exists, and the strategy is %s", p.Destination, strategy), "Choose another location or strategy.")
	case strategy == dest.Append && head.Disturbed != "":
		return "", fault.WithHint(fault.Final("%s: %s", p.Destination, head.Disturbed), "To go on from a position: landfall reset %s --position P", p.Args)
	}
	return fmt.Sprintf("the table at %s can be written", p.Destination), nil
}

// decoderFor returns the decoder that a load into table would begin with.
func decoderFor(ctx context.Context, p *config.Pipeline, table dest.Table) (*decode.Decoder, dest.Head, error) {
	head, err := table.Head(ctx)
	if err != nil {
		return nil, head, err
	}
	cfg := decoding(p)
	cfg.Limits = table.Limits()
	var base *schema.Schema
	if p.Destination.Writing.Strategy != dest.Replace {
		base = head.Schema
	}
	d, err := decode.New(cfg, base, head.Size)
	return d, head, err
}
