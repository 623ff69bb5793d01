//go:build unix

package main

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"strings"
)

// A flatField is a field of an event in a format of text. The width is for fixed-width records.
type flatField struct {
	Name  string `json:"name"`
	Width int    `json:"width"`
}

var flatFields = []flatField{
	{"event_id", 36}, {"order_id", 10}, {"customer_id", 8}, {"created_at", 24}, {"status", 10}, {"country", 2}, {"currency", 3}, {"total", 8},
	{"quantity", 3}, {"gift", 5}, {"email", 32}, {"method", 10}, {"city", 16}, {"postcode", 5}, {"tags", 45}, {"note", 240},
}

var (
	asCSV    = flat("csv", map[string]any{"columns": flatNames()}, csvLine)
	asFixed  = flat("fixed", map[string]any{"fields": flatFields}, fixedLine)
	asText   = variant{settings: map[string]any{"format": map[string]any{"value": "text"}}, peer: "bench/formats_peer.py"}
	asBinary = variant{settings: map[string]any{"format": map[string]any{"value": "binary"}}, peer: "bench/formats_peer.py"}
	asXML    = flat("xml", map[string]any{}, xmlDocument)
)

func flat(format string, options map[string]any, write func(row []string) []byte) variant {
	return variant{
		settings: map[string]any{"format": map[string]any{"value": format, format: options}},
		rewrite:  func(_ int, event []byte) []byte { return write(flatten(event)) },
		Flat:     flatFields,
		peer:     "bench/text_peer.py",
	}
}

func flatNames() (names []string) {
	for _, f := range flatFields {
		names = append(names, f.Name)
	}
	return names
}

// flatten joins an event's tags by commas, so that most lines of CSV have quotes.
func flatten(event []byte) (row []string) {
	var fields map[string]any
	d := json.NewDecoder(bytes.NewReader(event))
	d.UseNumber()
	if err := d.Decode(&fields); err != nil {
		panic(err)
	}
	for name, value := range fields["shipping"].(map[string]any) {
		fields[name] = value
	}
	fields["tags"] = strings.ReplaceAll(strings.Trim(fmt.Sprint(fields["tags"]), "[]"), " ", ",")
	for _, f := range flatFields {
		row = append(row, fmt.Sprint(fields[f.Name]))
	}
	return row
}

func csvLine(row []string) []byte {
	var line bytes.Buffer
	_ = csv.NewWriter(&line).WriteAll([][]string{row}) // a buffer takes all
	return line.Bytes()
}

func fixedLine(row []string) (line []byte) {
	for i, f := range flatFields {
		line = fmt.Appendf(line, "%-*.*s", f.Width, f.Width, row[i])
	}
	return line
}

func xmlDocument(row []string) []byte {
	document := bytes.NewBufferString("<order>")
	for i, f := range flatFields {
		fmt.Fprintf(document, "<%s>", f.Name)
		_ = xml.EscapeText(document, []byte(row[i])) // a buffer takes all
		fmt.Fprintf(document, "</%s>", f.Name)
	}
	return append(document.Bytes(), "</order>"...)
}
