// Package batchtest generates schemas and rows for property tests.
package batchtest

import (
	"fmt"
	"math"
	"strings"

	"pgregory.net/rapid"

	"landfall/internal/batch"
	"landfall/internal/scalar"
	"landfall/internal/schema"
)

// Schema generates schemas with every kind of column, nested up to three deep.
func Schema() *rapid.Generator[*schema.Schema] {
	return rapid.Custom(func(t *rapid.T) *schema.Schema { return &schema.Schema{Fields: drawFields(t, 3)} })
}

func drawFields(t *rapid.T, depth int) []schema.Field {
	fields := make([]schema.Field, rapid.IntRange(1, 4).Draw(t, "fields"))
	for i := range fields {
		fields[i] = schema.NewField(fmt.Sprint("f", i), drawType(t, depth))
		fields[i].Required = rapid.IntRange(0, 5).Draw(t, "required") == 5
	}
	return fields
}

func drawType(t *rapid.T, depth int) schema.Type {
	low, high := schema.Bool, schema.Binary
	if depth > 0 && rapid.Bool().Draw(t, "nested") {
		low, high = schema.Struct, schema.Map
	}
	switch kind := schema.Kind(rapid.Uint8Range(uint8(low), uint8(high)).Draw(t, "kind")); kind {
	case schema.Struct:
		return schema.StructOf(drawFields(t, depth-1)...)
	case schema.List:
		return schema.ListOf(drawType(t, depth-1))
	case schema.Map:
		return schema.MapOf(schema.Type{Kind: schema.String}, drawType(t, depth-1))
	case schema.Decimal:
		precision := rapid.SampledFrom([]int{1, 9, 10, 18, 19, 26, 38}).Draw(t, "precision")
		return schema.Type{Kind: kind, Precision: precision, Scale: rapid.IntRange(0, precision).Draw(t, "scale")}
	default:
		return schema.Type{Kind: kind}
	}
}

// Batch generates rows of s.
func Batch(s *schema.Schema) *rapid.Generator[*batch.Batch] {
	return rapid.Custom(func(t *rapid.T) *batch.Batch {
		b := batch.New(s)
		for range rapid.IntRange(1, 40).Draw(t, "rows") {
			b.AddRow()
			fillAll(t, b.Children)
		}
		return b
	})
}

func fillAll(t *rapid.T, columns []*batch.Column) {
	for _, c := range columns {
		if c.Field.Required || rapid.IntRange(0, 3).Draw(t, "null") < 3 {
			fill(t, c)
		}
	}
}

var intRanges = map[schema.Kind][2]int64{
	schema.Bool: {0, 1}, schema.Byte: {math.MinInt8, math.MaxInt8}, schema.Short: {math.MinInt16, math.MaxInt16},
	schema.Int: {math.MinInt32, math.MaxInt32}, schema.Long: {math.MinInt64, math.MaxInt64},
	schema.Date:      {scalar.MinDays, scalar.MaxDays},
	schema.Timestamp: {scalar.MinMicros, scalar.MaxMicros}, schema.TimestampNTZ: {scalar.MinMicros, scalar.MaxMicros},
}

func fill(t *rapid.T, c *batch.Column) {
	switch c.Kind {
	case schema.Struct:
		c.AddStruct()
		fillAll(t, c.Children)
	case schema.List, schema.Map:
		c.AddList()
		for i := range rapid.IntRange(0, 3).Draw(t, "elements") {
			if c.AddElement(); c.Kind == schema.Map {
				c.Children[0].AddBytes(fmt.Append(nil, "k", i))
			}
			fillAll(t, c.Children[len(c.Children)-1:])
		}
	case schema.Float:
		c.AddFloat(float64(rapid.Float32().Draw(t, "float")))
	case schema.Double:
		c.AddFloat(rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{math.NaN(), math.Inf(-1), math.Copysign(0, -1)})).Draw(t, "double"))
	case schema.Decimal:
		unscaled := rapid.StringMatching(fmt.Sprintf(`-?[1-9][0-9]{0,%d}|-?9{%d}|0`, c.Field.Type.Precision-1, c.Field.Type.Precision)).Draw(t, "decimal")
		c.AddText(fmt.Appendf(nil, "%se-%d", unscaled, c.Field.Type.Scale))
	case schema.Binary:
		c.AddBytes(rapid.SliceOf(rapid.Byte()).Draw(t, "binary"))
	case schema.Numeral, schema.JSON:
		c.AddBytes(fmt.Append(nil, rapid.Int().Draw(t, "number")))
	case schema.String:
		c.AddBytes([]byte(strings.Repeat(rapid.String().Draw(t, "text"), rapid.IntRange(1, 30).Draw(t, "repeats"))))
	default:
		c.AddInt(rapid.Int64Range(intRanges[c.Kind][0], intRanges[c.Kind][1]).Draw(t, "int"))
	}
}

// JSON returns each row of b as JSON.
func JSON(b *batch.Batch) []string {
	rows := make([]string, b.Rows())
	for i := range rows {
		rows[i] = string(b.AppendJSON(nil, i))
	}
	return rows
}
