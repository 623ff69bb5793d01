// Package cloudtest has a bucket in memory, which counts requests and fails on cue.
package cloudtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"landfall/internal/store"
	"landfall/internal/store/cloud"
)

// Secret is what the store of a [Bucket] must keep out of its messages.
const Secret = "hunter2"

// Bucket is a [cloud.Bucket].
type Bucket struct {
	// Cue, if set, decides what becomes of a request. It calls do for it to take effect.
	Cue func(method string, do func() error) error
	// PageSize is the most keys in a page of a listing.
	PageSize int

	mu       sync.Mutex
	objects  map[string]object
	writes   int
	requests map[string]int
}

type object struct {
	data     []byte
	version  store.Version
	modified time.Time
}

// NewBucket returns an empty bucket.
func NewBucket() *Bucket {
	return &Bucket{PageSize: 1000, objects: map[string]object{}, requests: map[string]int{}}
}

// Store returns a new client of a folder in the bucket.
func (b *Bucket) Store(folder string) *cloud.Store {
	return cloud.New(cloud.Place{Scheme: "mem", Bucket: "bucket", Folder: folder, Stall: time.Minute}, b,
		cloud.Vendor{DeniedHint: "Ask.", BucketHint: "Make it.", LoginHint: "Log in.", Secrets: []string{Secret}})
}

// Requests returns how often each method was called since the last time of asking.
func (b *Bucket) Requests() map[string]int {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer clear(b.requests)
	return maps.Clone(b.requests)
}

// Status returns a server's refusal.
func Status(status int) error { return cloud.NewRefusal(status, "", "") }

func (b *Bucket) serve(method string, do func() error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.requests[method]++; b.Cue != nil {
		return b.Cue(method, do)
	}
	return do()
}

func (b *Bucket) find(method, key string, use func(object) error) error {
	return b.serve(method, func() error {
		if o, ok := b.objects[key]; ok {
			return use(o)
		}
		return Status(http.StatusNotFound)
	})
}

func (b *Bucket) put(key string, data []byte, old *store.Version) error {
	if old != nil && *old != b.objects[key].version {
		return Status(http.StatusPreconditionFailed)
	}
	b.writes++
	b.objects[key] = object{data, store.Version(fmt.Sprint("v", b.writes)), time.Now()}
	return nil
}

// Read implements [cloud.Bucket].
func (b *Bucket) Read(_ context.Context, key string, span cloud.Span) (body io.ReadCloser, version store.Version, err error) {
	err = b.find("Read", key, func(o object) error {
		if span.Length > 0 {
			o.data = o.data[span.Offset:][:span.Length]
		}
		body, version = io.NopCloser(bytes.NewReader(o.data)), o.version
		return nil
	})
	return body, version, err
}

// Stat implements [cloud.Bucket].
func (b *Bucket) Stat(_ context.Context, key string) (info store.Info, err error) {
	err = b.find("Stat", key, func(o object) error {
		info = store.Info{Size: int64(len(o.data)), Modified: o.modified}
		return nil
	})
	return info, err
}

// List implements [cloud.Bucket].
func (b *Bucket) List(_ context.Context, q cloud.Query) (page cloud.Page, err error) {
	err = b.serve("List", func() error {
		for _, key := range slices.Sorted(maps.Keys(b.objects)) {
			if o := b.objects[key]; strings.HasPrefix(key, q.Prefix) && key > max(q.After, q.Token) && page.Next == "" {
				if page.Objects = append(page.Objects, store.Info{Name: key, Size: int64(len(o.data)), Modified: o.modified}); len(page.Objects) == b.PageSize {
					page.Next = key
				}
			}
		}
		return nil
	})
	return page, err
}

// Write implements [cloud.Bucket].
func (b *Bucket) Write(_ context.Context, key string, body *io.SectionReader, old *store.Version) (version store.Version, err error) {
	err = b.serve("Write", func() error {
		data, err := io.ReadAll(body)
		err = errors.Join(err, b.put(key, data, old))
		version = b.objects[key].version
		return err
	})
	return version, err
}

// Copy implements [cloud.Bucket].
func (b *Bucket) Copy(_ context.Context, from, to string, replace bool) error {
	return b.find("Copy", from, func(o object) error {
		if replace {
			return b.put(to, o.data, nil)
		}
		return b.put(to, o.data, new(store.Version))
	})
}

// Delete implements [cloud.Bucket].
func (b *Bucket) Delete(_ context.Context, key string) error {
	return b.find("Delete", key, func(object) error { delete(b.objects, key); return nil })
}

// Refusal implements [cloud.Bucket].
func (b *Bucket) Refusal(err error) *cloud.Refusal {
	r, _ := errors.AsType[*cloud.Refusal](err)
	return r
}

type upload struct {
	*Bucket
	key   string
	parts [][]byte
}

// Begin implements [cloud.Bucket].
func (b *Bucket) Begin(_ context.Context, key string, parts int) (cloud.Upload, error) {
	return &upload{b, key, make([][]byte, parts)}, b.serve("Begin", func() error { return nil })
}

func (u *upload) Part(_ context.Context, index int, body *io.SectionReader) error {
	return u.serve("Part", func() (err error) { u.parts[index], err = io.ReadAll(body); return err })
}

func (u *upload) Finish(context.Context) error {
	return u.serve("Finish", func() error { return u.put(u.key, bytes.Join(u.parts, nil), nil) })
}

func (u *upload) Clear(context.Context) { _ = u.serve("Clear", func() error { return nil }) }
