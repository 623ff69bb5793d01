package cloud

import (
	"context"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"landfall/internal/fault"
	"landfall/internal/option"
)

// Place is a location in a cloud: scheme://bucket/folder, or scheme://bucket@host/folder.
type Place struct {
	Scheme, Bucket, Host, Folder string
	// Stall is how long a request may go without a byte moving.
	Stall time.Duration
}

var placeForm = regexp.MustCompile(`^(\w+)://([\w$][\w.-]*)(?:@([a-zA-Z0-9.-]+))?(?:/+([^?]*?)/*)?$`)

// ParsePlace reads a location. The folder is taken as it is written, with no escapes.
func ParsePlace(location string, stall time.Duration) (Place, error) {
	m := placeForm.FindStringSubmatch(strings.TrimSpace(location))
	if m == nil || m[4] != "" && (m[4] == "." || !fs.ValidPath(m[4])) {
		// The location is not shown, as it may hold a key.
		return Place{}, fault.WithHint(fault.Usage("the location is not of the form scheme://bucket/folder"),
			"Leave out logins, ports and queries, and folders that are empty or named . or ..")
	}
	return Place{Scheme: strings.ToLower(m[1]), Bucket: m[2], Host: strings.ToLower(m[3]), Folder: m[4], Stall: stall}, nil
}

func (p Place) String() string {
	return p.Scheme + "://" + strings.TrimSuffix(strings.TrimSuffix(p.Bucket+"@"+p.Host, "@")+"/"+p.Folder, "/")
}

// CheckURL returns a mistake in the given key unless its value is empty or a plain web address.
func CheckURL(key, value string) error {
	u, err := url.Parse(value)
	if value != "" && (err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "") {
		return option.Invalid(key, "it must be an address such as https://host:port, with no login and no query")
	}
	return nil
}

// Range returns the span as the value of a Range header, or "" for the zero span.
func (s Span) Range() string {
	if s.Length == 0 {
		return ""
	}
	return fmt.Sprintf("bytes=%d-%d", s.Offset, s.Offset+s.Length-1)
}

// Client returns an HTTP client for an SDK to use.
func (p Place) Client() *http.Client {
	t := &http.Transport{}
	p.Tune(t)
	return &http.Client{Transport: t}
}

// Tune sets up an SDK's transport.
func (p Place) Tune(t *http.Transport) {
	t.Proxy = http.ProxyFromEnvironment
	t.DisableCompression = true // objects are read as they are stored
	t.ForceAttemptHTTP2 = false // parts gain by having a connection each
	t.MaxIdleConns, t.MaxIdleConnsPerHost = 64, 64
	t.IdleConnTimeout = p.Stall / 2
	dialer := net.Dialer{Timeout: p.Stall}
	t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dialer.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return watchedConn{conn, p.Stall}, nil
	}
}

// watchedConn fails once nothing has moved either way for a while. Unlike a limit on the
// whole request, that lets a large file cross a slow line.
type watchedConn struct {
	net.Conn
	stall time.Duration
}

func (c watchedConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.stall)) // if that fails, so does the read
	return c.Conn.Read(p)
}

func (c watchedConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.stall))
	return c.Conn.Write(p)
}
