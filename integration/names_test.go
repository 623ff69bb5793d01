//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"landfall/integration/rig"
)

func TestOddAndClashingNamesKeepTheirValues(t *testing.T) {
	p := newPipeline(t, 1)
	kept := []string{"plain", "a b", "a,b", "a_b", "p.q", "x=(1);{}", "tab\t", "日本語", "select", "it's", "back`tick"}
	moved := []string{"PLAIN", "A B", "_kafka_offset", "_KAFKA_TOPIC", "_rescued", ""}
	// Each record's values are 100 times its offset, plus the place of their name.
	record := func(offset int, names []string) string {
		var fields []string
		for i, name := range names {
			quoted, _ := json.Marshal(name)
			fields = append(fields, fmt.Sprintf("%s:%d", quoted, 100*offset+i))
		}
		return "{" + strings.Join(fields, ",") + "}"
	}
	names := slices.Concat(kept, moved)

	// The table starts without column mapping, and must gain it with its first file still readable.
	p.produce(record(0, names[:1]))
	p.load(clean(1))
	const records = 12
	for offset := 1; offset < records; offset++ {
		p.produce(record(offset, names))
		p.load(clean(1))
		if offset == 2 {
			p.expectNames(names, len(kept), offset, rig.Readers...)
		}
	}
	p.expireLog()
	p.expectNames(names, len(kept), records-1, rig.DeltaRS, rig.DuckDB, rig.Spark)
}

// expectNames checks that each name has a column of its own, the same in the
// second row as in the last, and that the first `kept` columns bear their names.
func (p *pipeline) expectNames(names []string, kept, last int, readers ...rig.Reader) {
	p.t.Helper()
	for _, reader := range readers {
		rows := reader.Query(p.t, p.table, "select * from t order by _kafka_offset")
		columns := map[string]string{} // by value in the second row
		for column, value := range rows[1] {
			columns[fmt.Sprint(value)] = column
		}
		for i, name := range names {
			column, ok := columns[fmt.Sprint(100+i)]
			if !ok || fmt.Sprint(rows[last][column]) != fmt.Sprint(100*last+i) || (i < kept && column != name) {
				p.t.Errorf("%s: field %q is not in a fitting column:\n%v\n%v", reader.Name, name, rows[1], rows[last])
			}
		}
		reader.Expect(p.t, p.table, `select plain from t where plain = 0 or "a b" = 201 order by plain`, `{"plain":0}`, `{"plain":200}`)
		reader.Expect(p.t, p.table, `select _kafka_offset as o from t where "a,b" = 102`, `{"o":1}`)
	}
}
