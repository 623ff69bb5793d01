package delta

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"landfall/internal/batch"
	"landfall/internal/expr"
	"landfall/internal/parquet"
	"landfall/internal/scalar"
	"landfall/internal/schema"
)

const defaultIndexedColumns = 32

// statsRule says which columns get statistics: the first so many, and those under some paths.
type statsRule struct {
	first int
	paths [][]string // of stored names
}

// listedPath matches one item of a comma-separated list, in which backticks quote.
var listedPath = regexp.MustCompile("(`[^`]*`|[^,`])+")

func newStatsRule(d *definition) (rule statsRule) {
	if list := d.setting("delta.dataSkippingStatsColumns"); list != "" {
		for _, item := range listedPath.FindAllString(list, -1) {
			if path, err := expr.ParsePath(item); err == nil {
				rule.add(d.schema.Type(), path)
			}
		}
		return rule
	}
	if first, err := strconv.Atoi(d.setting("delta.dataSkippingNumIndexedCols")); err == nil {
		if first < 0 {
			first = math.MaxInt
		}
		return statsRule{first: first}
	}
	rule.first = defaultIndexedColumns
	for _, f := range d.schema.Fields {
		if f.Own && f.Name != schema.RescuedColumn || f.Key > 0 {
			rule.paths = append(rule.paths, []string{f.StoredName()})
		}
	}
	return rule
}

func (r *statsRule) add(t schema.Type, path expr.Path) {
	var stored []string
	for _, name := range path {
		i := slices.IndexFunc(t.Fields, func(f schema.Field) bool { return strings.EqualFold(f.Name, name) })
		if i < 0 {
			return
		}
		stored, t = append(stored, t.Fields[i].StoredName()), t.Fields[i].Type
	}
	r.paths = append(r.paths, stored)
}

// tree is values by column name, nested as the columns are.
type tree map[string]any

func (t tree) set(path []string, value any) {
	for _, name := range path[:len(path)-1] {
		if t[name] == nil {
			t[name] = tree{}
		}
		t = t[name].(tree)
	}
	t[path[len(path)-1]] = value
}

// summarize returns the text of a file's stats.
func (r statsRule) summarize(file *parquet.File) any {
	stats := struct {
		NumRecords int64 `json:"numRecords"`
		Min        tree  `json:"minValues"`
		Max        tree  `json:"maxValues"`
		Nulls      tree  `json:"nullCount"`
	}{file.Rows, tree{}, tree{}, tree{}}
	for i, stat := range file.Stats {
		under := func(path []string) bool { return slices.Equal(path, stat.Path[:min(len(path), len(stat.Path))]) }
		if i >= r.first && !slices.ContainsFunc(r.paths, under) || stat.Path[0] == schema.RankColumn {
			continue
		}
		stats.Nulls.set(stat.Path, stat.Nulls)
		if low, high, ok := bounds(stat.Bounds); ok {
			stats.Min.set(stat.Path, low)
			stats.Max.set(stat.Path, high)
		}
	}
	text, _ := json.Marshal(stats) // on failure it is empty, and no statistics are true ones
	return string(text)
}

// bounds returns a column's bounds as JSON values, if the log can hold true ones.
func bounds(c *batch.Column) (low, high any, ok bool) {
	switch {
	case c == nil || c.Kind == schema.Bool:
		return nil, nil, false
	case c.Kind == schema.Float || c.Kind == schema.Double:
		// A float goes in as the double that equals it: its own shortest text may lie inside the bounds.
		return c.Floats[0], c.Floats[1], !math.IsInf(c.Floats[0], 0) && !math.IsInf(c.Floats[1], 0)
	case c.Kind == schema.Timestamp || c.Kind == schema.TimestampNTZ:
		layout := "2006-01-02T15:04:05.000"
		if c.Kind == schema.Timestamp {
			layout += "Z"
		}
		// Formatting cuts to milliseconds, so the maximum is first moved up to one.
		first, last := c.Ints[0], c.Ints[1]+999
		return time.UnixMicro(first).UTC().Format(layout), time.UnixMicro(last).UTC().Format(layout),
			first >= scalar.MinMicros && c.Ints[1] <= scalar.MaxMicros-999
	}
	inYears := c.Kind != schema.Date || c.Ints[0] >= scalar.MinDays && c.Ints[1] <= scalar.MaxDays
	return json.RawMessage(c.AppendJSON(nil, 0)), json.RawMessage(c.AppendJSON(nil, 1)), inYears
}

// masked returns the add of a file that has so many rows, with a deletion vector. Its bounds
// stay true, but may no longer be met.
func (a add) masked(v *deletionVector, rows int64) *add {
	var stats map[string]json.RawMessage
	if json.Unmarshal([]byte(a.Stats), &stats) != nil || stats == nil {
		stats = map[string]json.RawMessage{}
	}
	stats["numRecords"], stats["tightBounds"] = fmt.Append(nil, rows), []byte("false")
	text, _ := json.Marshal(stats) // of values that were just parsed
	a.DeletionVector, a.Stats, a.DataChange = v, string(text), true
	return &a
}

// rows returns how many rows the file holds, deleted ones included, or 0 if the log does not say.
func (a *add) rows() int64 {
	// Each keyed commit asks this of every file, and writers put the count first.
	first, _, _ := strings.Cut(a.Stats, ",")
	if text, ok := strings.CutPrefix(first, `{"numRecords":`); ok {
		if count, err := strconv.ParseInt(text, 10, 64); err == nil {
			return count
		}
	}
	var stats struct {
		NumRecords int64 `json:"numRecords"`
	}
	_ = json.Unmarshal([]byte(a.Stats), &stats)
	return stats.NumRecords
}
