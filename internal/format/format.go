// Package format is the format block of a pipeline file, and the one list of formats.
// A new format is a package under decode, and an entry here.
package format

import (
	"landfall/internal/decode"
	"landfall/internal/decode/json"
)

// Options are the settings under format. Each format owns the part that is its own.
type Options struct {
	Value string `yaml:"value" default:"json" enum:"json" doc:"The format of values."`
	Key   string `yaml:"key" default:"auto" enum:"auto,json" doc:"The format of keys. auto is text, or else base64, noted in _rescued."`
}

// Open returns the formats of values and keys. It reads local files, and uses no network.
func (o Options) Open() (decode.Formats, error) {
	formats := decode.Formats{Name: o.Value, Value: json.Format{}}
	if o.Key == "json" {
		formats.Key = json.Format{}
	}
	return formats, nil
}
