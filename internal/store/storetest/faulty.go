package storetest

import (
	"context"
	"errors"
	"io"
	"iter"
	"sync"

	"landfall/internal/store"
)

// ErrInjected is the outage that [FailCall] injects.
var ErrInjected = errors.New("injected failure")

// Call describes one call of a store.
type Call struct {
	Number int    // from 1, since the cue was set
	Method string // such as Get or Create; ReadAt for an open object
	Name   string
}

// Cue decides what becomes of a call. It calls do for the call to take effect,
// and returns the error that the caller gets.
type Cue func(call Call, do func() error) error

// FailCall fails the call of the given number, before or after it takes effect.
func FailCall(number int, after bool) Cue {
	return func(call Call, do func() error) error {
		if call.Number != number {
			return do()
		}
		if after {
			_ = do()
		}
		return ErrInjected
	}
}

// Faulty is a store that fails on cue.
type Faulty struct {
	store.Store

	mu    sync.Mutex
	cue   Cue
	calls []Call
}

// NewFaulty wraps a store. Until it has a cue, calls pass through.
func NewFaulty(inner store.Store) *Faulty { return &Faulty{Store: inner} }

// SetCue sets the cue, or with nil clears it, and forgets the calls so far.
func (f *Faulty) SetCue(cue Cue) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.cue, f.calls = cue, nil
}

// Calls returns the calls since the cue was set.
func (f *Faulty) Calls() []Call {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.calls
}

func (f *Faulty) run(method, name string, do func() error) error {
	f.mu.Lock()
	call, cue := Call{len(f.calls) + 1, method, name}, f.cue
	f.calls = append(f.calls, call)
	f.mu.Unlock()
	if cue == nil {
		return do()
	}
	return cue(call, do)
}

// fetch is run for a call that has a result, which a failure withholds.
func fetch[T any](f *Faulty, method, name string, do func() (T, error)) (result T, err error) {
	var got T
	if err = f.run(method, name, func() (err error) { got, err = do(); return err }); err == nil {
		result = got
	}
	return result, err
}

// Get implements [store.Store].
func (f *Faulty) Get(ctx context.Context, name string) ([]byte, error) {
	return fetch(f, "Get", name, func() ([]byte, error) { return f.Store.Get(ctx, name) })
}

// Open implements [store.Store].
func (f *Faulty) Open(ctx context.Context, name string) (store.Object, error) {
	var object store.Object
	err := f.run("Open", name, func() (err error) { object, err = f.Store.Open(ctx, name); return err })
	if err == nil {
		return faultyObject{object, f, name}, nil
	}
	if object != nil {
		_ = object.Close()
	}
	return nil, err
}

type faultyObject struct {
	store.Object
	store *Faulty
	name  string
}

func (o faultyObject) ReadAt(p []byte, offset int64) (n int, err error) {
	err = o.store.run("ReadAt", o.name, func() (err error) { n, err = o.Object.ReadAt(p, offset); return err })
	if err != nil && !errors.Is(err, io.EOF) {
		n = 0
	}
	return n, err
}

// Stat implements [store.Store].
func (f *Faulty) Stat(ctx context.Context, name string) (store.Info, error) {
	return fetch(f, "Stat", name, func() (store.Info, error) { return f.Store.Stat(ctx, name) })
}

// List implements [store.Store].
func (f *Faulty) List(ctx context.Context, folder, after string) ([]store.Info, error) {
	return fetch(f, "List", folder, func() ([]store.Info, error) { return f.Store.List(ctx, folder, after) })
}

// Put implements [store.Store].
func (f *Faulty) Put(ctx context.Context, name string, body io.Reader) error {
	return f.run("Put", name, func() error { return f.Store.Put(ctx, name, body) })
}

// Create implements [store.Store].
func (f *Faulty) Create(ctx context.Context, name string, body []byte) error {
	return f.run("Create", name, func() error { return f.Store.Create(ctx, name, body) })
}

// Walk implements [store.Store].
func (f *Faulty) Walk(ctx context.Context, folder string) iter.Seq2[store.Info, error] {
	return func(yield func(store.Info, error) bool) {
		if err := f.run("Walk", folder, func() error { return nil }); err != nil {
			yield(store.Info{}, err)
			return
		}
		f.Store.Walk(ctx, folder)(yield)
	}
}

// Load implements [store.Store].
func (f *Faulty) Load(ctx context.Context, name string) (data []byte, version store.Version, err error) {
	if err = f.run("Load", name, func() (err error) { data, version, err = f.Store.Load(ctx, name); return err }); err != nil {
		return nil, "", err
	}
	return data, version, nil
}

// Swap implements [store.Store].
func (f *Faulty) Swap(ctx context.Context, name string, body []byte, old store.Version) (store.Version, error) {
	return fetch(f, "Swap", name, func() (store.Version, error) { return f.Store.Swap(ctx, name, body, old) })
}

// Publish implements [store.Store]. The call bears the new name.
func (f *Faulty) Publish(ctx context.Context, from, to string, replace bool) error {
	return f.run("Publish", to, func() error { return f.Store.Publish(ctx, from, to, replace) })
}

// Delete implements [store.Store].
func (f *Faulty) Delete(ctx context.Context, name string) error {
	return f.run("Delete", name, func() error { return f.Store.Delete(ctx, name) })
}

// Check implements [store.Store].
func (f *Faulty) Check(ctx context.Context, folder string) error {
	return f.run("Check", folder, func() error { return f.Store.Check(ctx, folder) })
}
