package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"landfall/internal/fault"
	"landfall/internal/option"
)

var (
	reference = regexp.MustCompile(`\$\$\{|\$\{[^}]*\}?`)
	variable  = regexp.MustCompile(`^\$\{(\w+)(:-[^}]*)?\}$`)
	fromFile  = regexp.MustCompile(`^\$\{file:([^-}][^}]*)\}$`)
)

// expand replaces ${NAME}, ${NAME:-default} and ${file:PATH} in text, and $${ with ${.
// What it puts in is not looked at again.
func expand(text, dir string) (string, error) {
	var first error
	expanded := reference.ReplaceAllStringFunc(text, func(ref string) string {
		if first != nil {
			return ""
		}
		var value string
		value, first = resolve(ref, dir)
		return value
	})
	return expanded, first
}

func resolve(ref, dir string) (string, error) {
	if ref == "$${" {
		return "${", nil
	}
	if m := fromFile.FindStringSubmatch(ref); m != nil {
		text, err := option.ReadText(localPath(m[1], dir))
		return strings.TrimRight(text, "\r\n"), err
	}
	m := variable.FindStringSubmatch(ref)
	if m == nil || strings.Contains(m[2], "${") {
		return "", errors.New("${ must start ${NAME}, ${NAME:-default} or ${file:PATH}; write $${ for the text ${")
	}
	value, set := os.LookupEnv(m[1])
	if fallback, has := strings.CutPrefix(m[2], ":-"); has && value == "" {
		return fallback, nil
	}
	if !set {
		return "", fault.WithHint(fmt.Errorf("the environment variable %s is not set", m[1]), "Export it, or give a default: ${%s:-value}", m[1])
	}
	return value, nil
}

// localPath resolves a path that was written in a file in dir.
func localPath(path, dir string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	if path == "" || dir == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// Literal returns the setting that stands for text, even if that holds ${.
func Literal(text string) string { return strings.ReplaceAll(text, "${", "$${") }
