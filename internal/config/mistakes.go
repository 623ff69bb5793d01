package config

import (
	"cmp"
	"errors"
	"slices"

	"landfall/internal/fault"
)

// mistakes gathers what is wrong with a pipeline, so that all is reported at once.
type mistakes []mistake

type mistake struct {
	at  origin
	err error
}

func (m *mistakes) add(at origin, err error) { *m = append(*m, mistake{at, err}) }

// err joins the mistakes in the order of their lines, or returns nil.
func (m mistakes) err() error {
	const most = 25
	slices.SortStableFunc(m, func(a, b mistake) int {
		return cmp.Or(cmp.Compare(a.at.name, b.at.name), cmp.Compare(a.at.line, b.at.line))
	})
	// A struct may validate those that it holds, and an alias repeats its anchor.
	seen := map[string]bool{}
	m = slices.DeleteFunc(m, func(one mistake) bool {
		text := one.at.String() + one.err.Error()
		repeated := seen[text]
		seen[text] = true
		return repeated
	})
	var errs []error
	for _, one := range m[:min(len(m), most)] {
		if one.at.name == "" {
			errs = append(errs, fault.Usage("%w", one.err))
		} else {
			errs = append(errs, fault.Usage("%s: %w", one.at, one.err))
		}
	}
	if len(m) > most {
		errs = append(errs, fault.Usage("and %d more mistakes", len(m)-most))
	}
	return errors.Join(errs...)
}
