package config

import (
	"fmt"
	"slices"
)

// origin is where a setting was written.
type origin struct {
	name string // a file, or a flag without its value
	line int    // 0 for a flag, or for a file as a whole
	dir  string // where relative paths start
}

func (o origin) String() string {
	if o.line == 0 {
		return o.name
	}
	return fmt.Sprintf("%s:%d", o.name, o.line)
}

type shape int

const (
	null shape = iota
	scalar
	list
	mapping
)

func (s shape) String() string {
	return [...]string{null: "nothing", scalar: "a single value", list: "a list", mapping: "keys with values"}[s]
}

// node is a setting as it was written. A scalar stays text until the type of its
// field is known, so that a topic named 007 or no keeps its name. Aliases share
// nodes, so a node is never changed once it is built.
type node struct {
	at      origin
	shape   shape
	text    string
	items   []*node
	entries []entry

	// literal text is taken as it stands, without looking for ${...} in it.
	literal bool
	// structured is the text read as a YAML list or mapping, where a flag's value is one.
	structured *node
	// under is the same setting in a weaker layer, such as a connection.
	under *node
}

type entry struct {
	key   string
	at    origin
	value *node
	// glued means that the key follows a comma with no space, and so may be the rest of a password.
	glued bool
}

// over returns n as a layer on top of weaker. Either may be nil.
func (n *node) over(weaker *node) *node {
	if n == nil {
		return weaker
	}
	layered := *n
	layered.under = n.under.over(weaker)
	return &layered
}

// asStructure returns the list or mapping that a flag's text spells, or else n.
func (n *node) asStructure() *node {
	if n.structured != nil {
		return n.structured.over(n.under)
	}
	return n
}

// merged returns the entries of a mapping together with those of the mappings under it.
func (n *node) merged() []entry {
	if n == nil {
		return nil
	}
	if n = n.asStructure(); n.shape != mapping {
		return nil
	}
	entries := n.under.merged()
	index := map[string]int{}
	for i, e := range entries {
		index[e.key] = i
	}
	for _, e := range n.entries {
		if i, ok := index[e.key]; ok {
			entries[i] = entry{e.key, e.at, e.value.over(entries[i].value), e.glued}
		} else {
			entries = append(entries, e)
		}
	}
	return entries
}

// find returns the entry of a key. Its value is nil if there is none.
func (n *node) find(key string) entry {
	entries := n.merged()
	if i := slices.IndexFunc(entries, func(e entry) bool { return e.key == key }); i >= 0 {
		return entries[i]
	}
	return entry{}
}

func (n *node) get(key string) *node { return n.find(key).value }

func (n *node) absent() bool { return n == nil || n.shape == null }

// String spells n out, so that equal settings compare equal wherever they were written.
func (n *node) String() string {
	if n.absent() {
		return ""
	}
	var entries []string
	for _, e := range n.merged() {
		if text := e.value.String(); text != "" {
			entries = append(entries, e.key+":"+text)
		}
	}
	slices.Sort(entries)
	return fmt.Sprintf("%q%v%v", n.text, n.items, entries)
}

// nest returns the mapping in which path leads to value.
func nest(value *node, path ...string) *node {
	for _, key := range slices.Backward(path) {
		value = &node{at: value.at, shape: mapping, entries: []entry{{key: key, at: value.at, value: value}}}
	}
	return value
}
