package config

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"landfall/internal/fault"
	"landfall/internal/kafka"
	"landfall/internal/option"
)

// placeholder matches {topic}, and {1} or {name} for a group of source.pattern.
var placeholder = regexp.MustCompile(`\{\w+\}`)

// namesTable reports whether a setting may hold placeholders.
func namesTable(v reflect.Value, path string) bool {
	return strings.HasPrefix(path, "destination.") && path != "destination.connection" &&
		v.Kind() == reflect.String && v.Type() != reflect.TypeFor[option.Secret]()
}

func (l *loader) checkPlaceholders(text string, selection *kafka.Selection) error {
	for _, written := range placeholder.FindAllString(text, -1) {
		l.templated = true
		known := slices.Sorted(maps.Keys(selection.Captures("")))
		if name := strings.Trim(written, "{}"); !slices.Contains(known, name) {
			if strings.Index(text, written) < strings.LastIndex(text, "@") { // it may be part of a password
				written = "a name in braces"
			}
			return fault.WithHint(fmt.Errorf("%s is neither {topic} nor a group of source.pattern%s", written, option.Suggest(name, known)),
				`A pattern such as 'shop\.(?<name>.*)' gives {1} and {name}.`)
		}
	}
	return nil
}

// ownFolders would make the folder above them pass for a table.
var ownFolders = []string{"_delta_log", "_landfall"}

var pathPart = regexp.MustCompile(`[^/\\]+`)

// fillPlaceholders puts captures, which hold no slash, into text. It refuses a part of a
// path that would then not be a folder of its own.
func fillPlaceholders(text string, captures map[string]string) (filled string, err error) {
	return pathPart.ReplaceAllStringFunc(text, func(part string) string {
		name := placeholder.ReplaceAllStringFunc(part, func(written string) string { return captures[strings.Trim(written, "{}")] })
		if name != part && (strings.Trim(name, ". ") == "" || slices.Contains(ownFolders, strings.ToLower(name))) {
			err = cmp.Or(err, fault.WithHint(fmt.Errorf("%s gives %q, which cannot name a table", part, name),
				"Add the topic to source.exclude, or give it a destination under overrides."))
		}
		return name
	}), err
}

// placer is the name of something in a database, in which a capture's dots would have a meaning.
type placer interface {
	Placed(before, capture string) string
}

func placeInName(name placer, text string, captures map[string]string) string {
	var filled strings.Builder
	done := 0
	for _, at := range placeholder.FindAllStringIndex(text, -1) {
		filled.WriteString(text[done:at[0]] + name.Placed(text[:at[0]], captures[text[at[0]+1:at[1]-1]]))
		done = at[1]
	}
	return filled.String() + text[done:]
}
