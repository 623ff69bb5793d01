package xml

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"unicode/utf8"
)

const spaces = " \t\r\n"

func (p *parser) skipSpace() {
	for p.at < len(p.data) && p.data[p.at] <= ' ' && bytes.IndexByte([]byte(spaces), p.data[p.at]) >= 0 {
		p.at++
	}
}

// take passes word if it is next.
func (p *parser) take(word string) bool {
	rest := p.data[p.at:]
	if len(rest) < len(word) || string(rest[:len(word)]) != word {
		return false
	}
	p.at += len(word)
	return true
}

// through passes the next end, and returns what came before it.
func (p *parser) through(end string) ([]byte, error) {
	before, _, found := bytes.Cut(p.data[p.at:], []byte(end))
	if p.at += len(before); !found {
		return nil, p.unexpected("'" + end + "'")
	}
	p.at += len(end)
	return before, nil
}

// name reads a name, or nothing. It takes every character beyond ASCII for a letter.
func (p *parser) name() []byte {
	data, i := p.data, p.at
	for ; i < len(data); i++ {
		c := data[i]
		if letter := (c|0x20)-'a' < 26 || c == '_' || c == ':' || c >= utf8.RuneSelf; !letter && (i == p.at || c-'0' > 9 && c != '-' && c != '.') {
			break
		}
	}
	name := data[p.at:i]
	p.at = i
	return name
}

// skipAside passes a comment or a processing instruction, if one is next.
func (p *parser) skipAside() (skipped bool, err error) {
	switch {
	case p.take("<!--"):
		_, err = p.through("-->")
	case p.take("<?"):
		_, err = p.through("?>")
	default:
		return false, nil
	}
	return true, err
}

// skipDoctype passes a DOCTYPE that only names a DTD, which is never opened.
func (p *parser) skipDoctype() (err error) {
	for err == nil && !p.take(">") {
		switch {
		case p.at == len(p.data):
			err = p.unexpected("'>'")
		case p.take("["):
			err = errors.New("the DOCTYPE has declarations of its own, which are not read: they can define entities and default values")
		case p.take(`"`):
			_, err = p.through(`"`)
		case p.take(`'`):
			_, err = p.through(`'`)
		default:
			p.at++
		}
	}
	return err
}

func (p *parser) cdata() error {
	text, err := p.through("]]>")
	p.pending = appendPlain(p.pending, text, false)
	return err
}

func (p *parser) attributeValue() (value span, err error) {
	if p.skipSpace(); !p.take(`"`) && !p.take(`'`) {
		return span{}, p.unexpected("a value in quotes")
	}
	n := bytes.IndexByte(p.data[p.at:], p.data[p.at-1])
	if n < 0 || bytes.IndexByte(p.data[p.at:][:n], '<') >= 0 {
		return span{}, p.fail("an attribute's value holds '<' or lacks its closing quote")
	}
	start := len(p.texts)
	p.texts, err = p.appendText(p.texts, n, true)
	p.at++
	return span{int32(start), int32(len(p.texts))}, err
}

// appendText reads the next n bytes as text with references.
func (p *parser) appendText(dst []byte, n int, inAttribute bool) ([]byte, error) {
	for end := p.at + n; p.at < end; {
		plain, rest, found := bytes.Cut(p.data[p.at:end], []byte("&"))
		dst = appendPlain(dst, plain, inAttribute)
		if p.at += len(plain); !found {
			break
		}
		name, _, closed := bytes.Cut(rest, []byte(";"))
		r, known := reference(name)
		if !closed || !known {
			return dst, p.fail("%.20q is none of &lt; &gt; &amp; &quot; &apos; or a character's number, and no other entity is expanded", p.data[p.at:min(end, p.at+len(name)+2)])
		}
		dst = utf8.AppendRune(dst, r)
		p.at += len(name) + len("&;")
	}
	return dst, nil
}

// appendPlain turns each line end into LF and, in an attribute, that and a tab into a
// space: sections 2.11 and 3.3.3 of XML 1.0.
func appendPlain(dst, text []byte, inAttribute bool) []byte {
	if !inAttribute && bytes.IndexByte(text, '\r') < 0 {
		return append(dst, text...)
	}
	for i, c := range text {
		switch {
		case c == '\n' && i > 0 && text[i-1] == '\r':
			continue
		case inAttribute && (c == '\r' || c == '\n' || c == '\t'):
			c = ' '
		case c == '\r':
			c = '\n'
		}
		dst = append(dst, c)
	}
	return dst
}

var entities = map[string]rune{"lt": '<', "gt": '>', "amp": '&', "quot": '"', "apos": '\''}

func reference(name []byte) (r rune, known bool) {
	digits, numbered := bytes.CutPrefix(name, []byte("#"))
	if !numbered {
		r, known = entities[string(name)]
		return r, known
	}
	base := 10
	if hex, ok := bytes.CutPrefix(digits, []byte("x")); ok {
		digits, base = hex, 16
	}
	n, err := strconv.ParseUint(string(digits), base, 31)
	return rune(n), err == nil && utf8.ValidRune(rune(n))
}

func (p *parser) fail(format string, args ...any) error {
	line := 1 + bytes.Count(p.data[:p.at], []byte("\n"))
	return fmt.Errorf("not XML: on line %d, %s", line, fmt.Sprintf(format, args...))
}

func (p *parser) unexpected(wanted string) error {
	if p.at == len(p.data) {
		return fmt.Errorf("not XML: the record ends where %s should be", wanted)
	}
	r, _ := utf8.DecodeRune(p.data[p.at:])
	return p.fail("%q at byte %d is where %s should be", r, p.at, wanted)
}
