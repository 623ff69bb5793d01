package framed

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"landfall/internal/decode/plan"
	"landfall/internal/fault"
	"landfall/internal/registry"
)

const (
	// An id that the registry lacks is not asked for again for this long.
	unknownFor = 30 * time.Second
	maxUnknown = 10_000
	// maxMisses is how many guessed ids may prove unknown in that time before guessing pauses.
	maxMisses = 16
)

var errNotAsked = errors.New("too many keys only looked framed")

// Compiler turns a schema into the format of the bare payloads that it describes.
type Compiler func(registry.Document) (plan.Format, error)

// Schemas holds a registry's schemas, compiled. Many goroutines share it.
type Schemas struct {
	fetch     func(context.Context, registry.ID) (registry.Document, error)
	compilers map[registry.Type]Compiler

	mu      sync.Mutex
	entries map[registry.ID]*entry
	unknown map[registry.ID]error
	misses  int
	since   time.Time // when unknown and misses were last cleared
}

// entry is one look-up. Its other fields are set before done is closed.
type entry struct {
	done     chan struct{}
	language registry.Type
	format   plan.Format
	err      error
}

// NewSchemas returns the schemas that fetch gives, which is mostly [registry.Client.Document].
func NewSchemas(fetch func(context.Context, registry.ID) (registry.Document, error), compilers map[registry.Type]Compiler) *Schemas {
	return &Schemas{fetch: fetch, compilers: compilers, entries: map[registry.ID]*entry{}, unknown: map[registry.ID]error{}}
}

// get returns the schema with an id, asking once however many wait. guess means that the
// id may be no id at all, as in a key that is a binary number.
func (s *Schemas) get(ctx context.Context, id registry.ID, guess bool) (*entry, error) {
	e, first, err := s.claim(id, guess)
	if err != nil {
		return nil, err
	}
	if first {
		s.fill(ctx, e, id, guess)
	}
	select {
	case <-e.done:
		return e, e.err
	case <-ctx.Done():
		return nil, &plan.Outage{Err: ctx.Err()}
	}
}

func (s *Schemas) claim(id registry.ID, guess bool) (e *entry, first bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e = s.entries[id]; e != nil {
		return e, false, nil
	}
	if time.Since(s.since) > unknownFor || len(s.unknown) >= maxUnknown {
		clear(s.unknown)
		s.misses, s.since = 0, time.Now()
	}
	if err := s.unknown[id]; err != nil {
		return nil, false, err
	}
	if guess && s.misses >= maxMisses {
		return nil, false, errNotAsked
	}
	e = &entry{done: make(chan struct{})}
	s.entries[id] = e
	return e, true, nil
}

func (s *Schemas) fill(ctx context.Context, e *entry, id registry.ID, guess bool) {
	defer close(e.done)
	doc, err := s.fetch(ctx, id)
	if err == nil {
		e.language = doc.Type
		if e.format, err = s.compilers[doc.Type](doc); err != nil {
			e.err = fmt.Errorf("%s cannot be read: %w", id, err)
		}
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.entries, id)
	switch e.err = err; {
	case errors.Is(err, registry.ErrUnknown):
		if s.unknown[id] = err; guess {
			s.misses++
		}
	case !errors.Is(err, fault.ErrFinal):
		e.err = &plan.Outage{Err: err}
	}
}
