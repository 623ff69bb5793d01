// Package expr reads paths to a record's values, and the where filter over them.
package expr

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

var (
	errNoName    = errors.New("a name is missing")
	errOpenQuote = errors.New("a backtick is not closed")
	errIndex     = errors.New("a list index is a whole number from 0, in brackets")
)

// Selector leads from a record to one of its values, as items[0].sku does.
type Selector []Step

// Step is a field of an object, or with InList an element of a list.
type Step struct {
	Name   string
	InList bool
	Index  int
}

// ParseSelector reads names joined by dots, and list indexes in brackets. Backticks quote
// a name that holds a dot, a bracket or a backtick, which is doubled.
func ParseSelector(text string) (Selector, error) {
	var selector Selector
	// JSONPath's root, which many tools want, adds nothing.
	for rest := "." + strings.TrimPrefix(strings.TrimSpace(text), "$."); rest != ""; {
		step, after, err := cutStep(rest)
		if err != nil {
			return nil, fmt.Errorf("field path %q: %w", text, err)
		}
		selector, rest = append(selector, step), after
	}
	return selector, nil
}

func cutStep(text string) (step Step, after string, err error) {
	switch text[0] {
	case '.':
		step.Name, after, err = CutName(text[1:])
		return step, after, err
	case '[':
		digits, after, closed := strings.Cut(text[1:], "]")
		index, err := strconv.ParseUint(digits, 10, 31)
		if !closed || err != nil {
			return step, "", errIndex
		}
		return Step{InList: true, Index: int(index)}, after, nil
	default:
		return step, "", fmt.Errorf("unexpected %q; put backticks around a name that holds it", text[:1])
	}
}

// CutName reads the name that text starts with, in backticks or up to the next step.
func CutName(text string) (name, after string, err error) {
	if !strings.HasPrefix(text, "`") {
		end := strings.IndexAny(text+".", ".[]()`")
		if end == 0 {
			return "", "", errNoName
		}
		return text[:end], text[end:], nil
	}
	var parts []string
	for after = text; strings.HasPrefix(after, "`"); {
		part, rest, closed := strings.Cut(after[1:], "`")
		if !closed {
			return "", "", errOpenQuote
		}
		parts, after = append(parts, part), rest
	}
	return strings.Join(parts, "`"), after, nil
}

// UnmarshalText is [ParseSelector].
func (s *Selector) UnmarshalText(text []byte) (err error) {
	*s, err = ParseSelector(string(text))
	return err
}

func (s Selector) String() string {
	var text strings.Builder
	for _, step := range s {
		if step.InList {
			fmt.Fprintf(&text, "[%d]", step.Index)
		} else {
			text.WriteString("." + Quote(step.Name))
		}
	}
	return strings.TrimPrefix(text.String(), ".")
}

// Overlaps reports whether one of the two values is, or lies within, the other.
func (s Selector) Overlaps(other Selector) bool {
	n := min(len(s), len(other))
	return slices.Equal(s[:n], other[:n])
}

// Path is the field names that lead from a record to a value outside any list.
type Path []string

// ParsePath is [ParseSelector] without list indexes.
func ParsePath(text string) (Path, error) {
	selector, err := ParseSelector(text)
	var path Path
	for _, step := range selector {
		if step.InList {
			return nil, fmt.Errorf("field path %q: a list index cannot stand here; give the element a name under columns", text)
		}
		path = append(path, step.Name)
	}
	return path, err
}

// Selector returns p as a selector.
func (p Path) Selector() Selector {
	selector := make(Selector, len(p))
	for i, name := range p {
		selector[i].Name = name
	}
	return selector
}

func (p Path) String() string { return p.Selector().String() }

// Quote returns name as it is written in a path.
func Quote(name string) string {
	odd := func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	if name != "" && !strings.ContainsFunc(name, odd) {
		return name
	}
	return "`" + strings.ReplaceAll(name, "`", "``") + "`"
}
