package databricks

// Every statement that Landfall sends is built here. In them, t is the table and s is what was staged.

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	"landfall/internal/batch"
	"landfall/internal/dest/warehouse/merge"
	"landfall/internal/schema"
)

func selectDefaults() string {
	return "SELECT current_catalog() AS `catalog`, current_schema() AS `schema`"
}

func showCatalogs() string { return "SHOW CATALOGS" }

func showSchemas(catalog string) string {
	if catalog == "" {
		return "SHOW SCHEMAS"
	}
	return "SHOW SCHEMAS IN " + quote(catalog)
}

func showTables(like name) string {
	return fmt.Sprintf("SHOW TABLES IN %s LIKE %s", name{like.catalog, like.schema, ""}, literal(like.table))
}

func selectDetail(table name) string { return "DESCRIBE DETAIL " + table.String() }

func selectHistory(table name, count int64) string {
	return fmt.Sprintf("DESCRIBE HISTORY %s LIMIT %d", table, count)
}

func showDefinition(table name) string { return "SHOW CREATE TABLE " + table.String() }

func dropTable(table name) string { return "DROP TABLE IF EXISTS " + table.String() }

func createExternal(table name, url string) string {
	return fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s USING DELTA LOCATION %s", table, literal(url))
}

func setLocation(table name, url string) string {
	return fmt.Sprintf("ALTER TABLE %s SET LOCATION %s", table, literal(url))
}

// syncMetadata has Unity Catalog copy the columns from the Delta log. A table in the Hive
// metastore is always described from the log, and only a cache of it can be out of date.
func syncMetadata(table name) string {
	if table.inHive() {
		return "REFRESH TABLE " + table.String()
	}
	return "MSCK REPAIR TABLE " + table.String() + " SYNC METADATA"
}

// createLedger makes the table and its one row in one step, as racing INSERTs would both succeed.
func createLedger(control name) string {
	return fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s USING DELTA AS SELECT %s AS name, 0 AS part, '' AS version, '' AS body, current_timestamp() AS written",
		control, literal(ledgerRow))
}

func swapLedger(control name, old, version string, body []byte) string {
	return fmt.Sprintf("UPDATE %s SET version = %s, body = %s, written = current_timestamp() WHERE name = %s AND version = %s",
		control, literal(version), literal(string(body)), literal(ledgerRow), literal(old))
}

func insertPart(control name, object string, part int, body []byte) string {
	return fmt.Sprintf("INSERT INTO %s VALUES (%s, %d, '', '%s', current_timestamp())", control, literal(object), part, base64.StdEncoding.EncodeToString(body))
}

func selectParts(control name, object string) string {
	return fmt.Sprintf("SELECT part, version, body FROM %s WHERE name = %s ORDER BY part", control, literal(object))
}

func selectObjects(control name) string {
	return fmt.Sprintf("SELECT name, unix_millis(max(written)) AS written FROM %s GROUP BY name", control)
}

func deleteObject(control name, object string) string {
	return fmt.Sprintf("DELETE FROM %s WHERE name = %s", control, literal(object))
}

func properties(all map[string]string) string {
	return "TBLPROPERTIES (" + join(slices.Sorted(maps.Keys(all)), ", ", func(key string) string { return literal(key) + " = " + literal(all[key]) }) + ")"
}

func createTable(table name, columns []schema.Field, with map[string]string) string {
	declarations := join(columns, ", ", func(f schema.Field) string { return quote(f.StoredName()) + " " + typeName(f.Type) })
	return fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (%s) USING DELTA %s", table, declarations, properties(with))
}

func setProperties(table name, with map[string]string) string {
	return fmt.Sprintf("ALTER TABLE %s SET %s", table, properties(with))
}

func addColumns(table name, added []addition) string {
	return fmt.Sprintf("ALTER TABLE %s ADD COLUMNS (%s)", table, join(added, ", ", func(a addition) string {
		place := " FIRST"
		if a.after != "" {
			place = " AFTER " + quote(a.after)
		}
		return path(a.path) + " " + typeName(a.of) + place
	}))
}

// readFile names one file and no pattern, so that a missing file is an error. Without the options, Databricks
// adds a column _rescued_data, which records may have too, and takes days before 1582 to be of the Julian calendar.
func readFile(url string) string {
	return fmt.Sprintf("read_files(%s, format => 'parquet', schemaEvolutionMode => 'none', datetimeRebaseMode => 'CORRECTED')", literal(url))
}

// lateStatement is what a fence says as it fails.
const lateStatement = "the ledger has moved since Landfall sent this statement"

// ledgerAt is a fence: a condition that holds while the ledger has a version, and after that fails its statement.
// Deleting a batch's files is not enough, as a statement that has waited may read them from a cache. A test of
// ranks would not be either: a deleted row has none.
func ledgerAt(control name, version string) string {
	return fmt.Sprintf("(SELECT CASE WHEN count(*) > 0 THEN true ELSE raise_error(%s) END FROM %s WHERE name = %s AND version = %s)",
		literal(lateStatement), control, literal(ledgerRow), literal(version))
}

func columnNames(columns []schema.Field) string {
	return join(columns, ", ", func(f schema.Field) string { return quote(f.StoredName()) })
}

// loaded returns the select list that takes staged columns into a table, which may be nil. nulls is as [nullsOf] returns it.
func loaded(columns, nulls []schema.Field, into *description) string {
	return join(columns, ", ", func(f schema.Field) string {
		name := quote(f.StoredName())
		native, as := into.native(f), " AS "+typeName(f.Type)+")"
		// coalesce converts to its arguments' common type: beside a bare 0, the text 007 would become 7.
		value, fallback := "CAST("+name+as, "CAST("+native.fallback+as
		if native.variant {
			value, fallback = "parse_json("+value+")", native.fallback
		}
		switch {
		case native.fallback == "":
		case native.notNull:
			value = fmt.Sprintf("coalesce(%s, %s)", value, fallback)
		case len(nulls) > 0 && nulls[0].Type.Index(f.Name) >= 0:
			value = fmt.Sprintf("coalesce(%s, CASE WHEN %s.%s IS NULL THEN %s END)", value, schema.NullsColumn, name, fallback)
		}
		return value + " AS " + name
	})
}

// selectFiles returns the rows of staged files and of a scratch table, if one is named.
func selectFiles(urls []string, scratch *name, columns, nulls []schema.Field, into *description, fence string) string {
	names := columnNames(slices.Concat(columns, nulls))
	sources := join(urls, " UNION ALL ", func(url string) string { return "SELECT " + names + " FROM " + readFile(url) })
	if scratch != nil {
		sources += " UNION ALL SELECT " + names + " FROM " + scratch.String()
	}
	return fmt.Sprintf("SELECT %s FROM (%s) AS s WHERE %s", loaded(columns, nulls, into), sources, fence)
}

// copyFiles passes over files that it has loaded before.
func copyFiles(table name, selected, folder string, files []string) string {
	return fmt.Sprintf("COPY INTO %s FROM (SELECT %s FROM %s) FILEFORMAT = PARQUET FILES = (%s) FORMAT_OPTIONS ('datetimeRebaseMode' = 'CORRECTED')",
		table, selected, literal(folder), join(files, ", ", literal))
}

func overwriteRows(table name, columns []schema.Field, query string) string {
	return fmt.Sprintf("INSERT OVERWRITE %s (%s) %s", table, columnNames(columns), query)
}

func replaceTable(table name, with map[string]string, query string) string {
	return fmt.Sprintf("CREATE OR REPLACE TABLE %s USING DELTA %s AS %s", table, properties(with), query)
}

// selectReshaped returns a table's rows under other columns, less those for which a condition holds.
func selectReshaped(table name, have, want []schema.Field, except string) string {
	values := join(want, ", ", func(f schema.Field) string { return member("t", have, f) + " AS " + quote(f.StoredName()) })
	return fmt.Sprintf("SELECT %s FROM %s AS t WHERE NOT %s", values, table, except)
}

const inRange = "t._kafka_topic = s.topic AND t._kafka_partition = s.part AND t._kafka_incarnation = s.incarnation AND t._kafka_offset >= s.low AND t._kafka_offset < s.high"

// inRanges is the condition that a row came from the offsets in a staged file.
func inRanges(url string) string {
	return fmt.Sprintf("EXISTS (SELECT 1 FROM %s AS s WHERE %s)", readFile(url), inRange)
}

func removeRanges(table name, url, fence string) string {
	return fmt.Sprintf("MERGE INTO %s AS t USING (SELECT * FROM %s WHERE %s) AS s ON %s WHEN MATCHED THEN DELETE", table, readFile(url), fence, inRange)
}

func sameKey(key []schema.Field) string {
	return join(key, " AND ", func(f schema.Field) string { return "t." + quote(f.StoredName()) + " = s." + quote(f.StoredName()) })
}

// mergeRows makes the table hold the rows of one staged file, and none for the keys of another, if that is named.
// An update leaves alone the columns that are still the user's.
func mergeRows(table name, into *description, columns, nulls, key []schema.Field, named batch.Named, rows, removals, fence string) string {
	source := fmt.Sprintf("SELECT %s, false AS _landfall_goes FROM %s", loaded(columns, nulls, into), readFile(rows))
	if removals != "" {
		source += fmt.Sprintf(" UNION ALL SELECT %s, true FROM %s", join(columns, ", ", func(f schema.Field) string {
			if f.Key == 0 {
				return "NULL"
			}
			return quote(f.StoredName())
		}), readFile(removals))
	}
	updated := slices.DeleteFunc(slices.Clone(columns), named.Lacks)
	staged := func(f schema.Field) string { return "s." + quote(f.StoredName()) }
	return fmt.Sprintf("MERGE INTO %s AS t USING (SELECT * FROM (%s) AS staged WHERE %s) AS s ON %s WHEN MATCHED AND s._landfall_goes THEN DELETE "+
		"WHEN MATCHED THEN UPDATE SET %s WHEN NOT MATCHED AND NOT s._landfall_goes THEN INSERT (%s) VALUES (%s)", table, source, fence, sameKey(key),
		join(updated, ", ", func(f schema.Field) string { return quote(f.StoredName()) + " = " + staged(f) }), columnNames(columns), join(columns, ", ", staged))
}

// selectJSON returns each row as JSON, which the driver passes on unchanged whatever its types.
// rest follows the name of the table, and extra names further values.
func selectJSON(table *description, columns []schema.Field, rest string, extra ...string) string {
	values := join(columns, ", ", func(f schema.Field) string {
		value := member("t", table.columns, f)
		if table.native(f).variant {
			value = "to_json(" + value + ")"
		}
		return literal(f.StoredName()) + ", " + value
	})
	for _, name := range extra {
		values += ", " + literal(name) + ", s." + name
	}
	const clock = "yyyy-MM-dd'T'HH:mm:ss.SSSSSS"
	return strings.TrimSpace(fmt.Sprintf("SELECT to_json(named_struct(%s), map('timeZone', 'UTC', 'timestampFormat', %s, 'timestampNTZFormat', %s)) AS json FROM %s AS t %s",
		values, literal(clock+"XXX"), literal(clock), table.name, rest))
}

// joinKeys follows a table's name, and picks the rows of the keys in a staged file.
func joinKeys(url string, key []schema.Field) string {
	return fmt.Sprintf("JOIN %s AS s ON %s", readFile(url), sameKey(key))
}

// selectRanks returns the number of each staged key that has a row, with the row's rank if it holds one.
func selectRanks(table name, ranked bool, url string, key []schema.Field) string {
	rank := "''"
	if ranked {
		rank = "hex(t." + schema.RankColumn + ")"
	}
	return fmt.Sprintf("SELECT s.%s, %s FROM %s AS t %s", merge.NumberColumn, rank, table, joinKeys(url, key))
}

func createKeys(keys name) string {
	return fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (epoch STRING, %s BINARY, %s BINARY, live BOOLEAN, written TIMESTAMP) USING DELTA", keys, merge.KeyColumn, schema.RankColumn)
}

// selectRemembered returns what is kept of each staged key, and whether that is the rank of its row.
func selectRemembered(keys name, epoch, url string) string {
	return fmt.Sprintf("SELECT s.%s, hex(t.%s), t.live FROM %s AS t JOIN %s AS s ON t.%s = s.%[5]s WHERE t.epoch = %s",
		merge.NumberColumn, schema.RankColumn, keys, readFile(url), merge.KeyColumn, literal(epoch))
}

func selectAllRemembered(keys name, epoch string) string {
	return fmt.Sprintf("SELECT hex(%s) FROM %s WHERE epoch = %s AND NOT live", schema.RankColumn, keys, literal(epoch))
}

func copyRemembered(keys name, epoch, folder, file string) string {
	selected := fmt.Sprintf("%s AS epoch, %s, %s, false AS live, current_timestamp() AS written", literal(epoch), merge.KeyColumn, schema.RankColumn)
	return copyFiles(keys, selected, folder, []string{file})
}

// mergeRanks keeps the ranks of rows, for a table that has no column for them.
func mergeRanks(keys name, epoch, url, fence string) string {
	return fmt.Sprintf("MERGE INTO %[1]s AS t USING (SELECT * FROM %[2]s WHERE %[6]s) AS s ON t.live AND t.epoch = %[5]s AND t.%[3]s = s.%[3]s WHEN MATCHED THEN UPDATE SET %[4]s = s.%[4]s "+
		"WHEN NOT MATCHED THEN INSERT (epoch, %[3]s, %[4]s, live, written) VALUES (%[5]s, s.%[3]s, s.%[4]s, true, current_timestamp())",
		keys, readFile(url), merge.KeyColumn, schema.RankColumn, literal(epoch), fence)
}

func forgetKeys(keys name, days int) string {
	return fmt.Sprintf("DELETE FROM %s WHERE NOT live AND written < current_timestamp() - INTERVAL %d DAYS", keys, days)
}

func selectAnyLoaded(table name) string {
	return fmt.Sprintf("SELECT 1 AS loaded FROM %s WHERE %s IS NOT NULL LIMIT 1", table, schema.OffsetColumn)
}

func countFile(url string) string { return "SELECT count(*) AS n FROM " + readFile(url) }

// insertNothing needs all that loading needs of a table.
func insertNothing(table name, columns string) string {
	return fmt.Sprintf("INSERT INTO %s (%s) SELECT %[2]s FROM %[1]s WHERE false", table, columns)
}
