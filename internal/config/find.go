package config

import (
	"context"
	"reflect"

	stores "landfall/internal/store/locate"
)

// finder is the options of a type that can tell its tables by their location alone.
type finder interface {
	// Find reports whether there is such a table, and sets the options that open it.
	Find(ctx context.Context, at stores.Options) (bool, error)
}

// FindTable returns p with the type of what is at its location, for reading. It returns
// nil if p names a type, or if no other type has a table there.
func (p *Pipeline) FindTable(ctx context.Context) (*Pipeline, error) {
	var at stores.Options
	for _, field := range reflect.ValueOf(p.Destination.Own).Elem().Fields() {
		if field.Type() == reflect.TypeOf(at) {
			at = field.Interface().(stores.Options)
		}
	}
	for _, kind := range p.Destination.otherKinds {
		own, ok := kind.options().(finder)
		if !ok {
			continue
		}
		if found, err := own.Find(ctx, at); err != nil {
			return nil, err
		} else if found {
			other := *p
			other.Destination = Destination{Type: kind.name, Own: own, kind: kind}
			return &other, nil
		}
	}
	return nil, nil
}
