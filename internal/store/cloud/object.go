package cloud

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"

	"landfall/internal/store"
)

const (
	// A Parquet reader walks all columns side by side. Each gets a window, which starts
	// small and grows as it is read to its end, up to its share of the object's memory.
	firstWindow   = 256 << 10
	largestWindow = 8 << 20
	windowMemory  = 32 << 20
)

// object reads ahead, so that small reads do not cost a request each.
type object struct {
	ctx   context.Context
	store *Store
	info  store.Info

	mu      sync.Mutex
	version store.Version
	windows []window // the one used last comes last
	held    int64
}

type window struct {
	offset int64
	data   []byte
}

func (w window) end() int64 { return w.offset + int64(len(w.data)) }

// Open implements [store.Store].
func (s *Store) Open(ctx context.Context, name string) (store.Object, error) {
	info, err := s.Stat(ctx, name)
	if err != nil {
		return nil, err
	}
	return &object{ctx: ctx, store: s, info: info}, nil
}

func (o *object) Size() int64  { return o.info.Size }
func (o *object) Close() error { return nil }

func (o *object) ReadAt(p []byte, offset int64) (n int, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for n < len(p) {
		at := offset + int64(n)
		if at < 0 || at >= o.Size() {
			return n, io.EOF
		}
		w, ok := o.take(func(w window) bool { return w.offset <= at && at < w.end() })
		if !ok {
			if w, err = o.fetch(o.ahead(at, int64(len(p)-n))); err != nil {
				return n, err
			}
		}
		o.keep(w)
		n += copy(p[n:], w.data[at-w.offset:])
	}
	return n, nil
}

func (o *object) take(match func(window) bool) (w window, ok bool) {
	i := slices.IndexFunc(o.windows, match)
	if i < 0 {
		return w, false
	}
	w = o.windows[i]
	o.windows, o.held = slices.Delete(o.windows, i, i+1), o.held-int64(len(w.data))
	return w, true
}

func (o *object) keep(w window) {
	o.windows, o.held = append(o.windows, w), o.held+int64(len(w.data))
	for o.held > windowMemory {
		o.take(func(window) bool { return true })
	}
}

// ahead returns the span to fetch for a read that no window holds.
func (o *object) ahead(at, wanted int64) Span {
	if o.Size() <= largestWindow {
		return Span{0, o.Size()}
	}
	length := int64(firstWindow)
	if spent, ok := o.take(func(w window) bool { return w.end() == at }); ok {
		length = 4 * int64(len(spent.data))
	}
	share := windowMemory / 2 / int64(len(o.windows)+1)
	return Span{at, min(max(min(length, share), wanted), largestWindow, o.Size()-at)}
}

func (o *object) fetch(span Span) (window, error) {
	data, version, err := o.store.read(o.ctx, o.info.Name, span)
	if err != nil {
		return window{}, err
	}
	if o.version != "" && version != o.version {
		return window{}, fmt.Errorf("%s was replaced while it was read", o.store.show(o.info.Name))
	}
	o.version = version
	return window{span.Offset, data}, nil
}
