package decode

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strings"

	"landfall/internal/batch"
	"landfall/internal/decode/cdc"
	"landfall/internal/expr"
	"landfall/internal/keyed"
	"landfall/internal/schema"
)

// Written returns the rows that hold values, and counts those that remove rows instead.
func (r Result) Written() (rows *batch.Batch, deletes int) {
	if len(r.Changes) == 0 {
		return r.Rows, 0
	}
	var written []int32
	for row, change := range r.Changes {
		if change.Op == keyed.Upsert || change.Op == keyed.Patch {
			written = append(written, int32(row))
		} else if change.Op != keyed.Gap {
			deletes++
		}
	}
	rows = batch.New(r.Rows.Schema)
	rows.Append(r.Rows, written)
	return rows, deletes
}

// Advice says what rows that were decoded under o suggest about its settings, or "".
func (r Result) Advice(o Options) string {
	has := func(name string) bool { return r.Rows.Child(name) != nil }
	switch {
	case o.CDC == nil && has("op") && (has("after") || has("before")):
		return "the records look like Debezium's change events; to load the rows in them, set cdc: debezium"
	case o.CDC == nil && has("operationType") && has("documentKey"):
		return "the records look like MongoDB's change events; to load the documents in them, set cdc: mongodb"
	case o.CDC == nil || o.CDC.Type != cdc.Debezium || has(cdc.DocumentKey),
		!slices.ContainsFunc(r.Rows.Schema.Fields, func(f schema.Field) bool { return f.Inferred }):
		return ""
	}
	advice := "the events have no schemas, so decimals land as base64 and times as numbers, unless columns gives each its type and a time its unit"
	var likely []string
	for _, c := range r.Rows.Children {
		if c.Field.Inferred && looksEncoded(c) {
			likely = append(likely, expr.Quote(c.Field.Name))
		}
	}
	if likely != nil {
		advice += "; look at " + strings.Join(likely, ", ")
	}
	return advice
}

// looksEncoded reports whether a column's values could be Debezium's decimals or timestamps.
func looksEncoded(c *batch.Column) bool {
	const millisIn1973, longestDecimal = 1e11, 24
	switch c.Kind {
	case schema.Struct:
		return len(c.Children) == 2 && c.Child("scale") != nil && c.Child("value") != nil
	case schema.Long:
		return len(c.Ints) > 0 && slices.Min(c.Ints) > millisIn1973
	case schema.String:
		padded := false
		for i := range c.At {
			text := c.BytesAt(i)
			if _, err := base64.StdEncoding.AppendDecode(nil, text); err != nil || len(text) > longestDecimal {
				return false
			}
			padded = padded || bytes.HasSuffix(text, []byte("="))
		}
		return padded
	}
	return false
}
