package ops

import (
	"context"
	"maps"
	"slices"
	"strings"

	"landfall/internal/batch"
	"landfall/internal/config"
	"landfall/internal/dest"
	"landfall/internal/fault"
	"landfall/internal/record"
	"landfall/internal/schema"
)

// Rows calls visit with each batch of the table's rows until it returns false, and
// returns the table's schema. A batch is valid only during its call.
func Rows(ctx context.Context, p *config.Pipeline, visit func(*batch.Batch) bool) (s *schema.Schema, err error) {
	err = read(ctx, p, func(table dest.Reader, head dest.Head) error {
		s = head.Schema
		for rows, err := range table.Rows(ctx) {
			if err != nil || !visit(rows) {
				return err
			}
		}
		return nil
	})
	return s, err
}

// DeadLetters calls visit with each of the pipeline's dead letters until it returns false.
func DeadLetters(ctx context.Context, p *config.Pipeline, visit func(record.DeadLetter) bool) error {
	return read(ctx, p, func(table dest.Reader, head dest.Head) error {
		// An empty list would pass for "no dead letters".
		if head.Ledger == nil && len(head.Others) > 0 {
			names := strings.Join(slices.Sorted(maps.Keys(head.Others)), ", ")
			return fault.WithHint(fault.Usage("%s has no pipeline named %q", p.Destination, p.Name), "Pick one with --name: %s", names)
		}
		for letter, err := range table.DeadLetters(ctx) {
			if err != nil || !visit(letter) {
				return err
			}
		}
		return nil
	})
}

func read(ctx context.Context, p *config.Pipeline, use func(dest.Reader, dest.Head) error) error {
	table, err := p.OpenTable(ctx, silent)
	if err != nil {
		return err
	}
	defer table.Close()
	reader, ok := table.(dest.Reader)
	if !ok {
		return fault.Usage("a destination of type %s cannot be read back", p.Destination.Type)
	}
	head, err := table.Head(ctx)
	if err != nil {
		return err
	}
	if head.Schema == nil {
		return fault.WithHint(fault.Final("there is no table at %s", p.Destination), "Check the location, or run landfall load first.")
	}
	return use(reader, head)
}
