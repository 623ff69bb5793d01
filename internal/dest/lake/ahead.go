package lake

import (
	"bytes"
	"context"
	"iter"
	"sync"

	"landfall/internal/store"
)

// So many files, of so many bytes in all, are fetched side by side.
const aheadFiles, aheadBytes = 16, 1 << 20

// readAhead yields each of files with a store to read it from. Tiny ones have been fetched
// already, many at a time, as the wait for each in turn would be most of the work.
func readAhead(ctx context.Context, st store.Store, files []File) iter.Seq2[File, store.Store] {
	return func(yield func(File, store.Store) bool) {
		for rest := files; len(rest) > 0; {
			n, size := 1, rest[0].Size
			for ; n < min(len(rest), aheadFiles) && size+rest[n].Size <= aheadBytes; n++ {
				size += rest[n].Size
			}
			stores := make([]store.Store, n)
			var fetching sync.WaitGroup
			for i, f := range rest[:n] {
				if stores[i] = st; n > 1 && f.Unreadable == nil {
					fetching.Go(func() {
						data, err := st.Get(ctx, f.Path)
						stores[i] = fetched{st, f.Path, data, err}
					})
				}
			}
			fetching.Wait()
			for i, f := range rest[:n] {
				if !yield(f, stores[i]) {
					return
				}
			}
			rest = rest[n:]
		}
	}
}

// fetched is a store that has the answer for one name at hand.
type fetched struct {
	store.Store
	name string
	data []byte
	err  error
}

func (f fetched) Open(ctx context.Context, name string) (store.Object, error) {
	if name != f.name {
		return f.Store.Open(ctx, name)
	}
	return heldObject{bytes.NewReader(f.data)}, f.err
}

type heldObject struct{ *bytes.Reader }

func (heldObject) Close() error { return nil }
