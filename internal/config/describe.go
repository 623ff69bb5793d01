package config

import (
	"reflect"
	"slices"
	"time"

	"landfall/internal/option"
)

// Setting describes one key of a pipeline file, from the tags of its field.
type Setting struct {
	Path                  string // with [] after a list of sections, as in columns[].type
	Type                  string // such as text, size or section
	Doc, Default, Example string
	Enum                  []string
	Required              bool
	// Destination is the type of destination that has the setting, or "" for all.
	Destination string
}

// Settings describes every key, each section before its own keys.
func Settings(catalog Catalog) []Setting {
	settings := describe(reflect.ValueOf(&Pipeline{}).Elem(), "")
	if names := catalog.destinationNames(); len(names) > 0 {
		i := slices.IndexFunc(settings, func(s Setting) bool { return s.Path == "destination.type" })
		settings[i].Enum, settings[i].Default = names, names[0]
	}
	for _, d := range catalog.Destinations {
		for _, s := range describe(reflect.ValueOf(d.options()).Elem(), "destination") {
			s.Destination = d.name
			settings = append(settings, s)
		}
	}
	return settings
}

func describe(v reflect.Value, section string) (settings []Setting) {
	fields, _ := fieldsOf(v)
	for _, f := range fields {
		value := f.value
		if value.Kind() == reflect.Pointer {
			value = reflect.New(value.Type().Elem()).Elem()
		}
		s := Setting{
			Path: join(section, f.key), Type: typeName(value), Enum: f.enum(), Required: f.required(),
			Doc: f.tag.Get("doc"), Default: f.tag.Get("default"), Example: f.tag.Get("example"),
		}
		if f.value.Kind() == reflect.Bool && s.Default == "" { // a pointer may be left unset
			s.Default = "false"
		}
		if settings = append(settings, s); s.Type == "section" {
			settings = append(settings, describe(value, s.Path)...)
		} else if value.Kind() == reflect.Slice && isSection(value.Type().Elem()) {
			settings = append(settings, describe(reflect.New(value.Type().Elem()).Elem(), s.Path+"[]")...)
		}
	}
	return settings
}

func typeName(v reflect.Value) string {
	switch v.Interface().(type) {
	case option.Secret:
		return "secret"
	case option.Path:
		return "path"
	case option.Location:
		return "location"
	case option.Size:
		return "size"
	case time.Duration:
		return "duration"
	case TopicOverrides:
		return "map"
	}
	switch {
	case isSection(v.Type()):
		return "section"
	case v.Kind() == reflect.Bool:
		return "boolean"
	case v.Kind() == reflect.Slice:
		return "list"
	case v.Kind() == reflect.Map:
		return "map"
	case v.CanInt():
		return "integer"
	default:
		return "text"
	}
}
