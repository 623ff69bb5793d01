package config

import (
	"slices"
	"strings"

	"landfall/internal/fault"
)

// Shortcut is a flag that stands for one setting.
type Shortcut struct {
	Name, Letter string
	Path         string
	List         bool // the flag may be repeated
	Usage        string
}

// Flag returns the flag as users mostly type it.
func (s Shortcut) Flag() string {
	if s.Letter != "" {
		return "-" + s.Letter
	}
	return "--" + s.Name
}

// Shortcuts lists the settings that have flags of their own.
var Shortcuts = []Shortcut{
	{"brokers", "b", "source.brokers", true, "bootstrap brokers, as comma-separated `HOST:PORT`"},
	{"topics", "t", "source.topics", true, "comma-separated `TOPICS` to read"},
	{"pattern", "", "source.pattern", false, "read each topic whose whole name matches `REGEX`"},
	{"connection", "", "source.connection", false, "take Kafka's settings from the connection `NAME`"},
	{"start", "", "source.start", false, "`POSITION` at which a new pipeline starts: earliest, latest, group, a time, or offsets as JSON"},
	{"end", "", "source.end", false, "`POSITION` before which a load ends, written like --start"},
	{"group", "", "source.group", false, "consumer `GROUP` to join"},
	{"to", "", "destination.location", false, "the table's `LOCATION`"},
	{"strategy", "", "destination.strategy", false, "`STRATEGY` for a table that exists: append, replace, truncate or fail_if_exists"},
	{"partition-by", "", "destination.partition_by", true, "comma-separated `FIELDS` that split the table; also day(field), hour(field)"},
	{"name", "", "name", false, "the pipeline's `NAME`, under which the table keeps its positions"},
}

// Override is a setting given on the command line.
type Override struct {
	Flag  string // names it in messages, and so holds no value
	Path  string
	Value string // empty takes the setting away
}

// ParseSet reads the argument of --set: path.to.key=value.
func ParseSet(argument string) (Override, error) {
	path, value, ok := strings.Cut(argument, "=")
	path = strings.TrimSpace(path)
	keys := strings.Split(path, ".")
	if !ok || slices.Contains(keys, "") || len(keys) > maxDepth || keyStart.FindString(path) != path {
		return Override{}, fault.Usage("--set takes path.to.key=value, as in --set flush.interval=5s")
	}
	return Override{Flag: "--set " + path, Path: path, Value: value}, nil
}

func (o Override) layer() *node {
	return nest(flagValue(o.Value, origin{name: o.Flag}), strings.Split(o.Path, ".")...)
}

// flagValue reads a value that the shell has already unquoted. It is plain text, so that
// a password may hold any character, unless a list or mapping is wanted and it is one.
func flagValue(text string, at origin) *node {
	if text == "" {
		return &node{at: at}
	}
	n := &node{at: at, shape: scalar, text: text}
	if trimmed := strings.TrimSpace(text); trimmed != "" && slices.Contains([]string{"[]", "{}"}, trimmed[:1]+trimmed[len(trimmed)-1:]) {
		var found mistakes
		if parsed := parseYAML(trimmed, at, &found); found == nil {
			n.structured = parsed
		}
	}
	return n
}
