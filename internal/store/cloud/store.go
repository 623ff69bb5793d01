package cloud

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"landfall/internal/fault"
	"landfall/internal/store"
)

// Store is a folder in a bucket.
type Store struct {
	place  Place
	bucket Bucket
	vendor Vendor
	// answered and found are set once the server has replied, and the bucket was there.
	answered, found atomic.Bool
}

// New returns the store at a place.
func New(place Place, bucket Bucket, vendor Vendor) *Store {
	return &Store{place: place, bucket: bucket, vendor: vendor}
}

func (s *Store) String() string { return s.place.String() }

func (s *Store) show(name string) string { return strings.TrimSuffix(s.String()+"/"+name, "/.") }

func (s *Store) key(name string) string { return path.Join(s.place.Folder, name) }

// on tries a request for the key of c's object.
func (s *Store) on(ctx context.Context, c call, request func(key string) error) error {
	if err := s.inside(c.name); err != nil {
		return err
	}
	return s.try(ctx, c, func() error { return request(s.key(c.name)) })
}

func (s *Store) inside(name string) error {
	if !fs.ValidPath(path.Clean(name)) {
		return fault.Final("%q is outside %s", name, s)
	}
	return nil
}

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, name string) ([]byte, error) {
	data, _, err := s.Load(ctx, name)
	return data, err
}

// Load implements [store.Store].
func (s *Store) Load(ctx context.Context, name string) ([]byte, store.Version, error) {
	return s.read(ctx, name, Span{})
}

func (s *Store) read(ctx context.Context, name string, span Span) (_ []byte, version store.Version, _ error) {
	data := bytes.NewBuffer(make([]byte, 0, span.Length+bytes.MinRead))
	err := s.on(ctx, call{verb: "read", name: name, finds: true}, func(key string) (err error) {
		var body io.ReadCloser
		if body, version, err = s.bucket.Read(ctx, key, span); err != nil {
			return err
		}
		defer body.Close()
		data.Reset()
		n, err := data.ReadFrom(body)
		if err == nil && span.Length > 0 && n != span.Length {
			err = fmt.Errorf("got %d bytes for a range of %d", n, span.Length)
		}
		return err
	})
	if err != nil {
		return nil, "", err
	}
	return data.Bytes(), version, nil
}

// Stat implements [store.Store].
func (s *Store) Stat(ctx context.Context, name string) (info store.Info, err error) {
	err = s.on(ctx, call{verb: "look up", name: name, finds: true}, func(key string) (err error) {
		info, err = s.bucket.Stat(ctx, key)
		return err
	})
	info.Name = name
	return info, err
}

// List implements [store.Store].
func (s *Store) List(ctx context.Context, folder, after string) (found []store.Info, _ error) {
	q := Query{Prefix: s.prefix(folder), Shallow: true}
	if after != "" {
		q.After = q.Prefix + after
	}
	for info, err := range s.list(ctx, folder, q) {
		if err != nil {
			return nil, err
		}
		if path.Dir(info.Name) == path.Clean(folder) && path.Base(info.Name) > after && !strings.HasPrefix(path.Base(info.Name), store.TempPrefix) {
			found = append(found, info)
		}
	}
	// Not every kind of bucket lists in order.
	slices.SortFunc(found, func(a, b store.Info) int { return strings.Compare(a.Name, b.Name) })
	return found, nil
}

// Walk implements [store.Store].
func (s *Store) Walk(ctx context.Context, folder string) iter.Seq2[store.Info, error] {
	return s.list(ctx, folder, Query{Prefix: s.prefix(folder)})
}

// prefix returns what the keys in a folder start with.
func (s *Store) prefix(folder string) string {
	if key := s.key(folder); key != "." && key != "" {
		return key + "/"
	}
	return ""
}

func (s *Store) list(ctx context.Context, folder string, first Query) iter.Seq2[store.Info, error] {
	return func(yield func(store.Info, error) bool) {
		for q := first; ; {
			page, err := s.page(ctx, folder, q)
			if err != nil {
				yield(store.Info{}, err)
				return
			}
			for _, info := range page.Objects {
				// Consoles and Hadoop mark a folder with a key that ends in a slash, which is no valid path.
				info.Name = strings.TrimPrefix(info.Name, s.prefix("."))
				if fs.ValidPath(info.Name) && !yield(info, nil) {
					return
				}
			}
			if q.Token = page.Next; q.Token == "" {
				return
			}
		}
	}
}

func (s *Store) page(ctx context.Context, folder string, q Query) (page Page, err error) {
	err = s.on(ctx, call{verb: "list", name: folder}, func(string) (err error) {
		page, err = s.bucket.List(ctx, q)
		return err
	})
	return page, err
}

// Delete implements [store.Store].
func (s *Store) Delete(ctx context.Context, name string) error {
	err := s.on(ctx, call{verb: "delete", name: name, finds: true}, func(key string) error { return s.bucket.Delete(ctx, key) })
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	return err
}
