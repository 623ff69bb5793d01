package letters

import (
	"context"

	"landfall/internal/dest/stored"
	"landfall/internal/store"
)

// Names returns the files that reading the index's letters needs: theirs, and the index's own.
func (x Index) Names(ctx context.Context, st store.Store) (names []string, err error) {
	for names = append(names, x.Files...); x.Earlier != ""; {
		var file indexFile
		if err := stored.Read(ctx, st, x.Earlier, &file); err != nil {
			return names, err
		}
		names, x = append(append(names, x.Earlier), file.Files...), file.Index
	}
	return names, nil
}
