package storetest

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"landfall/internal/store"
)

func expectError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %q", err, want)
	}
}

func walksEveryDepth(t *testing.T, st store.Store) {
	names := []string{"a/b/c/d", "a/b/e", "a/f", "ab/g", "h"}
	for _, name := range names {
		must(t, st.Put(t.Context(), name, strings.NewReader(name)))
	}
	for folder, want := range map[string][]string{".": names, "a": names[:3], "a/b": names[:2], "none": nil} {
		var got []string
		for info, err := range st.Walk(t.Context(), folder) {
			must(t, err)
			if info.Size != int64(len(info.Name)) || time.Since(info.Modified).Abs() > 10*time.Minute {
				t.Errorf("Walk(%q) yields %+v", folder, info)
			}
			got = append(got, info.Name)
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("Walk(%q) = %q, want %q", folder, got, want)
		}
	}
	for _, err := range st.Walk(t.Context(), ".") { // it must stop when told
		must(t, err)
		break
	}
}

func swapsOnlyTheVersionRead(t *testing.T, st store.Store) {
	ctx := t.Context()
	_, _, err := st.Load(ctx, "a/b")
	expectError(t, err, store.ErrNotFound)
	first, err := st.Swap(ctx, "a/b", []byte("1"), "")
	must(t, err)
	second, err := st.Swap(ctx, "a/b", []byte("2"), first)
	must(t, err)
	for _, stale := range []store.Version{"", first} {
		_, err = st.Swap(ctx, "a/b", []byte("3"), stale)
		expectError(t, err, store.ErrChanged)
	}
	if data, version, err := st.Load(ctx, "a/b"); string(data) != "2" || version != second || err != nil {
		t.Fatalf("Load = %q, %q, %v; want 2 and %q", data, version, err, second)
	}
	must(t, st.Delete(ctx, "a/b"))
	_, err = st.Swap(ctx, "a/b", []byte("3"), second)
	expectError(t, err, store.ErrChanged)
	expectList(t, st, "a", "")
}

func racingSwapsLoseNoChange(t *testing.T, st store.Store) {
	const racers, changes = 4, 4
	var group errgroup.Group
	for racer := range byte(racers) {
		group.Go(func() error {
			for done := 0; done < changes; {
				data, version, err := st.Load(t.Context(), "list")
				if err != nil && !errors.Is(err, store.ErrNotFound) {
					return err
				}
				if _, err = st.Swap(t.Context(), "list", append(data, 'a'+racer), version); err == nil {
					done++
				} else if !errors.Is(err, store.ErrChanged) {
					return err
				}
			}
			return nil
		})
	}
	must(t, group.Wait())
	data, err := st.Get(t.Context(), "list")
	must(t, err)
	if slices.Sort(data); string(data) != "aaaabbbbccccdddd" {
		t.Fatalf("the racers left %q", data)
	}
}

func publishesUnderAFreeName(t *testing.T, st store.Store) {
	ctx := t.Context()
	must(t, st.Put(ctx, "stage/1", strings.NewReader("one")))
	must(t, st.Put(ctx, "stage/2", strings.NewReader("two")))
	must(t, st.Publish(ctx, "stage/1", "out/a/b", false))
	expectError(t, st.Publish(ctx, "stage/2", "out/a/b", false), store.ErrExists)
	expectError(t, st.Publish(ctx, "stage/3", "out/a/c", false), store.ErrNotFound)
	expect(t, st, "stage/1", "one")
	must(t, st.Delete(ctx, "stage/1"))
	expect(t, st, "out/a/b", "one")
	expectList(t, st, "out/a", "", "out/a/b")
}

func publishReplacesOnRequest(t *testing.T, st store.Store) {
	ctx := t.Context()
	for _, body := range []string{"one", "second"} {
		must(t, st.Put(ctx, "stage/"+body, strings.NewReader(body)))
		for range 2 {
			must(t, st.Publish(ctx, "stage/"+body, "out/a", true))
			expect(t, st, "out/a", body)
		}
	}
	expectError(t, st.Publish(ctx, "stage/none", "out/a", true), store.ErrNotFound)
	expect(t, st, "out/a", "second")
	expectList(t, st, "out", "", "out/a")
}

// keepsLargeObjects is large enough for a store to send the object in parts.
func keepsLargeObjects(t *testing.T, st store.Store) {
	body := make([]byte, 33<<20+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(body)
	must(t, st.Put(t.Context(), "a/large", bytes.NewReader(body)))
	object, err := st.Open(t.Context(), "a/large")
	must(t, err)
	defer object.Close()
	got := make([]byte, object.Size())
	_, err = io.ReadFull(io.NewSectionReader(object, 0, object.Size()), got)
	must(t, err)
	if !bytes.Equal(got, body) {
		t.Fatalf("read %d bytes that differ from the %d written", len(got), len(body))
	}
	expectList(t, st, "a", "", "a/large")
}
