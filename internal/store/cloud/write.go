package cloud

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"path"
	"time"

	"golang.org/x/sync/errgroup"

	"landfall/internal/fault"
	"landfall/internal/store"
)

const (
	// Parts cost two more round trips, so a file of up to two of them goes in one request.
	partSize = 16 << 20
	// mostParts is as many as Google Cloud Storage joins in one step.
	mostParts     = 32
	parallelParts = 8
	// clearTime bounds the tidying after a call that may have been cancelled.
	clearTime = 3 * time.Second
)

func section(body []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(body), 0, int64(len(body)))
}

// Put implements [store.Store].
func (s *Store) Put(ctx context.Context, name string, body io.Reader) error {
	sized, ok := body.(store.Sized)
	if !ok {
		data, err := io.ReadAll(body)
		if err != nil {
			return err
		}
		sized = section(data)
	}
	return s.on(ctx, call{verb: "write", name: name}, func(key string) error {
		if sized.Size() > 2*partSize {
			return s.putParts(ctx, name, sized)
		}
		_, err := s.bucket.Write(ctx, key, io.NewSectionReader(sized, 0, sized.Size()), nil)
		return err
	})
}

// putParts retries each part by itself. If the last step fails, the next try starts anew.
func (s *Store) putParts(ctx context.Context, name string, body store.Sized) error {
	parts := min(mostParts, body.Size()/partSize)
	size := (body.Size() + parts - 1) / parts
	upload, err := s.bucket.Begin(ctx, s.key(name), int(parts))
	if err != nil {
		return err
	}
	defer Tidy(ctx, upload.Clear)
	group, partCtx := errgroup.WithContext(ctx)
	group.SetLimit(parallelParts)
	for i := range parts {
		group.Go(func() error {
			return s.try(partCtx, call{verb: "write", name: name}, func() error {
				return upload.Part(partCtx, int(i), io.NewSectionReader(body, i*size, min(size, body.Size()-i*size)))
			})
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return upload.Finish(ctx)
}

// Tidy gives tidy a short while to run, even if ctx has ended.
func Tidy(ctx context.Context, tidy func(context.Context)) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), clearTime)
	defer cancel()
	tidy(ctx)
}

// Create implements [store.Store].
func (s *Store) Create(ctx context.Context, name string, body []byte) error {
	_, err := s.swap(ctx, name, body, "")
	if errors.Is(err, store.ErrChanged) {
		return fmt.Errorf("%s: %w", s.show(name), store.ErrExists)
	}
	return err
}

// Swap implements [store.Store].
func (s *Store) Swap(ctx context.Context, name string, body []byte, old store.Version) (store.Version, error) {
	if old != "" && s.vendor.MatchesMissing {
		if _, err := s.Stat(ctx, name); errors.Is(err, store.ErrNotFound) {
			return "", fmt.Errorf("%s: %w", s.show(name), store.ErrChanged)
		} else if err != nil {
			return "", err
		}
	}
	return s.swap(ctx, name, body, old)
}

func (s *Store) swap(ctx context.Context, name string, body []byte, old store.Version) (version store.Version, err error) {
	err = s.on(ctx, call{verb: "write", name: name, finds: old != "", decides: true}, func(key string) (err error) {
		version, err = s.bucket.Write(ctx, key, section(body), &old)
		return err
	})
	if errors.Is(err, errUnmet) || errors.Is(err, store.ErrNotFound) {
		err = fmt.Errorf("%s: %w", s.show(name), store.ErrChanged)
	}
	return version, err
}

// Publish implements [store.Store].
func (s *Store) Publish(ctx context.Context, from, to string, replace bool) error {
	if err := s.inside(from); err != nil {
		return err
	}
	// Looking first spares a needless copy, and covers the stores that ignore a copy's condition.
	if !replace {
		if _, err := s.Stat(ctx, to); err == nil {
			return fmt.Errorf("%s: %w", s.show(to), store.ErrExists)
		} else if !errors.Is(err, store.ErrNotFound) {
			return err
		}
	}
	err := s.on(ctx, call{verb: "copy " + from + " to", name: to, finds: true, decides: true}, func(key string) error {
		return s.bucket.Copy(ctx, s.key(from), key, replace)
	})
	if errors.Is(err, errUnmet) {
		return fmt.Errorf("%s: %w", s.show(to), store.ErrExists)
	}
	return err
}

// Check implements [store.Store]. It makes an object, and then tries to overwrite it in
// the two ways that the store must refuse.
func (s *Store) Check(ctx context.Context, folder string) error {
	name := path.Join(folder, store.TempPrefix+rand.Text())
	// Nobody else has this name: if it is taken, the reply to our first try was lost.
	if err := s.Create(ctx, name, []byte("check")); err != nil && !errors.Is(err, store.ErrExists) {
		return err
	}
	var group errgroup.Group
	for _, wrong := range []store.Version{"", "1"} {
		group.Go(func() error {
			if _, err := s.swap(ctx, name, []byte("again"), wrong); err == nil {
				return fault.WithHint(fault.Final("the store of %s ignores conditions on writes, so two writers could overwrite each other's commits", s),
					"Use a version of the store that honours If-None-Match and If-Match, with no proxy that drops them.")
			} else if !errors.Is(err, store.ErrChanged) {
				return err
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		Tidy(ctx, func(ctx context.Context) { _ = s.Delete(ctx, name) })
		return err
	}
	return s.Delete(ctx, name)
}
