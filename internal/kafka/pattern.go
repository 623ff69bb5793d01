package kafka

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
)

// javaOnly describes syntax that Java has and Go rejects, by the start of the rejected text.
var javaOnly = []struct {
	syntax *regexp.Regexp
	name   string
}{
	{regexp.MustCompile(`^\(\?[=!]`), "a lookahead"},
	{regexp.MustCompile(`^\(\?<[=!]`), "a lookbehind"},
	{regexp.MustCompile(`^\(\?>`), "an atomic group"},
	{regexp.MustCompile(`^\(\?[a-zA-Z-]*[xud]`), "a flag"},
	{regexp.MustCompile(`^([*+?]|\{[\d,]+\})\+`), "a possessive quantifier"},
	{regexp.MustCompile(`^\\[1-9k]`), "a backreference"},
	{regexp.MustCompile(`^\\[pPGZRXhHVuceN]`), "an escape"},
}

// compilePattern returns an expression that matches whole names, as Kafka's Java client does.
func compilePattern(pattern string) (*regexp.Regexp, error) {
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if bad, ok := errors.AsType[*syntax.Error](err); ok {
		for _, feature := range javaOnly {
			if feature.syntax.MatchString(bad.Expr) {
				return nil, notSupported(feature.name, bad.Expr)
			}
		}
		return nil, fmt.Errorf("%q is not a regular expression: %s: %q", pattern, bad.Code, bad.Expr)
	}
	if class := combinedClass(pattern); class != "" {
		return nil, notSupported("a union or intersection of classes", class)
	}
	// The parsed form is safe to wrap, whatever the pattern leaves open (\Q).
	return regexp.Compile(`^(?:` + parsed.String() + `)$`)
}

func notSupported(feature, text string) error {
	return fmt.Errorf("the pattern has %s (%q) that only Java's regular expressions support; rewrite it in RE2 syntax, or list the topics", feature, text)
}

// combinedClass finds [a[b]] or [a&&b]. Go accepts both, but with another meaning than Java's.
func combinedClass(pattern string) string {
	opened := -1
	for i := 0; i < len(pattern); i++ {
		switch rest := pattern[i:]; {
		case strings.HasPrefix(rest, `\Q`):
			quoted, _, _ := strings.Cut(rest, `\E`)
			i += len(quoted) + 1
		case rest[0] == '\\':
			i++
		case opened >= 0 && (rest[0] == '[' || strings.HasPrefix(rest, "&&")):
			return pattern[opened:]
		case rest[0] == '[':
			opened = i
		case rest[0] == ']':
			opened = -1
		}
	}
	return ""
}
