package option

import (
	"errors"
	"fmt"
	"strings"
)

// Mistake is what a Validate method found wrong with one of its struct's settings.
// Naming the key lets the message carry that key's line. Join several with errors.Join.
type Mistake struct {
	Key string
	Err error
}

// Invalid formats a [Mistake] in the given key.
func Invalid(key, format string, args ...any) error {
	return &Mistake{key, fmt.Errorf(format, args...)}
}

func (m *Mistake) Error() string { return m.Err.Error() }
func (m *Mistake) Unwrap() error { return m.Err }

// Suggest returns `; did you mean "name"?` for the known name that is nearest to
// typed, or "" if none is near.
func Suggest(typed string, known []string) string {
	const longest = 100 // no name is longer, and distance is quadratic
	if len(typed) > longest {
		return ""
	}
	best, least := "", min(len(typed)/3, 3)+1
	for _, name := range known {
		if d := distance(strings.ToLower(typed), strings.ToLower(name)); d < least {
			best, least = name, d
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}

// distance counts the insertions, deletions, changes and swaps that turn a into b.
func distance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				d[i][j] = 1 + min(d[i-1][j], d[i][j-1], d[i-2][j-2])
			default:
				d[i][j] = 1 + min(d[i-1][j], d[i][j-1], d[i-1][j-1])
			}
		}
	}
	return d[len(a)][len(b)]
}

// Split returns the errors that [errors.Join] joined into err, or else err alone.
func Split(err error) []error {
	if err == nil {
		return nil
	}
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok || errors.Join(joined.Unwrap()...).Error() != err.Error() {
		return []error{err}
	}
	var all []error
	for _, one := range joined.Unwrap() {
		all = append(all, Split(one)...)
	}
	return all
}
