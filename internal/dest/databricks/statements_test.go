package databricks

import (
	"flag"
	"go/ast"
	goparser "go/parser"
	gotoken "go/token"
	"os"
	"strings"
	"testing"

	"landfall/internal/dest/warehouse/merge"
	"landfall/internal/schema"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func fieldsOf(t *testing.T, declarations string) []schema.Field {
	t.Helper()
	var row schema.Type
	if err := row.UnmarshalText([]byte("struct<" + declarations + ">")); err != nil {
		t.Fatal(err)
	}
	return spelled(row.Fields)
}

func described(table name, definition string) *description {
	d := &description{name: table}
	d.columns, d.natives = parseDefinition(definition)
	return d
}

func goldenStatements(t *testing.T) map[string][]string {
	table, inHive := name{"main", "shop", "orders"}, name{"hive_metastore", "shop", "orders"}
	n := names{table, "landfall"}
	control, keys, scratch := n.control("ledger"), n.control("keys"), n.control("scratch1")
	fence := ledgerAt(control, "old")
	const stage, a, b = "s3://bucket/staging", "s3://bucket/staging/a.staged", "s3://bucket/staging/b.staged"
	before := fieldsOf(t, "id:long, n:long, s:struct<x:long, y:string>, l:array<struct<x:long>>, m:map<long>")
	after := fieldsOf(t, "id:long, n:double, s:struct<x:double, y:string, `it's ${z}`:timestamp_ntz>, l:array<struct<x:double, w:date>>, m:map<double>, d:decimal(9,2)")
	after[0].Key = 1
	key, have, want := after[:1], schema.StructOf(before...), schema.StructOf(after...)
	ours := described(table, createTable(table, before, nil))
	users := described(table, "CREATE TABLE t (id BIGINT NOT NULL, doc VARIANT, at TIMESTAMP DEFAULT current_timestamp())")
	users.columns[0].Key = 1
	nulls := fieldsOf(t, schema.NullsColumn+":struct<at:bool>")
	return map[string][]string{
		"looking": {selectDefaults(), showCatalogs(), showSchemas(""), showSchemas("main"), showTables(name{"main", "shop", "landfall_scratch*"}),
			selectDetail(table), selectHistory(table, 20), showDefinition(table), countFile(a), selectAnyLoaded(table), insertNothing(table, columnNames(before)), dropTable(table)},
		"external": {createExternal(table, "s3://bucket/it's"), syncMetadata(table), syncMetadata(inHive), setLocation(inHive, "dbfs:/mnt/lake/orders")},
		"control": {createLedger(control), swapLedger(control, "old", "new", []byte(`{"where":"a = '${b}\\'"}`)), insertPart(control, "dead", 1, []byte("{}")),
			selectParts(control, ledgerRow), selectObjects(control), deleteObject(control, "dead")},
		"columns": {createTable(table, after, (*description)(nil).lacking(after, "id")), setProperties(table, ours.lacking(after, "id")),
			addColumns(table, additions(nil, have, want)),
			replaceTable(table, ours.carried(after, "id"), selectReshaped(table, before, after, "coalesce("+anyLarge("t", have, want)+", false)")+" UNION ALL "+selectFiles([]string{a}, nil, after, nil, nil, fence)),
			replaceTable(table, ours.carried(before, "id"), selectReshaped(table, after, before, inRanges(a))+" AND "+fence)},
		"rows": {copyFiles(table, loaded(before, nil, ours), stage, []string{"a.staged", "b.staged"}), copyFiles(table, loaded(users.columns, nulls, users), stage, []string{"a.staged"}),
			overwriteRows(table, before, selectFiles([]string{a, b}, nil, before, nil, ours, fence)),
			replaceTable(table, ours.carried(before, "id"), selectFiles([]string{a}, &scratch, before, nil, nil, fence)),
			removeRanges(table, a, fence), selectJSON(ours, before, ""), selectJSON(users, users.columns, "")},
		"keys": {createKeys(keys), selectRanks(table, true, a, key), selectRanks(table, false, a, key), selectRemembered(keys, "epoch", a),
			selectJSON(ours, before, joinKeys(a, key), merge.NumberColumn), mergeRows(table, users, users.columns, nulls, key, []string{"at"}, a, "", "true"), mergeRows(table, ours, after, nil, key, nil, a, b, fence),
			selectAllRemembered(keys, "epoch"), copyRemembered(keys, "epoch", stage, "a.staged"), mergeRanks(keys, "epoch", a, fence), forgetKeys(keys, 7)},
	}
}

func TestStatementsAreThoseOfTheGoldenFiles(t *testing.T) {
	for group, statements := range goldenStatements(t) {
		file, got := "testdata/"+group+".sql", strings.Join(statements, ";\n")+";\n"
		if *update {
			if err := os.WriteFile(file, []byte(got), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if want, err := os.ReadFile(file); string(want) != got {
			t.Errorf("%s (%v; -update rewrites it):\n got %s\nwant %s", file, err, got, want)
		}
	}
}

func TestADefaultCannotChangeTheTypeOfARecordsValue(t *testing.T) {
	table := described(name{}, "CREATE TABLE t (code STRING NOT NULL DEFAULT 0, n BIGINT DEFAULT 1e0, doc VARIANT DEFAULT parse_json('{}'))")
	got := loaded(table.columns, fieldsOf(t, schema.NullsColumn+":struct<n:bool, doc:bool>"), table)
	for _, want := range []string{", CAST(0 AS STRING))", "THEN CAST(1e0 AS BIGINT) END", "THEN parse_json('{}') END"} {
		if !strings.Contains(got, want) {
			t.Errorf("%s is not in %s", want, got)
		}
	}
}

func TestEveryStatementHasAGoldenFile(t *testing.T) {
	called := map[string]bool{}
	var builders []string
	for _, file := range []string{"statements.go", "statements_test.go"} {
		tree, err := goparser.ParseFile(gotoken.NewFileSet(), file, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(tree) {
			if f, ok := node.(*ast.FuncDecl); ok && file == "statements.go" {
				builders = append(builders, f.Name.Name)
			} else if call, ok := node.(*ast.CallExpr); ok {
				if f, ok := call.Fun.(*ast.Ident); ok {
					called[f.Name] = true
				}
			}
		}
	}
	for _, builder := range builders {
		if !called[builder] {
			t.Errorf("goldenStatements does not call %s", builder)
		}
	}
}
