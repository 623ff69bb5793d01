package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"landfall/internal/fault"
	"landfall/internal/option"
)

// ConnectionsFile is the name of the file that holds named connections and defaults.
const ConnectionsFile = "connections.yaml"

// The sections that may name a connection, and the key that gives each an address.
var connectable = []struct{ section, address string }{{"source", "brokers"}, {"destination", "location"}}

// withConnections puts the connections that root names under it, and the defaults
// under those. It returns nil if it cannot.
func (l *loader) withConnections(root *node) *node {
	named := !root.get("source").get("connection").absent() || !root.get("destination").get("connection").absent()
	path := l.Connections
	if path == "" {
		path = filepath.Join(filepath.Dir(l.File), ConnectionsFile)
		_, drafted := l.Drafts[path]
		if _, err := os.Stat(path); !named && !drafted && (l.File == "" || errors.Is(err, fs.ErrNotExist)) {
			return root
		}
	}
	file := l.readConnections(path)
	if file == nil {
		return nil
	}
	defaults := file.get("defaults")
	for _, c := range connectable {
		name := root.get(c.section).get("connection")
		if usual := defaults.get(c.section).get("connection"); name == nil && usual != nil {
			// A default connection's login must not be sent to an address that a pipeline gives.
			if root.get(c.section).get(c.address).absent() {
				name = usual
			} else {
				defaults = nest(&node{}, c.section, "connection").over(defaults)
			}
		}
		if name.absent() {
			continue
		}
		settings, ok := l.connection(file, path, name, c.section)
		if ok {
			root = root.over(placed(settings, c.section, root))
		} else if len(*l.found) > 0 {
			return nil
		}
	}
	return root.over(defaults)
}

// placed puts a connection's settings under their section, and a cluster's registry under
// format. A registry's login must not be sent to an address that the pipeline gives.
func placed(settings *node, section string, pipeline *node) *node {
	registry := settings.get("registry")
	if section != "source" || registry == nil {
		return nest(settings, section)
	}
	settings.entries = slices.DeleteFunc(settings.entries, func(e entry) bool { return e.key == "registry" })
	if !pipeline.get("format").get("registry").get("url").absent() {
		return nest(settings, section)
	}
	return nest(settings, section).over(nest(registry, "format", "registry"))
}

func (l *loader) readConnections(path string) *node {
	file := l.read(path)
	for _, e := range file.merged() {
		switch {
		case e.key != "connections" && e.key != "defaults":
			err := unknownKey("", e, []string{"connections", "defaults"})
			l.found.add(e.at, fault.WithHint(err, "Connections go under connections:, and settings for every pipeline under defaults:."))
			return nil
		case e.value.shape != mapping && e.value.shape != null:
			l.found.add(e.at, fmt.Errorf("%s takes %s, not %s", e.key, mapping, e.value.shape))
			return nil
		}
	}
	return file
}

// connection returns the settings that a connection gives to a section.
func (l *loader) connection(file *node, path string, given *node, section string) (*node, bool) {
	var name string
	l.fill(reflect.ValueOf(&name).Elem(), given, given.at, section+".connection", nil)
	if name == "" && strings.Contains(given.text, "${") && (len(*l.found) > 0 || l.unused(section)) {
		return nil, false // its variable is not set
	}
	all := file.get("connections")
	found := all.find(name)
	if found.value == nil {
		var names []string
		for _, e := range all.merged() {
			names = append(names, e.key)
		}
		err := fmt.Errorf("%s has no connection %q%s", path, name, option.Suggest(name, names))
		l.found.add(given.at, fault.WithHint(err, "It has: [%s]", strings.Join(names, ", ")))
		return nil, false
	}
	if found.value.shape != mapping {
		l.found.add(found.at, fmt.Errorf("connection %q takes %s, not %s", name, mapping, found.value.shape))
		return nil, false
	}
	kind := found.value.get("type")
	if !kind.absent() && strings.EqualFold(kind.text, "kafka") != (section == "source") {
		l.found.add(given.at, fmt.Errorf("connection %q is of type %q, and cannot be a %s", name, kind.text, section))
		return nil, false
	}
	if inner := found.value.find("connection"); inner.value != nil {
		l.found.add(inner.at, errors.New("a connection cannot name another; share settings with a YAML anchor"))
	}
	entries := slices.DeleteFunc(found.value.merged(), func(e entry) bool {
		return e.key == "description" || e.key == "type" && section == "source"
	})
	return &node{at: found.at, shape: mapping, entries: entries}, true
}
