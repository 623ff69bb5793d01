package csv

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"landfall/internal/decode/plan"
	"landfall/internal/scalar"
)

// header is the names of a message's fields.
type header struct {
	names []plan.Name
	// named counts the fields up to the last that has a name of its own. Those after
	// it are mostly a delimiter that ends each line.
	named int
}

// newHeader names an empty field after its place, and numbers a name that comes again.
func newHeader(written []string) *header {
	h, taken, repeats := &header{}, map[string]bool{}, map[string]int{}
	for _, name := range written {
		taken[name] = true
	}
	for i, name := range written {
		free := repeats[name] == 0
		if name != "" {
			h.named = i + 1
		} else {
			name = fmt.Sprintf("column_%d", i+1)
			free = !taken[name]
		}
		unique := name
		for repeats[name] = max(repeats[name], 1); !free; free = !taken[unique] {
			repeats[name]++
			unique = fmt.Sprintf("%s_%d", name, repeats[name])
		}
		taken[unique] = true
		h.names = append(h.names, plan.NameOf(unique))
	}
	return h
}

// spells reports whether line is the header itself, in any case and spacing.
func (s *scanner) spells(line []field, h *header) bool {
	if len(line) < h.named {
		return false
	}
	for i, f := range line {
		word := bytes.TrimSpace(s.text(f))
		if (i >= h.named || !bytes.EqualFold(word, h.names[i].Bytes())) && (len(word) > 0 || i < h.named && !bytes.HasPrefix(h.names[i].Bytes(), []byte("column_"))) {
			return false
		}
	}
	return true
}

func (s *scanner) words(line []field) []string {
	words := make([]string, len(line))
	for i, f := range line {
		words[i] = string(bytes.TrimSpace(s.text(f)))
	}
	return words
}

// reordered returns the header that line is, if it holds the given names in another order.
func (s *scanner) reordered(line []field) *header {
	index := func(word []byte) int {
		return slices.IndexFunc(s.given.names, func(n plan.Name) bool { return len(n.Bytes()) == len(word) && bytes.EqualFold(n.Bytes(), word) })
	}
	if len(line) != len(s.given.names) || index(bytes.TrimSpace(s.text(line[0]))) < 0 {
		return nil
	}
	h, seen := &header{named: len(line)}, make([]bool, len(line))
	for _, word := range s.words(line) {
		i := index([]byte(word))
		if i < 0 || seen[i] {
			return nil
		}
		h.names, seen[i] = append(h.names, s.given.names[i]), true
	}
	return h
}

// readHeader takes line, whose bytes are written, for the names. Messages mostly repeat one.
func (s *scanner) readHeader(line []field, written []byte) (*header, error) {
	if s.last != nil && bytes.Equal(written, s.lastWritten) && bytes.Equal(s.delimiter, s.lastDelimiter) {
		return s.last, nil
	}
	words := s.words(line)
	h := newHeader(words)
	if other := otherDelimiter([]byte(words[0]), string(s.delimiter)); other != "" && h.named == 1 && !line[0].quoted {
		return nil, fmt.Errorf("the header line has no %q between names; %s; if it is a title, set format.csv.skip_lines", s.delimiter, setDelimiter(other))
	}
	if i := slices.IndexFunc(words, looksLikeData); i >= 0 && s.Header == nil {
		return nil, fmt.Errorf("the first line should name the fields, but holds %.40q; name them in format.csv.columns, or if it is a header, set format.csv.header to true", words[i])
	}
	s.last, s.lastWritten, s.lastDelimiter = h, append(s.lastWritten[:0], written...), append(s.lastDelimiter[:0], s.delimiter...)
	return h, nil
}

// looksLikeData reports whether word is a number or a time, which few names are.
func looksLikeData(word string) bool {
	digits := strings.Trim(word, "0123456789+-.,:/ ") == "" && strings.ContainsAny(word, "0123456789")
	return digits || scalar.ParseTime([]byte(word)).Fit != scalar.None
}
