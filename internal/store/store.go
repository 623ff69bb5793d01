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
	"iter"
	"time"
)

var (
	// ErrNotFound means that the store was reached, and holds no such object.
	ErrNotFound = errors.New("no such file")
	// ErrExists means that the name was taken, perhaps by an earlier try of the same call.
	ErrExists = errors.New("the file exists")
	// ErrChanged means that Swap found another version, perhaps that of its own earlier try.
	ErrChanged = errors.New("the file has changed")
)

// TempPrefix starts the last element of a store's own unfinished files, which
// List leaves out. Other engines pass over names that start with a dot.
const TempPrefix = ".landfall-"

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
	// Walk yields every object under folder, at any depth and in any order, unfinished ones too.
	Walk(ctx context.Context, folder string) iter.Seq2[Info, error]
	// Put writes or replaces an object. It is durable once a later Create or Swap has
	// taken effect. A body that is no [Sized] may be gathered in memory first.
	Put(ctx context.Context, name string, body io.Reader) error
	// Create durably writes an object, unless the name is taken. Of racing calls, one wins.
	Create(ctx context.Context, name string, body []byte) error
	// Load returns a whole object and its version.
	Load(ctx context.Context, name string) ([]byte, Version, error)
	// Swap durably replaces an object if it still has the old version, and returns the new
	// one. The empty version stands for no object. Of racing calls, one wins.
	Swap(ctx context.Context, name string, body []byte, old Version) (Version, error)
	// Publish gives an object of up to 5 GiB a second name without sending it again, and
	// keeps the first. Unless told to replace, it returns [ErrExists] if the name is taken.
	// It is durable like a Put.
	Publish(ctx context.Context, from, to string, replace bool) error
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
	// Modified is by the store's clock, and may be cut to seconds.
	Modified time.Time
}

// Version stands for one content of an object. Equal bytes may have equal versions, so
// what is swapped must never repeat: count the changes in it.
type Version string

// Sized is a body that can be sent in parts, and sent again, without a copy. All of it
// is sent, whatever has been read from it.
type Sized interface {
	io.ReaderAt
	Size() int64
}

// Uncommitted is a body whose object nobody reads unless a later Create or Swap refers to it.
// A power cut before then may leave part of it, which lets a disk sync many as one.
type Uncommitted struct{ Body }

// Body is a [Sized] that can also be read in order.
type Body interface {
	io.Reader
	Sized
}
