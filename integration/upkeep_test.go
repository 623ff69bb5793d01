//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"landfall/integration/rig"
)

// compactUnseen compacts the table, requires that so many files were merged, and that
// readers see no change, not even once all is old and cleaned up.
func (p *pipeline) compactUnseen(merged int, readers ...rig.Reader) {
	p.t.Helper()
	read := func() (tables [][]rig.Row) {
		for _, reader := range readers {
			tables = append(tables, reader.Query(p.t, p.table, "select * from t order by id"))
		}
		return tables
	}
	before := read()
	var done struct {
		Merged int `json:"files_merged"`
	}
	if err := json.Unmarshal([]byte(rig.Succeed(p.t, "compact", "--to", p.table, "--json")), &done); err != nil || done.Merged != merged {
		p.t.Fatalf("merged %d files, want %d: %v", done.Merged, merged, err)
	}
	p.age(40 * 24 * time.Hour)
	rig.Succeed(p.t, "compact", "--to", p.table)
	if after := read(); len(before[0]) == 0 || !reflect.DeepEqual(before, after) {
		p.t.Errorf("before:\n%v\nafter:\n%v", before, after)
	}
}

func (p *pipeline) age(by time.Duration) {
	then := time.Now().Add(-by)
	if err := filepath.WalkDir(p.table, func(path string, _ fs.DirEntry, _ error) error { return os.Chtimes(path, then, then) }); err != nil {
		p.t.Fatal(err)
	}
}

func TestUpkeepKeepsValuesAndPartitions(t *testing.T) {
	p := newPipeline(t, 1)
	flags := append(deltaPartitionBy("c, day(at)"), "--set", "upkeep=false")
	for id := 1; id < 30; id += 3 {
		p.deltaLoad(flags,
			fmt.Sprintf(`{"id":%d,"c":"a:b","at":"2025-02-03T04:05:06.789012Z","dec":0.12345678901234567890123,"o":{"l":[1,null]}}`, id),
			fmt.Sprintf(`{"id":%d,"c":"a%%3Ab","at":"2025-02-03T05:00:00Z","f%d":0.1}`, id+1, id), fmt.Sprintf(`{"id":%d}`, id+2))
	}
	p.compactUnseen(30, rig.DeltaRS, rig.DuckDB)
	if len(p.files("_delta_log/00000000000000000000.json")) > 0 {
		t.Error("the log has not expired")
	}
	p.deltaLoad(flags, `{"id":31,"c":"a:b"}`)
	p.deltaFilters(deltaReaders, map[string]string{"c = 'a:b' and id > 24": "25 28 31", "c = 'a%3Ab' and f4 = 0.1": "5"})
}

func TestUpkeepOfATableOfDeltaRS(t *testing.T) {
	p := newPipeline(t, 1)
	for id := range 3 {
		rig.DeltaWrite(t, p.table, fmt.Sprintf(`select %d::int as id, 'a:b c' as c, timestamptz '2025-02-03 04:05:06.5+00' as seen, 1.50::decimal(5,2) as price,
			2::smallint as small, timestamp '2025-01-01 01:02:03' as wall, map{'k': 1} as m, [1.5::float] as l`, id),
			rig.Args{"mode": "append", "partition_by": []string{"c", "seen"},
				"configuration": map[string]string{"delta.appendOnly": "true", "delta.deletedFileRetentionDuration": "interval 0 seconds"}})
	}
	p.compactUnseen(3, rig.DeltaRS, rig.DuckDB)
	if files := p.files("*/*/*.parquet"); len(files) != 1 {
		t.Errorf("the data files are %v", files)
	}
}

func TestUpkeepOfATableOfSpark(t *testing.T) {
	p := newPipeline(t, 1)
	rig.SparkSQL(t, p.table,
		`CREATE TABLE {t} (id LONG NOT NULL, "at" TIMESTAMP, old STRING) USING delta TBLPROPERTIES ('delta.enableDeletionVectors' = 'true',
			'delta.columnMapping.mode' = 'name', 'delta.deletedFileRetentionDuration' = 'interval 0 seconds')`,
		"INSERT INTO {t} SELECT /*+ COALESCE(1) */ id, timestamp '2025-02-03 04:05:06.789012', 'a' FROM range(5)",
		"ALTER TABLE {t} RENAME COLUMN old TO name", "DELETE FROM {t} WHERE id = 3")
	p.deltaLoad(nil, `{"id":7,"name":"c"}`)
	p.compactUnseen(2, rig.DeltaRS, rig.DuckDB, rig.Spark)
	if vectors := append(p.files("*/deletion_vector_*"), p.files("deletion_vector_*")...); len(vectors) > 0 {
		t.Errorf("%v are left", vectors)
	}
}

func TestUpkeepOfAKeyedTable(t *testing.T) {
	p := newPipeline(t, 1)
	flags := []string{"--set", "primary_key=id"}
	p.deltaLoad(flags, `{"id":1,"n":1}`, `{"id":2,"n":1}`, `{"id":3,"n":1}`)
	p.deltaLoad(flags, `{"id":2,"n":2}`, `{"id":4,"n":2}`)
	p.compactUnseen(2, rig.DeltaRS, rig.DuckDB)
	p.deltaLoad(flags, `{"id":2,"n":3}`)
	p.deltaFilters([]rig.Reader{rig.DeltaRS, rig.DuckDB}, map[string]string{"true": "1 2 3 4", "n = 3": "2"})
}
