package stored

import (
	"context"
	"slices"
	"strings"

	"landfall/internal/store"
)

// LedgerName is the name of the ledger in a [PlainFolder].
const LedgerName = "ledger"

// Spark and pyarrow pass over a folder whose name starts with an underscore.
const ownRoot, plainSuffix = "_landfall", "files"

// PlainFolder returns the folder of the ledger and staging of a prefix's plain files.
func PlainFolder(prefix string) string {
	if prefix != "" {
		prefix += "-"
	}
	return ownRoot + "/" + prefix + plainSuffix
}

// PlainPrefixes returns, in order, the prefixes of the plain files that have a ledger in st.
func PlainPrefixes(ctx context.Context, st store.Store) (prefixes []string, _ error) {
	for info, err := range st.Walk(ctx, ownRoot) {
		if err != nil {
			return nil, err
		}
		if start, ok := strings.CutSuffix(info.Name, plainSuffix+"/"+LedgerName); ok {
			prefixes = append(prefixes, strings.TrimSuffix(strings.TrimPrefix(start, ownRoot+"/"), "-"))
		}
	}
	slices.Sort(prefixes)
	return prefixes, nil
}
