package json

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"landfall/internal/decode/plan"
	"landfall/internal/scalar"
)

// whole gives n the text of the object or list at i, less its spaces, and with its escapes spelt
// in one way. One that has escapes and fits no layout is left to a walk, which does the same.
func (s *Scanner) whole(i int, n *plan.Node, depth int) (end int, told bool) {
	l, known := n.Habit.(*layout)
	if !known {
		l = &layout{}
		n.Habit = l
	}
	if l.serves() {
		if end := l.start.glide(s.data, i); end != failed {
			n.Whole(s.data[i:end], true)
			return end, true
		}
	}
	text, ordinary, end := s.tightText(i, l, depth)
	if text != nil {
		n.Whole(text, ordinary)
	}
	return end, text != nil || end == failed
}

// tightText returns what whole gives its node, or nil if that is left to a walk or end is failed.
func (s *Scanner) tightText(i int, l *layout, depth int) (text []byte, ordinary bool, end int) {
	var stuck *place
	var stop int
	if l.untried > 0 {
		l.untried--
	} else if text, ordinary, stuck, stop = s.follow(&l.start, i); text != nil {
		l.misses = max(l.misses-1, 0)
		return text, ordinary, stop
	}
	s.spaced = false
	s.judge.begin()
	end = s.skip(i, depth)
	ordinary = s.judge.end()
	if stuck != nil && (end == failed || !s.learnt.add(l, stuck, s.data[stop:end])) {
		l.miss()
	}
	switch {
	case end == failed || bytes.IndexByte(s.data[i:end], '\\') >= 0:
		return nil, false, end
	case s.spaced:
		s.tight = appendTight(s.tight[:0], s.data[i:end])
		return s.tight, ordinary, end
	}
	return s.data[i:end], ordinary, end
}

// glide is a faster follow for a value that is ordinary and can stand as it is. It returns its end, or else failed.
// The two choose among scalars each by itself, as a shared function cost most of the gain.
//
//go:noinline // apart, its few variables stay in registers
func (p *place) glide(data []byte, i int) int {
	for {
		step := p.stepInto(data[i:])
		if step == nil || step.spaced() {
			return failed
		}
		next := i + len(step.text)
		if p = step.to; p == nil {
			return next
		} else if next == len(data) {
			return failed
		}
		switch data[next] {
		case '"':
			if i = plainEnd(data, next+1) + 1; i > len(data) || data[i-1] != '"' {
				return failed
			}
		case 't':
			i = wordEnd(data, next, "true")
		case 'f':
			i = wordEnd(data, next, "false")
		case 'n':
			i = wordEnd(data, next, "null")
		default:
			i = decimalEnd(data, next)
		}
		if i == next {
			return failed
		}
	}
}

// follow reads the value at i by known steps. If they lead to its end, it returns the value's
// tight text and that end. If not, it returns their last place and its index.
func (s *Scanner) follow(at *place, i int) (text []byte, ordinary bool, stuck *place, stop int) {
	// s.tight stays empty while the text can stand as it is.
	data, copied := s.data, i
	s.tight, ordinary = s.tight[:0], true
	for {
		step := at.stepInto(data[i:])
		if step == nil {
			return nil, false, at, i
		}
		next := i + len(step.text)
		if step.spaced() {
			s.tight, copied = scalar.AppendShort(scalar.AppendShort(s.tight, data[copied:i]), step.tight), next
		}
		switch {
		case step.to == nil && len(s.tight) == 0:
			return data[copied:next], ordinary, nil, next
		case step.to == nil:
			s.tight = append(s.tight, data[copied:next]...)
			return s.tight, ordinary, nil, next
		case next == len(data):
			return nil, false, at, i
		}
		var end int
		switch data[next] {
		case '"':
			if end = plainEnd(data, next+1) + 1; end > len(data) || data[end-1] != '"' {
				end, copied, ordinary = s.respell(copied, next, end-1, ordinary)
			}
		case 't':
			end = wordEnd(data, next, "true")
		case 'f':
			end = wordEnd(data, next, "false")
		case 'n':
			end = wordEnd(data, next, "null")
		default:
			if end = decimalEnd(data, next); end == next {
				end, ordinary = next+s.number.Scan(data[next:]), false
			}
		}
		if end == next {
			return nil, false, at, i
		}
		at, i = step.to, end
	}
}

// respell reads for follow a string that opens at quote and is plain up to i. It returns its end,
// or quote if it is wrong, and what becomes of copied and ordinary.
func (s *Scanner) respell(copied, quote, i int, ordinary bool) (end, _ int, _ bool) {
	text, closer, unicode := s.unescape(quote+1, i)
	switch {
	case closer == failed:
		return quote, copied, false
	case !unicode || len(text) == closer-quote-1:
		return closer + 1, copied, ordinary && unicode
	}
	s.tight = append(s.tight, s.data[copied:quote]...)
	start := len(s.tight)
	s.tight = scalar.AppendQuoted(s.tight, text)
	return closer + 1, closer + 1, ordinary && !bytes.Contains(s.tight[start:], []byte(`\u`))
}

// decimalEnd returns the end of the ordinary number at i, or else i.
func decimalEnd(data []byte, i int) int {
	first := i
	if data[i] == '-' {
		first++
	}
	end := digitsEnd(data, first)
	if end == first || end-first > 1 && data[first] == '0' {
		return i
	}
	if point := end; point < len(data) && data[point] == '.' {
		if end = digitsEnd(data, point+1); end == point+1 {
			return i
		}
	}
	if end-i > longestOrdinaryNumber || end < len(data) && data[end]|0x20 == 'e' {
		return i
	}
	return end
}

func digitsEnd(data []byte, i int) int {
	for ; i+8 <= len(data); i += 8 {
		w := binary.LittleEndian.Uint64(data[i:i+8]) ^ ones*'0'
		if marks := (w + ones*(0x80-10) | w) & highs; marks != 0 {
			return i + bits.TrailingZeros64(marks)/8
		}
	}
	for i < len(data) && data[i]-'0' <= 9 {
		i++
	}
	return i
}

// appendTight appends JSON that has no escapes, less the spaces outside its strings.
func appendTight(dst, text []byte) []byte {
	quoted := false
	for _, c := range text {
		if quoted = quoted != (c == '"'); quoted || c > ' ' {
			dst = append(dst, c)
		}
	}
	return dst
}
