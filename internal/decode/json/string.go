package json

import (
	"encoding/binary"
	"math/bits"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"landfall/internal/decode/plan"
	"landfall/internal/scalar"
)

const (
	ones  = 0x0101010101010101
	highs = 0x8080808080808080
)

// plainEnd returns the index of the first quote, backslash, control character or byte
// beyond ASCII from i on. It tests eight bytes at once.
func plainEnd(data []byte, i int) int {
	for ; i+8 <= len(data); i += 8 {
		w := binary.LittleEndian.Uint64(data[i : i+8])
		// Flipping bit 1 puts the quote just above the control characters. A borrow can
		// mark a wrong byte only after a right one.
		if marks := (((w ^ ones*2) - ones*('"'^2+1)) | ((w ^ ones*'\\') - ones) | w) & highs; marks != 0 {
			return i + bits.TrailingZeros64(marks)/8
		}
	}
	for i < len(data) && data[i] >= ' ' && data[i] < utf8.RuneSelf && data[i] != '"' && data[i] != '\\' {
		i++
	}
	return i
}

// keyRoom is the bytes that finding a key looks at: a quote, and 16 more.
const keyRoom = 17

// keyed returns the field that text names, if that is a common case, and the size of its key.
// A match proves the name plain, so only its end needs finding.
func keyed(object *plan.Node, text *[keyRoom]byte) (*plan.Node, int) {
	low, high := binary.LittleEndian.Uint64(text[1:]), binary.LittleEndian.Uint64(text[9:])
	if field, size := object.Expected(plan.Key{Low: low, High: high}); field != nil {
		return field, size
	}
	key, size := cutKey(low, high)
	return object.Keyed(key), size
}

// cutKey returns two words of text up to and including their first quote, and how long that is.
// With no quote it returns all of them, which is no name's key.
func cutKey(low, high uint64) (plan.Key, int) {
	lowQuotes, highQuotes := quotes(low), quotes(high)
	// Names come in any order, so a branch on their length would be guessed wrong.
	before, borrow := bits.Sub64(lowQuotes, 1, 0)
	lowMask, highMask := lowQuotes^before, highQuotes^(highQuotes-borrow)
	highMask &= -borrow
	return plan.Key{Low: low & lowMask, High: high & highMask}, (bits.Len64(lowMask) + bits.Len64(highMask)) / 8
}

func quotes(w uint64) uint64 {
	w ^= ones * '"'
	return (w - ones) &^ w & highs
}

// oddString reads a string value that opens at quote and is plain up to i.
func (s *Scanner) oddString(quote, i int, n *plan.Node) int {
	text, end, unicode := s.unescape(quote+1, i)
	switch {
	case end == failed:
		return failed
	case unicode:
		n.Text(text)
	default:
		n.Raw(s.data[quote : end+1])
	}
	return end + 1
}

// unescape reads on from i in a string whose text begins at start. It returns the text,
// where the closing quote is, and whether every escape was a Unicode character.
func (s *Scanner) unescape(start, i int) (text []byte, end int, unicode bool) {
	data, text, unicode, first := s.data, s.unescaped[:0], true, i
	for i += scalar.IndexSpecial(data[i:], '\\'); i < len(data) && data[i] == '\\'; {
		if start < i {
			text = scalar.AppendShort(text, data[start:i])
		}
		if text, start = appendWide(text, data, i); start == i {
			r, size := readEscape(data[i:])
			if size == 0 {
				return nil, s.fail("not JSON: a wrong escape at byte %d", i), false
			}
			text, start, unicode = utf8.AppendRune(text, r), i+size, unicode && !utf16.IsSurrogate(r)
		}
		if i = start; i < len(data) && data[i] != '\\' {
			i += scalar.IndexSpecial(data[i:], '\\')
		}
	}
	switch wrong := scalar.IndexNotUTF8(data[first:i]); {
	case wrong >= 0:
		return nil, s.notUTF8(first + wrong), false
	case i == len(data):
		return nil, s.unexpected(i, "the end of a string"), false
	case data[i] != '"':
		return nil, s.fail("not JSON: the control character %q at byte %d is not escaped", data[i], i), false
	case len(text) == 0:
		return data[start:i], i, unicode
	}
	s.unescaped = append(text, data[start:i]...)
	return s.unescaped, i, unicode
}

// appendWide appends the run of escapes at i that take three bytes each in UTF-8, as most of
// Asia's scripts do, and returns its end.
func appendWide(text, data []byte, i int) (_ []byte, end int) {
	for ; i+unitSize <= len(data); i += unitSize {
		r := readUnit((*[unitSize]byte)(data[i:]))
		if r < 0x800 || utf16.IsSurrogate(r) {
			break
		}
		text = append(text, 0xE0|byte(r>>12), 0x80|byte(r>>6)&0x3F, 0x80|byte(r)&0x3F)
	}
	return text, i
}

var shortEscapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// readEscape returns the character that data starts with, and its size, or 0 if it is wrong.
func readEscape(data []byte) (r rune, size int) {
	if len(data) >= 2 && shortEscapes[data[1]] != 0 {
		return rune(shortEscapes[data[1]]), 2
	}
	if len(data) < unitSize {
		return 0, 0
	}
	if r = readUnit((*[unitSize]byte)(data)); r < 0 {
		return 0, 0
	}
	if utf16.IsSurrogate(r) && len(data) >= 2*unitSize {
		if pair := utf16.DecodeRune(r, readUnit((*[unitSize]byte)(data[unitSize:]))); pair != utf8.RuneError {
			return pair, 2 * unitSize
		}
	}
	return r, unitSize
}

const unitSize = len(`\u0000`)

// readUnit reads \u and four hexadecimal digits, or returns a negative number.
func readUnit(unit *[unitSize]byte) rune {
	if unit[0] != '\\' || unit[1] != 'u' {
		return -1
	}
	return hexDigits[unit[2]]<<12 | hexDigits[unit[3]]<<8 | hexDigits[unit[4]]<<4 | hexDigits[unit[5]]
}

var hexDigits = func() (values [256]rune) {
	for c := range values {
		values[c] = rune(max(strings.IndexByte("0123456789abcdef", byte(c)), strings.IndexByte("0123456789ABCDEF", byte(c))))
	}
	return values
}()
