// Package expr reads and writes paths to a record's fields.
package expr

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
)

var (
	errNoName    = errors.New("a name is missing")
	errOpenQuote = errors.New("a backtick is not closed")
)

// Path is the field names that lead from a record to one of its values.
type Path []string

// ParsePath reads names joined by dots. Backticks quote a name that holds a dot,
// a bracket or a backtick, which is doubled.
func ParsePath(text string) (Path, error) {
	var path Path
	rest := strings.TrimSpace(text)
	for {
		name, after, err := cutName(rest)
		if err != nil {
			return nil, fmt.Errorf("field path %q: %w", text, err)
		}
		path = append(path, name)
		if after == "" {
			return path, nil
		}
		if after[0] != '.' {
			return nil, fmt.Errorf("field path %q: unexpected %q; put backticks around a name that holds it", text, after[:1])
		}
		rest = after[1:]
	}
}

func cutName(text string) (name, after string, err error) {
	if !strings.HasPrefix(text, "`") {
		end := strings.IndexAny(text+".", ".[]()`")
		if end == 0 {
			return "", "", errNoName
		}
		return text[:end], text[end:], nil
	}
	for after = text; strings.HasPrefix(after, "`"); {
		part, rest, closed := strings.Cut(after[1:], "`")
		if !closed {
			return "", "", errOpenQuote
		}
		name, after = name+"`"+part, rest
	}
	return name[1:], after, nil
}

func (p Path) String() string {
	quoted := make([]string, len(p))
	for i, name := range p {
		quoted[i] = Quote(name)
	}
	return strings.Join(quoted, ".")
}

// Quote returns name as it is written in a path.
func Quote(name string) string {
	odd := func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	if name != "" && !strings.ContainsFunc(name, odd) {
		return name
	}
	return "`" + strings.ReplaceAll(name, "`", "``") + "`"
}
