package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"landfall/internal/fault"
	"landfall/internal/option"
)

// keyStart matches as much of a key as is safe to repeat: what follows may be a value
// that lost its colon or its space.
var keyStart = regexp.MustCompile(`^[^:=\s]{0,60}`)

func unknownKey(section string, e entry, known []string) error {
	key, under := e.key, ""
	if section != "" {
		under = " under " + section
	}
	if e.glued {
		return gluedKey("an unknown key" + under)
	}
	if strings.HasPrefix(key, "\u00a0") {
		return errors.New("this line is indented with no-break spaces, as text from a web page may be; YAML allows only plain ones")
	}
	if start := keyStart.FindString(key); start != key {
		return fault.WithHint(fmt.Errorf("unknown key %q", start+"..."), "Write key: value, with a space after the colon.")
	}
	message := fmt.Sprintf("unknown key %q%s", key, under)
	if home := homes()[key]; home != "" && home != join(section, key) && !slices.Contains(known, key+"s") {
		return errors.New(message + "; did you mean " + home + "?")
	}
	return errors.New(message + option.Suggest(key, known))
}

// gluedKey describes a key without naming it, as it may be the rest of a password.
func gluedKey(what string) error {
	return fault.WithHint(errors.New(what+" follows a comma with no space"), quoteHint)
}

// homes gives the path of each key that only one section has.
var homes = sync.OnceValue(func() map[string]string {
	paths := map[string]string{}
	for _, s := range Settings(Catalog{}) {
		if _, shared := paths[lastKey(s.Path)]; shared {
			paths[lastKey(s.Path)] = ""
		} else {
			paths[lastKey(s.Path)] = s.Path
		}
	}
	return paths
})

func lastKey(path string) string { return path[strings.LastIndex(path, ".")+1:] }

func missing(path string) error {
	err := fmt.Errorf("%s is missing", path)
	if i := slices.IndexFunc(Shortcuts, func(s Shortcut) bool { return s.Path == path }); i >= 0 {
		return fault.WithHint(err, "Give it in a pipeline file, or with %s.", Shortcuts[i].Flag())
	}
	return err
}
