package rig

import (
	"context"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"sync"
	"testing"
	"time"
)

// Serve serves a handler until the test ends, and returns its URL. Its requests end then too:
// one whose body was not read would never learn that its client has left.
func Serve(t testing.TB, handler http.Handler) string {
	server := httptest.NewUnstartedServer(handler)
	server.Config.BaseContext = func(net.Listener) context.Context { return t.Context() }
	server.Start()
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	return server.URL
}

// Proxy returns a handler that passes requests on to the server, with their signatures intact.
func (s *Server) Proxy() *httputil.ReverseProxy {
	return &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", s.Addr },
		Transport: &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: 64},
		ErrorLog:  log.New(io.Discard, "", 0), // clients that are killed are no news
	}
}

// Harm is what a [Weather] does to a request.
type Harm int

// The kinds of harm.
const (
	Unavailable Harm = iota // answers 503 instead of passing it on
	DropReply               // passes it on, and closes the connection
	Stall                   // passes it on, and never answers
	harms
)

// Weather is a proxy that harms a share of all requests, at seeded moments.
type Weather struct {
	// Spare, if set, names the requests that must not lose their reply.
	Spare func(*http.Request) bool

	next  http.Handler
	share float64
	mu    sync.Mutex
	rand  *rand.Rand
	done  [harms]int
}

// Weather returns a proxy that harms a share of all requests.
func (s *Server) Weather(share float64) *Weather {
	return &Weather{next: s.Proxy(), share: share, rand: rand.New(rand.NewPCG(1, 0))}
}

// Rough returns the same folder, reached through weather, with a time-out to suit.
func (s *Site) Rough(t testing.TB, w *Weather) *Site {
	site := s.Via(t, w)
	site.Stall = 2 * time.Second
	return site
}

// Expect fails the test unless each kind of harm was done.
func (w *Weather) Expect(t testing.TB) {
	t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	t.Logf("%d requests got 503, %d lost their reply, %d stalled", w.done[Unavailable], w.done[DropReply], w.done[Stall])
	if min(w.done[Unavailable], w.done[DropReply], w.done[Stall]) == 0 {
		t.Error("a kind of harm was never done, so this test proved little")
	}
}

func (w *Weather) draw(r *http.Request) (harm Harm, harmed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.rand.Float64() >= w.share {
		return 0, false
	}
	switch n := w.rand.IntN(8); {
	case n < 4, w.Spare != nil && w.Spare(r):
		harm = Unavailable
	case w.done[Stall] == 0, n == 7 && w.done[Stall] < 3: // each takes a time-out's length
		harm = Stall
	default:
		harm = DropReply
	}
	w.done[harm]++
	return harm, true
}

func (w *Weather) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	harm, harmed := w.draw(r)
	switch {
	case !harmed:
		w.next.ServeHTTP(out, r)
	case harm == Unavailable:
		http.Error(out, "slow down", http.StatusServiceUnavailable)
	default:
		w.next.ServeHTTP(httptest.NewRecorder(), r)
		if harm == Stall {
			<-r.Context().Done()
		}
		panic(http.ErrAbortHandler)
	}
}
