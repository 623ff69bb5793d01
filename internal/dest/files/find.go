package files

import (
	"context"
	"strings"

	"landfall/internal/dest/stored"
	"landfall/internal/fault"
	"landfall/internal/store/locate"
)

// Find sets o to read the files at a location, if they are those of one prefix.
func (o *Options) Find(ctx context.Context, at locate.Options) (bool, error) {
	st, err := at.Open()
	if err != nil {
		return false, err
	}
	prefixes, err := stored.PlainPrefixes(ctx, st)
	if err != nil {
		return false, err
	}
	if len(prefixes) > 1 {
		return false, fault.WithHint(fault.Usage("%s holds the files of several prefixes: %q", st, prefixes),
			"Pick one with --set destination.type=files --set destination.prefix=PREFIX.")
	}
	*o = Options{Store: at, Prefix: strings.Join(prefixes, "")}
	return len(prefixes) == 1, nil
}
