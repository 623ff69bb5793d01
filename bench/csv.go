//go:build unix

package main

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"strings"
)

var csvColumns = strings.Fields("event_id order_id customer_id created_at status country currency total quantity gift email method city postcode tags note")

var asCSV = variant{
	settings: map[string]any{"format": map[string]any{"value": "csv", "csv": map[string]any{"columns": csvColumns}}},
	rewrite:  csvLine,
	peer:     "bench/csv_peer.py",
}

// csvLine flattens an event. Its tags are joined by commas, so that most lines have quotes.
func csvLine(_ int, event []byte) []byte {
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
	row := make([]string, len(csvColumns))
	for i, name := range csvColumns {
		row[i] = fmt.Sprint(fields[name])
	}
	var line bytes.Buffer
	_ = csv.NewWriter(&line).WriteAll([][]string{row}) // a buffer takes all
	return line.Bytes()
}
