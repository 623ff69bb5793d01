package config

import (
	"regexp"
	"slices"
	"strings"
)

// onceOnly lists the settings that concern one run, and not the pipeline.
var onceOnly = []string{"source.start", "source.end"}

// args returns the arguments that name the same pipeline again. The values of -X, and
// of --set unless it could have been a shortcut, are left for the user to fill in.
func (r Request) args() string {
	var args []string
	if r.File != "" {
		args = append(args, Quote(r.File))
	}
	if r.Connections != "" {
		args = append(args, "--connections", Quote(r.Connections))
	}
	for _, o := range r.Overrides {
		i := slices.IndexFunc(Shortcuts, func(s Shortcut) bool { return s.Path == o.Path })
		switch {
		case slices.Contains(onceOnly, o.Path):
		case i >= 0:
			args = append(args, Shortcuts[i].Flag(), Quote(o.Value))
		default:
			args = append(args, "--set", Quote(o.Path+"=..."))
		}
	}
	if r.PropertiesFile != "" {
		args = append(args, "-F", Quote(r.PropertiesFile))
	}
	for _, pair := range r.Properties {
		args = append(args, "-X", Quote(keyStart.FindString(pair)+"=..."))
	}
	return strings.Join(args, " ")
}

var shellSafe = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Quote returns text as one word of a shell command.
func Quote(text string) string {
	if shellSafe.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
