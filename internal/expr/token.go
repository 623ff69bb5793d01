package expr

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

type tokenKind uint8

const (
	endToken tokenKind = iota
	wordToken
	pathToken
	numberToken
	textToken
	signToken
	badToken
)

type token struct {
	kind tokenKind
	text string
	at   int // in bytes
}

const name = "(?:[\\pL_][\\pL\\pN_]*|(?:`[^`]*`)+)"

var tokenPatterns = []struct {
	kind    tokenKind
	pattern *regexp.Regexp
}{
	{pathToken, regexp.MustCompile(`^` + name + `(?:\.` + name + `|\[\d+\])*`)},
	{numberToken, regexp.MustCompile(`^[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?`)},
	{textToken, regexp.MustCompile(`^(?:'[^']*')+`)},
	{signToken, regexp.MustCompile(`^(?:<=|>=|<>|!=|==|[<>=(),])`)},
}

// tokenAt returns the first token of text from byte at on.
func tokenAt(text string, at int) token {
	rest := strings.TrimLeft(text[at:], " \t\r\n\u00a0")
	t := token{kind: badToken, at: len(text) - len(rest)}
	if rest == "" {
		return token{endToken, "", t.at}
	}
	for _, p := range tokenPatterns {
		if t.text = p.pattern.FindString(rest); t.text != "" {
			if t.kind = p.kind; t.kind == pathToken && !strings.ContainsAny(t.text, ".[`") {
				t.kind = wordToken
			}
			return t
		}
	}
	_, size := utf8.DecodeRuneInString(rest)
	t.text = rest[:size]
	return t
}

// is reports whether t is the given keyword, in any case, or sign.
func (t token) is(word string) bool {
	return (t.kind == wordToken || t.kind == signToken) && strings.EqualFold(t.text, word)
}

// unquoted returns the text of a textToken.
func (t token) unquoted() string { return strings.ReplaceAll(t.text[1:len(t.text)-1], "''", "'") }

var numberParts = regexp.MustCompile(`^(?:\+|(-))?0*(\d*)(?:(\.\d+)|\.)?(.*)$`)

// number returns a numberToken in JSON's grammar.
func (t token) number() string {
	m := numberParts.FindStringSubmatch(t.text)
	if m[2] == "" {
		m[2] = "0"
	}
	return strings.Join(m[1:], "")
}
