package json

import (
	"bytes"
	"slices"

	"landfall/internal/decode/plan"
	"landfall/internal/scalar"
)

// layout is what a column's objects and lists have had between their scalars, as a state machine.
// Each step was cut from valid JSON, at a place with the same open brackets and the same
// names in them. So any chain of steps and scalars is JSON, and none of its names is repeated.
type layout struct {
	start  place
	places map[string]*place // by what is open there
	// A value that does not fit is read twice. So once misses outnumber hits, some go untried.
	misses, untried int
}

func (l *layout) serves() bool { return l.misses == 0 && l.untried == 0 }

func (l *layout) miss() {
	const mostMisses, rest = 32, 1024
	if l.misses++; l.misses == mostMisses {
		l.misses, l.untried = 0, rest
	}
}

// place is the start of a value, or the end of a scalar within it.
type place struct {
	// open has a mark for each object and list that is open, and after an object's, its names so far.
	open  string
	steps []step // the longest first, as one may begin with another
}

// mark is a byte that no name holds. At a place, an object has a name, so it is not taken for a list.
const mark = 0

// step is the text from a place to the next scalar or, if it leads nowhere, to the value's end.
type step struct {
	head, mask  plan.Key // text's first headSize bytes
	text, tight []byte
	to          *place
}

const headSize = 16

func newStep(text []byte, to *place) step {
	var head [headSize]byte
	size := copy(head[:], text)
	tight := appendTight(make([]byte, 0, scalar.Short), text) // with the room that AppendShort reads
	return step{plan.KeyAt(head[:]), plan.KeyMask(size), bytes.Clone(text), tight, to}
}

func (s *step) spaced() bool { return len(s.tight) < len(s.text) }

// stepInto returns the longest step that data begins with, or nil.
func (p *place) stepInto(data []byte) *step {
	for i := range p.steps {
		s := &p.steps[i]
		if len(data) < headSize || len(s.text) > headSize {
			if bytes.HasPrefix(data, s.text) {
				return s
			}
		} else if plan.KeyAt(data).Begins(&s.head, &s.mask) {
			return s
		}
	}
	return nil
}

// learnt accounts for all of a scanner's layouts. Where names are data there is no end to learning,
// so it stops at a limit, and starts afresh once enough values have not fitted.
type learnt struct {
	layouts        []*layout
	bytes, refused int
}

const (
	mostLearnt  = 1 << 20 // bytes
	mostSteps   = 8       // from one place
	mostRefused = 1 << 14
)

// add learns one step from a place, given the rest of a valid value, and reports whether it could.
func (k *learnt) add(l *layout, from *place, rest []byte) bool {
	const overhead = 256 // of a step and a place
	text, open := cutStep(append(make([]byte, 0, 512), from.open...), rest)
	if text == nil {
		return false
	}
	size := overhead + 2*len(text) + len(open)
	if len(from.steps) == mostSteps || k.bytes+size > mostLearnt {
		k.refuse()
		return false
	}
	k.bytes += size
	if l.places == nil {
		l.places, k.layouts = map[string]*place{}, append(k.layouts, l)
	}
	to := l.places[string(open)]
	if to == nil && len(open) > 0 {
		to = &place{open: string(open)}
		l.places[to.open] = to
	}
	from.steps = append(from.steps, newStep(text, to))
	slices.SortStableFunc(from.steps, func(a, b step) int { return len(b.text) - len(a.text) })
	return true
}

func (k *learnt) refuse() {
	if k.refused++; k.refused < mostRefused {
		return
	}
	for _, l := range k.layouts {
		*l = layout{}
	}
	*k = learnt{}
}

// cutStep returns rest up to its first scalar, and what is then open. It returns nil if a name
// has an escape or may be repeated, or there are so many that looking for it would be slow.
func cutStep(open, rest []byte) (text, after []byte) {
	const mostOpen = 4 << 10
	for i := 0; i < len(rest); i++ {
		switch c := rest[i]; {
		case c == '{' || c == '[':
			open = append(open, mark)
		case c == '}' || c == ']':
			open = open[:bytes.LastIndexByte(open, mark)]
		case c == '"':
			end := stringEnd(rest, i)
			if rest[skipSpace(rest, end)] != ':' {
				return rest[:i], open
			}
			name, earlier := rest[i:end], open[bytes.LastIndexByte(open, mark):]
			if len(open)+len(name) > mostOpen || bytes.IndexByte(name, '\\') >= 0 || bytes.Contains(earlier, name) {
				return nil, nil
			}
			open, i = append(open, name...), end-1
		case c > ' ' && c != ',' && c != ':':
			return rest[:i], open
		}
	}
	return rest, open
}

// stringEnd returns the end of a valid string.
func stringEnd(data []byte, quote int) int {
	i := quote + 1
	for ; data[i] != '"'; i++ {
		if data[i] == '\\' {
			i++
		}
	}
	return i + 1
}
