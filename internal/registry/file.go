package registry

import (
	"path/filepath"

	"landfall/internal/option"
)

// ReadFile returns the schema of type t that a file holds.
func ReadFile(path string, t Type) (Document, error) {
	text, err := option.ReadText(path)
	return Document{Name: filepath.Base(path), Type: t, Text: text, Load: func(name string) (string, error) {
		return option.ReadText(filepath.Join(filepath.Dir(path), filepath.FromSlash(name)))
	}}, err
}
