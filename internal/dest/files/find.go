package files

import (
	"context"
	"slices"
	"strings"

	"landfall/internal/dest/publish"
	"landfall/internal/fault"
	"landfall/internal/store/locate"
)

// Spark and pyarrow pass over a folder whose name starts with an underscore.
const ownRoot, ownSuffix = "_landfall", "files"

// ownFolder returns the folder of a prefix's ledger and staging.
func ownFolder(prefix string) string { return ownRoot + "/" + dashed(prefix) + ownSuffix }

// Find sets o to read the files at a location, if they are those of one prefix.
func (o *Options) Find(ctx context.Context, at locate.Options) (bool, error) {
	st, err := at.Open()
	if err != nil {
		return false, err
	}
	var prefixes []string
	for info, err := range st.Walk(ctx, ownRoot) {
		if err != nil {
			return false, err
		}
		if start, ok := strings.CutSuffix(info.Name, ownSuffix+"/"+publish.LedgerName); ok {
			prefixes = append(prefixes, strings.TrimSuffix(strings.TrimPrefix(start, ownRoot+"/"), "-"))
		}
	}
	if slices.Sort(prefixes); len(prefixes) > 1 {
		return false, fault.WithHint(fault.Usage("%s holds the files of several prefixes: %q", st, prefixes),
			"Pick one with --set destination.type=files --set destination.prefix=PREFIX.")
	}
	*o = Options{Store: at, Prefix: strings.Join(prefixes, "")}
	return len(prefixes) == 1, nil
}
