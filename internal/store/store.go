// Package store keeps named objects under one location.
//
// Names are relative, with slashes. An object appears whole or not at all. An error
// that matches fault.ErrFinal left the store unchanged; after any other error of a
// write, it is unknown whether the write took effect.
package store

import (
	"context"
	"errors"
	"io"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"

	"landfall/internal/fault"
	"landfall/internal/option"
)

var (
	// ErrNotFound means that the store was reached, and holds no such object.
	ErrNotFound = errors.New("no such file")
	// ErrExists means that Create found the name taken, perhaps by its own earlier try.
	ErrExists = errors.New("the file exists")
)

// Store is a set of objects. Its methods may run at once.
type Store interface {
	// Get returns a whole object.
	Get(ctx context.Context, name string) ([]byte, error)
	// Open returns an object for ranged reads.
	Open(ctx context.Context, name string) (Object, error)
	Stat(ctx context.Context, name string) (Info, error)
	// List returns the objects directly in folder whose last element sorts after the
	// given one, in order. A folder that is not there is empty.
	List(ctx context.Context, folder, after string) ([]Info, error)
	// Put writes or replaces an object. It is durable once a later Create has taken effect.
	Put(ctx context.Context, name string, body io.Reader) error
	// Create durably writes an object, unless the name is taken. Of racing calls, one wins.
	Create(ctx context.Context, name string, body []byte) error
	// Delete removes an object, if it is there.
	Delete(ctx context.Context, name string) error
	// Check tries each kind of write in folder, and leaves nothing behind.
	Check(ctx context.Context, folder string) error
	// String returns the location, with no secret in it.
	String() string
}

// Object is an object that is open for reading.
type Object interface {
	io.ReaderAt
	io.Closer
	Size() int64
}

// Info describes an object.
type Info struct {
	Name string
	Size int64
}

// A scheme has two letters or more: one alone is a Windows drive.
var scheme = regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9+.-]+):/`)

// Open returns the store at a location. It does no I/O.
func Open(location option.Location) (Store, error) {
	text := string(location)
	if strings.TrimSpace(text) == "" {
		return nil, fault.WithHint(fault.Usage("the destination has no location"), "Name a folder with --to, or with destination.location.")
	}
	m := scheme.FindStringSubmatch(text)
	if m == nil {
		return NewDisk(text), nil
	}
	if !strings.EqualFold(m[1], "file") {
		// Only the scheme is shown, as the rest of a URL may hold a key.
		return nil, fault.WithHint(fault.Usage("locations that start with %s:// are not supported", m[1]), "Name a folder on a local disk.")
	}
	u, err := url.Parse(text)
	if err != nil || u.Host != "" && u.Host != "localhost" || u.RawQuery != "" || u.Fragment != "" {
		return nil, fault.WithHint(fault.Usage("the location is not a file URL such as file:///data/orders"), "Write it as a plain path.")
	}
	if drive := strings.TrimPrefix(u.Path, "/"); filepath.VolumeName(drive) != "" {
		u.Path = drive
	}
	return NewDisk(filepath.FromSlash(u.Path)), nil
}
