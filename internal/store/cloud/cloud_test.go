package cloud_test

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	"landfall/internal/fault"
	"landfall/internal/store"
	"landfall/internal/store/cloud"
	"landfall/internal/store/cloud/cloudtest"
	"landfall/internal/store/storetest"
)

func TestConforms(t *testing.T) {
	for _, folder := range []string{"", "lake/orders"} {
		storetest.Run(t, func(*testing.T) store.Store {
			b := cloudtest.NewBucket()
			b.PageSize = 2
			return b.Store(folder)
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func always(err error) func(string, func() error) error {
	return func(string, func() error) error { return err }
}

func TestFailuresAreFinalOrOutagesButNeverAMissingFile(t *testing.T) {
	sent := func(err error) error { return &url.Error{Op: "Get", URL: "https://host/a?sig=signature", Err: err} }
	noHost, refused := sent(&net.DNSError{Err: "no such host", IsNotFound: true}), sent(&net.OpError{Op: "dial", Err: syscall.ECONNREFUSED})
	for name, c := range map[string]struct {
		err           error
		atFirst, then bool // final, before and after the store has answered
	}{
		"denied":        {cloudtest.Status(http.StatusForbidden), true, true},
		"bad token":     {cloudtest.Status(http.StatusUnauthorized), true, true},
		"no bucket":     {&cloud.Refusal{Kind: cloud.NoBucket}, true, true},
		"bad request":   {cloud.NewRefusal(http.StatusBadRequest, "Bad", "\x1b[2J"+cloudtest.Secret+" at /a?sig=signature"), true, true},
		"throttled":     {cloudtest.Status(http.StatusTooManyRequests), false, false},
		"down":          {cloudtest.Status(http.StatusServiceUnavailable), false, false},
		"hung up":       {sent(io.EOF), false, false},
		"no host":       {noHost, true, false},
		"no listener":   {refused, true, false},
		"no login":      {&cloud.LoginError{Reason: cloudtest.Secret}, true, false},
		"login refused": {&cloud.LoginError{Status: http.StatusBadRequest}, true, true},
		"login down":    {&cloud.LoginError{Status: http.StatusBadGateway}, false, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			b := cloudtest.NewBucket()
			st := b.Store("t")
			for _, final := range []bool{c.atFirst, c.then} {
				b.Cue = always(c.err)
				_, getErr := st.Get(t.Context(), "a")
				_, listErr := st.List(t.Context(), "a", "")
				for _, err := range []error{getErr, listErr} {
					if err == nil || errors.Is(err, store.ErrNotFound) || errors.Is(err, fault.ErrFinal) != final || (fault.Hint(err) != "") != final {
						t.Fatalf("%s: got %v with the hint %q, want final: %v", name, err, fault.Hint(err), final)
					}
					if text := err.Error(); strings.Contains(text, cloudtest.Secret) || strings.Contains(text, "signature") || strings.Contains(text, "\x1b") {
						t.Fatalf("%s: the message is %q", name, text)
					}
				}
				b.Cue = nil
				must(t, st.Delete(t.Context(), "a"))
			}
		})
	}
}

func TestNotFoundNeedsProofOfTheBucket(t *testing.T) {
	b := cloudtest.NewBucket()
	b.Cue = always(cloudtest.Status(http.StatusNotFound))
	if _, err := b.Store("t").Get(t.Context(), "a"); errors.Is(err, store.ErrNotFound) || !errors.Is(err, fault.ErrFinal) {
		t.Fatalf("got %v, want a final error", err)
	}
}

// script plays one step for each request of a method, and then lets all through.
func script(method string, steps ...func(do func() error) error) func(string, func() error) error {
	return func(called string, do func() error) error {
		if called != method || len(steps) == 0 {
			return do()
		}
		step := steps[0]
		steps = steps[1:]
		return step(do)
	}
}

func loseReply(do func() error) error { _ = do(); return io.ErrUnexpectedEOF }

func answer(status int) func(func() error) error {
	return func(func() error) error { return cloudtest.Status(status) }
}

func TestCreateSaysOnlyWhatItKnows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := cloudtest.NewBucket()
		st := b.Store("t")
		b.Cue = script("Write", answer(http.StatusConflict), answer(http.StatusUnauthorized), answer(http.StatusServiceUnavailable))
		must(t, st.Create(t.Context(), "undecided", nil))
		b.Cue = script("Write", loseReply)
		if err := st.Create(t.Context(), "lost", nil); !errors.Is(err, store.ErrExists) {
			t.Errorf("after a lost reply: got %v, want ErrExists", err)
		}
		b.Cue = script("Write", loseReply, answer(http.StatusForbidden))
		if err := st.Create(t.Context(), "landed", nil); err == nil || errors.Is(err, fault.ErrFinal) {
			t.Errorf("denied after a lost reply: got %v, want an open outcome", err)
		}
		b.Cue = script("Write", loseReply)
		must(t, st.Check(t.Context(), "."))
	})
}

func TestCheckFindsOutEitherIgnoredCondition(t *testing.T) {
	pass := func(do func() error) error { return do() }
	ignore := func(func() error) error { return nil }
	for _, steps := range [][]func(func() error) error{{pass, ignore, pass}, {pass, pass, ignore}} {
		b := cloudtest.NewBucket()
		b.Cue = script("Write", steps...)
		if err := b.Store("t").Check(t.Context(), "."); !errors.Is(err, fault.ErrFinal) || b.Requests()["Delete"] != 1 {
			t.Errorf("got %v, want a final error, and the probe removed", err)
		}
	}
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func TestAPartIsSentAgainAloneAndALastStepFromTheStart(t *testing.T) {
	body := noise(49 << 20)
	for method, want := range map[string]map[string]int{
		"Part":   {"Begin": 1, "Part": 4, "Finish": 1, "Clear": 1},
		"Finish": {"Begin": 2, "Part": 6, "Finish": 2, "Clear": 2},
	} {
		b := cloudtest.NewBucket()
		b.Cue = script(method, answer(http.StatusConflict))
		must(t, b.Store("t").Put(t.Context(), "a", bytes.NewReader(body)))
		if got := b.Requests(); !maps.Equal(got, want) {
			t.Errorf("a failed %s: made the requests %v, want %v", method, got, want)
		}
		if got, err := b.Store("t").Get(t.Context(), "a"); err != nil || !bytes.Equal(got, body) {
			t.Errorf("a failed %s: the object differs (%v)", method, err)
		}
	}
}

func TestColumnsReadSideBySideTakeFewRequests(t *testing.T) {
	const size, page = 60 << 20, 32 << 10
	b, body := cloudtest.NewBucket(), noise(size)
	must(t, b.Store("t").Put(t.Context(), "a", bytes.NewReader(body)))
	for columns, most := range map[int]int{1: 12, 20: 100, 120: 500} {
		object, err := b.Store("t").Open(t.Context(), "a")
		must(t, err)
		b.Requests()
		got := make([]byte, page)
		for within := 0; within < size/columns; within += page {
			for at := within; at < size; at += size / columns {
				if _, err := object.ReadAt(got, int64(at)); err != nil || !bytes.Equal(got, body[at:at+page]) {
					t.Fatalf("the bytes at %d differ (%v)", at, err)
				}
			}
		}
		if reads := b.Requests()["Read"]; reads > most {
			t.Errorf("%d pages in %d columns took %d requests", size/page, columns, reads)
		}
	}
}

func TestAnObjectReplacedWhileReadIsAnError(t *testing.T) {
	st, body := cloudtest.NewBucket().Store("t"), make([]byte, 9<<20)
	must(t, st.Put(t.Context(), "a", bytes.NewReader(body)))
	object, err := st.Open(t.Context(), "a")
	must(t, err)
	_, err = object.ReadAt(make([]byte, 1), 0)
	must(t, errors.Join(err, st.Put(t.Context(), "a", bytes.NewReader(body))))
	if _, err := object.ReadAt(make([]byte, 1), 8<<20); err == nil {
		t.Fatal("read parts of two versions")
	}
}

func TestNamesCannotLeaveTheFolder(t *testing.T) {
	for _, name := range []string{"../other", "/other", "a/../../other"} {
		if _, err := cloudtest.NewBucket().Store("t").Get(t.Context(), name); !errors.Is(err, fault.ErrFinal) {
			t.Errorf("Get(%q): got %v, want a final error", name, err)
		}
	}
}
