package rig

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
)

// A server learns that its client has left only once it has read the whole request,
// and a store may refuse one without reading it.
func TestAStalledRequestEndsWithItsTest(t *testing.T) {
	arrived, ended := make(chan struct{}), false
	t.Run("stall", func(t *testing.T) {
		url := Serve(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			close(arrived)
			<-r.Context().Done()
			ended = true
		}))
		conn, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
		check(t, err)
		defer conn.Close()
		fmt.Fprint(conn, "PUT / HTTP/1.1\r\nHost: store\r\nContent-Length: 4\r\n\r\nbody")
		<-arrived
	})
	if !ended {
		t.Error("the handler outlived its test")
	}
}
