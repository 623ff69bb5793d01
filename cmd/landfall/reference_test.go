package main

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"landfall/internal/config"
)

var update = flag.Bool("update", false, "rewrite docs/reference.md and the scripts' expected output")

const referenceHead = `# Settings reference

Every key of a pipeline file. [Pipelines](pipelines.md) explains the file and how values are written.
This page is made from the settings' own descriptions by ` + "`go test ./cmd/landfall -run Reference -update`" + `.
`

func TestReferenceIsCurrent(t *testing.T) {
	const path = "../../docs/reference.md"
	want := reference(config.Settings(catalog))
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	got, err := os.ReadFile(path)
	if err != nil || strings.ReplaceAll(string(got), "\r\n", "\n") != want {
		t.Errorf("docs/reference.md is out of date (%v); run: go test ./cmd/landfall -run Reference -update", err)
	}
}

// reference returns a table of settings for each section that holds any.
func reference(settings []config.Setting) string {
	headings, tables := []string{"Top level"}, map[string]string{}
	for _, s := range settings {
		heading, key := headings[0], s.Path
		if i := strings.LastIndex(s.Path, "."); i >= 0 {
			heading, key = code(s.Path[:i]), s.Path[i+1:]
			if s.Destination != "" {
				heading += " of type " + code(s.Destination)
			}
			if tables[heading] == "" {
				headings = append(headings, heading)
			}
		}
		tables[heading] += referenceRow(key, s)
	}
	page := referenceHead
	for _, heading := range headings {
		page += "\n## " + heading + "\n\n| Key | Type | Default | Meaning |\n|---|---|---|---|\n" + tables[heading]
	}
	return page
}

func referenceRow(key string, s config.Setting) string {
	kind, fallback, meaning := s.Type, code(s.Default), strings.NewReplacer("_", `\_`, "|", `\|`, "<", `\<`).Replace(s.Doc)
	if s.Enum != nil {
		kind = code(strings.Join(s.Enum, "`, `"))
	}
	if s.Required {
		fallback = "required"
	}
	if s.Example != "" {
		meaning += " Example: " + code(s.Example)
	}
	return fmt.Sprintf("| %s | %s | %s | %s |\n", code(key), kind, fallback, meaning)
}

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}
