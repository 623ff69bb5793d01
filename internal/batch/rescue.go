package batch

import (
	"encoding/json"
	"slices"
	"strconv"

	"landfall/internal/expr"
	"landfall/internal/scalar"
	"landfall/internal/schema"
)

// Rescue gathers one row's _rescued: a JSON object from path to value.
type Rescue struct {
	text  []byte
	paths map[string]int
	// earlier holds the names of the object that the row began with, once they are needed.
	earlier map[string]json.RawMessage
}

// Numbered returns the name of a path's nth value. One that comes again, from a repeated name, gets #2 and so on.
func Numbered(path string, nth int) string {
	if nth == 1 {
		return path
	}
	return path + "#" + strconv.Itoa(nth)
}

// Next returns the number of the next value of a path.
func (r *Rescue) Next(path string) int {
	if len(r.paths) == 0 && len(r.text) > 0 {
		_ = json.Unmarshal(r.text, &r.earlier) // what an outsider spoilt has no names
	}
	nth := r.paths[path] + 1
	for r.earlier != nil && r.earlier[Numbered(path, nth)] != nil {
		nth++
	}
	return nth
}

// Add keeps a JSON value.
func (r *Rescue) Add(path string, value []byte) {
	if r.paths == nil {
		r.paths = map[string]int{}
	}
	r.paths[path] = r.Next(path)
	path = Numbered(path, r.paths[path])
	if len(r.text) == 0 {
		r.text = append(r.text, '{')
	} else {
		r.text[len(r.text)-1] = ','
	}
	r.text = append(scalar.AppendQuoted(r.text, path), ':')
	r.text = append(append(r.text, value...), '}')
}

// JSON returns the object, or nothing if nothing was rescued.
func (r *Rescue) JSON() []byte { return r.text }

// Paths returns how often each path was rescued.
func (r *Rescue) Paths() map[string]int { return r.paths }

// Reset starts another row from an object that was rescued earlier, if any.
func (r *Rescue) Reset(earlier []byte) {
	if len(r.paths) > 8 {
		r.paths = nil // clearing a map costs what its largest size did
	} else if len(r.paths) > 0 {
		clear(r.paths)
	}
	r.text, r.earlier = append(r.text[:0], earlier...), nil
}

// Reopen takes the newest row's object, if it has one, out of its _rescued column and goes on from it.
func (r *Rescue) Reopen(c *Column) {
	if !c.Filled() {
		r.Reset(nil)
		return
	}
	last := len(c.At) - 1
	r.Reset(c.BytesAt(last))
	c.Truncate(last)
}

// PathAt returns the path in the record of c's value in a slot of its parent, and the row.
func (c *Column) PathAt(slot int32) (path string, row int32) {
	parent := c.parent
	if parent.parent == nil {
		return expr.Quote(c.Field.Source), slot
	}
	if parent.Kind == schema.Struct {
		path, row = parent.PathAt(parent.At[slot])
		return path + "." + expr.Quote(c.Field.Source), row
	}
	next, _ := slices.BinarySearch(parent.Starts, slot+1)
	path, row = parent.PathAt(parent.At[next-1])
	if parent.Kind == schema.Map {
		return path + "." + expr.Quote(string(parent.Children[0].AppendText(nil, int(slot)))), row
	}
	return path + "[" + strconv.Itoa(int(slot-parent.Starts[next-1])) + "]", row
}
