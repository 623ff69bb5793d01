package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"landfall/internal/engine"
	"landfall/internal/fault"
	"landfall/internal/option"
)

// Need is a part of a pipeline that a command cannot do without.
type Need int

// The parts. Topics are of no use without the cluster.
const (
	NeedCluster Need = 1 << iota
	NeedTopics
	NeedFormat
	NeedDestination
	// WantDestination is NeedDestination if a location is given.
	WantDestination

	NeedAll = NeedCluster | NeedTopics | NeedFormat | NeedDestination
)

// Request says where a pipeline's settings are. From weakest to strongest, they come
// from the defaults in the connections file, the connections named, the file, the
// overrides, the properties file and the properties.
type Request struct {
	File string // empty for none
	// Connections names the connections file. Without it, that is connections.yaml beside
	// File; or with no File, the one in the working folder if a connection is named.
	Connections    string
	Overrides      []Override
	PropertiesFile string   // -F
	Properties     []string // -X
	Needs          Need
}

// Load reads a pipeline. Its error joins all the mistakes, and matches fault.ErrUsage.
func Load(catalog Catalog, r Request) (*Pipeline, error) {
	l := &loader{Request: r, catalog: catalog}
	l.filler = filler{found: &mistakes{}, unused: l.unused}
	root := l.layers()
	if root == nil {
		return nil, l.found.err()
	}
	if l.Needs&WantDestination != 0 && !root.get("destination").get("location").absent() {
		l.Needs |= NeedDestination
	}
	p := &Pipeline{File: r.File, Args: r.args(), EndOnCommandLine: r.overrides("source.end")}
	root = l.chooseDestination(&p.Destination, root)
	l.section(reflect.ValueOf(p).Elem(), root, l.whole(), "")
	l.finishSource(p, root)
	if err := l.found.err(); err != nil || l.unused("format") {
		return p, err
	}
	var err error
	p.Formats, err = p.Format.Open()
	return p, err
}

type loader struct {
	Request
	filler
	catalog Catalog
}

func (l *loader) whole() origin { return origin{name: l.File} }

var sectionNeeds = map[string]Need{"source": NeedCluster, "format": NeedFormat, "destination": NeedDestination}

func (l *loader) unused(path string) bool {
	section, _, _ := strings.Cut(path, ".")
	need, optional := sectionNeeds[section]
	return optional && l.Needs&need == 0
}

func (r Request) overrides(path string) bool {
	return slices.ContainsFunc(r.Overrides, func(o Override) bool {
		return o.Value != "" && strings.HasPrefix(o.Path+".", path+".")
	})
}

// layers returns all the settings as one mapping, or nil if a file is of no use.
func (l *loader) layers() *node {
	root := &node{shape: mapping}
	if l.File != "" {
		if root = l.read(l.File); root == nil {
			return nil
		}
	}
	for _, o := range l.Overrides {
		root = o.layer().over(root)
	}
	return l.withConnections(root)
}

// read returns the mapping in a file, or nil.
func (l *loader) read(file string) *node {
	text, err := option.ReadText(file)
	if err != nil {
		if info, _ := os.Stat(file); info != nil && info.IsDir() {
			err = fault.WithHint(fmt.Errorf("%s is a folder, not a file of settings", file), "To name a table: --to %s", Quote(file))
		}
		l.found.add(origin{}, err)
		return nil
	}
	before := len(*l.found)
	root := parseYAML(text, origin{name: file, line: 1, dir: filepath.Dir(file)}, l.found)
	switch {
	case len(*l.found) > before && root.absent():
		return nil
	case root.absent():
		return &node{shape: mapping}
	case root.shape != mapping:
		l.found.add(root.at, fmt.Errorf("expected %s, such as source: and destination:, not %s", mapping, root.shape))
		return nil
	}
	return root
}

// chooseDestination gives d the options of its type. If the type is unknown, so are
// its keys, and the settings come back without them.
func (l *loader) chooseDestination(d *Destination, root *node) *node {
	names := l.catalog.destinationNames()
	name, settings := names[0], root.get("destination")
	if given := settings.get("type"); !given.absent() {
		name = ""
		l.fill(reflect.ValueOf(&name).Elem(), given, given.at, "destination.type", names)
	}
	i := slices.Index(names, name)
	if i < 0 {
		return nest(&node{}, "destination").over(root)
	}
	d.kind = l.catalog.Destinations[i]
	d.Own = d.kind.options()
	if !settings.absent() && settings.asStructure().shape != mapping {
		return root
	}
	at := cmp.Or(root.find("destination").at, l.whole())
	return nest(&node{at: at, shape: scalar, text: name}, "destination", "type").over(root)
}

// finishSource folds in -F and -X, after which the source must be complete.
func (l *loader) finishSource(p *Pipeline, root *node) {
	switch {
	case l.overrides("source.start"):
		p.Start = engine.OnCommandLine
	case !p.Source.Kafka.Start.IsZero():
		p.Start = engine.InFile
	}
	if l.Needs&NeedCluster == 0 || !l.applyProperties(&p.Source) {
		return
	}
	p.Source.Kafka.Group = p.Source.Reading.Group

	settings := root.get("source")
	if !settings.absent() && settings.asStructure().shape != mapping {
		return
	}
	given := func(key string) bool { return !settings.get(key).absent() }
	if len(p.Source.Kafka.Brokers) == 0 && !given("brokers") {
		l.found.add(l.whole(), missing("source.brokers"))
	}
	if l.Needs&NeedTopics != 0 && !slices.ContainsFunc([]string{"topics", "pattern", "partitions"}, given) {
		l.found.add(l.whole(), fault.WithHint(errors.New("no topics are named"), "Give source.topics, source.pattern or source.partitions in a pipeline file, or use -t."))
	}
}

// applyProperties lays -F and -X over s, except where a flag gives the setting outright.
func (l *loader) applyProperties(s *Source) (ok bool) {
	if l.PropertiesFile == "" && len(l.Properties) == 0 {
		return true
	}
	brokers := s.Kafka.Brokers
	extras, err := s.Kafka.Apply(l.PropertiesFile, l.Properties)
	for _, err := range option.Split(err) {
		l.found.add(origin{}, err)
	}
	if l.overrides("source.brokers") {
		s.Kafka.Brokers = brokers
	}
	if !l.overrides("source.group") {
		s.Reading.Group = cmp.Or(extras.Group, s.Reading.Group)
	}
	return err == nil
}
