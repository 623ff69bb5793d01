// Package storetest holds the conformance suite for stores, and a store that fails on cue.
package storetest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"landfall/internal/store"
)

// Run holds a store to its contract. open returns an empty one.
func Run(t *testing.T, open func(*testing.T) store.Store) {
	for name, test := range map[string]func(*testing.T, store.Store){
		"MissingIsNotFound":          missingIsNotFound,
		"PutReplaces":                putReplaces,
		"FailedPutLeavesTheOld":      failedPutLeavesTheOld,
		"OneRacingCreateWins":        oneRacingCreateWins,
		"ListsOneFolderOnward":       listsOneFolderOnward,
		"WalksEveryDepth":            walksEveryDepth,
		"SwapsOnlyTheVersionRead":    swapsOnlyTheVersionRead,
		"RacingSwapsLoseNoChange":    racingSwapsLoseNoChange,
		"PublishesUnderAFreeName":    publishesUnderAFreeName,
		"PublishReplacesOnRequest":   publishReplacesOnRequest,
		"KeepsLargeObjects":          keepsLargeObjects,
		"ReadsRanges":                readsRanges,
		"KeepsOddNamesApart":         keepsOddNamesApart,
		"CheckLeavesNothing":         checkLeavesNothing,
		"CancelledCreateDoesNothing": cancelledCreateDoesNothing,
	} {
		t.Run(name, func(t *testing.T) { test(t, open(t)) })
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, st store.Store, name, want string) {
	t.Helper()
	if got, err := st.Get(t.Context(), name); err != nil || string(got) != want {
		t.Fatalf("%s holds %q (%v), want %q", name, got, err, want)
	}
	if info, err := st.Stat(t.Context(), name); err != nil || info.Name != name || info.Size != int64(len(want)) {
		t.Fatalf("Stat(%s) = %v, %v", name, info, err)
	}
}

func expectList(t *testing.T, st store.Store, folder, after string, want ...string) {
	t.Helper()
	infos, err := st.List(t.Context(), folder, after)
	must(t, err)
	var got []string
	for _, info := range infos {
		got = append(got, info.Name)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("List(%q, %q) = %q, want %q", folder, after, got, want)
	}
}

func missingIsNotFound(t *testing.T, st store.Store) {
	ctx := t.Context()
	must(t, st.Create(ctx, "a/deleted", nil))
	for _, name := range []string{"a/deleted", "b/never"} {
		must(t, st.Delete(ctx, name))
		_, getErr := st.Get(ctx, name)
		_, openErr := st.Open(ctx, name)
		_, statErr := st.Stat(ctx, name)
		for _, err := range []error{getErr, openErr, statErr} {
			if !errors.Is(err, store.ErrNotFound) {
				t.Errorf("%s: got %v, want ErrNotFound", name, err)
			}
		}
	}
	expectList(t, st, "b", "")
}

func putReplaces(t *testing.T, st store.Store) {
	for _, body := range []string{"a longer text", "short", ""} {
		must(t, st.Put(t.Context(), "a/b/c", strings.NewReader(body)))
		expect(t, st, "a/b/c", body)
	}
}

func failedPutLeavesTheOld(t *testing.T, st store.Store) {
	must(t, st.Put(t.Context(), "a/b", strings.NewReader("old")))
	if st.Put(t.Context(), "a/b", io.MultiReader(strings.NewReader("new"), iotest.ErrReader(ErrInjected))) == nil {
		t.Fatal("Put succeeded with a body that failed")
	}
	expect(t, st, "a/b", "old")
	expectList(t, st, "a", "", "a/b")
}

func oneRacingCreateWins(t *testing.T, st store.Store) {
	errs := make([]error, 8)
	var racers sync.WaitGroup
	for i := range errs {
		racers.Go(func() { errs[i] = st.Create(t.Context(), "log/0", fmt.Append(nil, i)) })
	}
	racers.Wait()
	winner := slices.Index(errs, nil)
	for i, err := range errs {
		if i != winner && !errors.Is(err, store.ErrExists) {
			t.Errorf("racer %d got %v, want ErrExists", i, err)
		}
	}
	expect(t, st, "log/0", fmt.Sprint(winner))
	expectList(t, st, "log", "", "log/0")
}

func listsOneFolderOnward(t *testing.T, st store.Store) {
	for _, name := range []string{"log/2.json", "log/_last", "log/1.json", "log/3/deeper", "logs/4", "log/2.check"} {
		must(t, st.Put(t.Context(), name, strings.NewReader("x")))
	}
	expectList(t, st, "log", "", "log/1.json", "log/2.check", "log/2.json", "log/_last")
	expectList(t, st, "log", "2", "log/2.check", "log/2.json", "log/_last")
	expectList(t, st, "log", "2.json", "log/_last")
}

func readsRanges(t *testing.T, st store.Store) {
	const body = "0123456789"
	must(t, st.Put(t.Context(), "a", strings.NewReader(body)))
	object, err := st.Open(t.Context(), "a")
	must(t, err)
	must(t, iotest.TestReader(io.NewSectionReader(object, 0, object.Size()), []byte(body)))
	must(t, object.Close())
}

func keepsOddNamesApart(t *testing.T, st store.Store) {
	names := []string{"c=a%3Ab/x", "c=a%253Ab/x", "c=a b/x", "c=a+b/x", "c=é#/x"}
	for _, name := range names {
		must(t, st.Create(t.Context(), name, []byte(name)))
	}
	for _, name := range names {
		expect(t, st, name, name)
		must(t, st.Publish(t.Context(), name, name+"2", false))
		expect(t, st, name+"2", name)
		expectList(t, st, path.Dir(name), "", name, name+"2")
	}
}

func checkLeavesNothing(t *testing.T, st store.Store) {
	must(t, st.Create(t.Context(), "used/a", nil))
	must(t, st.Check(t.Context(), "used"))
	must(t, st.Check(t.Context(), "new"))
	expectList(t, st, "used", "", "used/a")
	expectList(t, st, "new", "")
}

func cancelledCreateDoesNothing(t *testing.T, st store.Store) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := st.Create(ctx, "a/b", nil); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want context.Canceled", err)
	}
	expectList(t, st, "a", "")
}
