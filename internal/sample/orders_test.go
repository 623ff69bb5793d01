package sample

import (
	"bytes"
	"encoding/json"
	"testing"
	"unicode/utf8"
)

const events = 2000

func TestSeedFixesTheEvents(t *testing.T) {
	a, b, other := Orders(1, Irregular), Orders(1, Irregular), Orders(2, Irregular)
	for range events {
		_, x := a.Next()
		_, y := b.Next()
		_, z := other.Next()
		if !bytes.Equal(x, y) || bytes.Equal(x, z) {
			t.Fatalf("seed 1 gave %s and %s; seed 2 gave %s", x, y, z)
		}
	}
}

// shape counts the events that have each trait.
type shape struct{ bytes, incomplete, reordered, escaped, nonASCII int }

func measure(t *testing.T, style Style) shape {
	t.Helper()
	var s shape
	count := func(n *int, yes bool) {
		if yes {
			*n++
		}
	}
	g := Orders(7, style)
	for range events {
		_, value := g.Next()
		var fields map[string]any
		if err := json.Unmarshal(value, &fields); err != nil || !utf8.Valid(value) {
			t.Fatalf("%q is not JSON: %v", value, err)
		}
		s.bytes += len(value)
		count(&s.incomplete, len(fields) != 14)
		count(&s.reordered, !bytes.HasPrefix(value, []byte(`{"event_id"`)))
		count(&s.escaped, bytes.ContainsRune(value, '\\'))
		count(&s.nonASCII, utf8.RuneCount(value) != len(value))
	}
	return s
}

func TestRegularEventsAreTidy(t *testing.T) {
	s := measure(t, Regular)
	if mean := s.bytes / events; mean < 470 || mean > 490 {
		t.Errorf("mean size is %d bytes, want about 480", mean)
	}
	if s != (shape{bytes: s.bytes}) {
		t.Errorf("regular events have irregular traits: %+v", s)
	}
}

func TestIrregularEventsAreUntidy(t *testing.T) {
	s := measure(t, Irregular)
	if min(s.incomplete, s.reordered, s.escaped, s.nonASCII) < events/4 {
		t.Errorf("each trait should show in a quarter of %d events: %+v", events, s)
	}
}

func BenchmarkNext(b *testing.B) {
	g := Orders(1, Regular)
	for b.Loop() {
		g.Next()
	}
}
