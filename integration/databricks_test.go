//go:build integration

package integration

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"landfall/integration/rig"
	"landfall/internal/dest/databricks/databrickstest"
)

// A bricks is a pipeline to the table t of a workspace.
type bricks struct {
	*pipeline
	*rig.Workspace
}

func bricksIn(t *testing.T, w *rig.Workspace, partitions int32, settings ...string) bricks {
	p := pipelineOn(t, rig.SharedKafka(t), partitions)
	p.table, p.flags = "", slices.Concat(w.Flags("t"), rig.Settings(settings...))
	return bricks{p, w}
}

// newManaged also lets the test run in parallel.
func newManaged(t *testing.T, engine rig.SQLEngine, settings ...string) bricks {
	t.Parallel()
	w := rig.Databricks(t, engine)
	return bricksIn(t, w, 1, append(settings, "stage.volume="+w.Volume)...)
}

func (b bricks) expect(query string, want ...string) {
	b.t.Helper()
	b.Expect(b.t, query, want...)
}

// run puts the words last, so that their settings win.
func (b bricks) run(words ...string) rig.Result {
	return b.patiently(append(b.args(words[0]), words[1:]...))
}

// patiently runs landfall for longer than the rig would, as Spark takes seconds a statement.
func (b bricks) patiently(args []string) rig.Result {
	p := rig.Start(b.t, args...)
	for deadline := time.Now().Add(10 * time.Minute); !p.Exited() && time.Now().Before(deadline); {
		time.Sleep(20 * time.Millisecond)
	}
	return p.Wait(b.t)
}

// says checks a run's exit status, and that it printed these words.
func (b bricks) says(r rig.Result, status int, words ...string) {
	b.t.Helper()
	output := r.Stdout + r.Stderr
	if r.Status != status || strings.Contains(output, databrickstest.Token) || slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(output, w) }) {
		b.t.Fatalf("exit status %d, want %d with %q and no token:\n%s", r.Status, status, words, output)
	}
}

// refuse has the workspace fail the statements that start so.
func (b bricks) refuse(start string, with error) {
	b.Meddle(func(statement string, run func() error) error {
		if strings.HasPrefix(statement, start) {
			return with
		}
		return run()
	})
}

func denied(privilege string) error {
	return fmt.Errorf("PERMISSION_DENIED: User does not have %s. SQLSTATE: 42501", privilege)
}

// staged counts the files of a kind in the volume.
func (b bricks) staged(extension string) (n int) {
	_ = filepath.WalkDir(b.Root, func(name string, _ fs.DirEntry, _ error) error {
		if strings.HasSuffix(name, extension) {
			n++
		}
		return nil
	})
	return n
}

func (b bricks) tables() (names []string) {
	for _, row := range b.SQL(b.t, "SHOW TABLES IN "+b.Name("")) {
		names = append(names, fmt.Sprint(row["tableName"]))
	}
	return names
}

func TestDatabricksManagedTableOnSpark(t *testing.T) {
	t.Parallel()
	w := rig.LiveDatabricks(t, rig.OnSpark)
	b := bricksIn(t, w, 1, "stage.volume="+w.Volume)
	b.flags = append(b.flags, "--set", "primary_key=id:long")
	b.produce(`{"id":1,"n":9007199254740993,"l":[{"x":1}]}`, `{"id":2,"n":2}`, `{"id":3,"n":3}`)
	b.says(b.run("load", "--json"), 0, `"loaded":3`)
	b.send(rig.Batch{Records: []rig.Record{{Key: []byte("3")}, {Value: []byte(`{"id":2,"n":0.5,"l":[{"x":1.5,"a ${b}":"it's"}]}`)}}})
	b.says(b.run("load", "--json"), 0, `"loaded":2`)
	b.expect("SELECT to_json(named_struct('id', id, 'n', n, 'l', l, 'r', _rescued)) AS v FROM @t ORDER BY id",
		`{"id":1,"n":9.007199254740992E15,"l":[{"x":1.0}],"r":"{\"n\":9007199254740993}"}`, `{"id":2,"n":0.5,"l":[{"x":1.5,"a $_{b}":"it's"}]}`)
}

// mappings are those of a table that the user made.
const usersMappings = `{"mappings": [
  {"source_path": "id", "column": "id", "type": "string", "is_pk": true,},
  {"source_path": "doc_date", "column": "doc_date", "type": "date", "native_type": "TIMESTAMP",},
  {"source_path": "doc_date", "column": "local", "type": "date"},
  {"source_path": "metadata.status", "column": "status", "type": "string"},
  {"source_path": "price", "column": "price", "type": "float", "native_type": "DECIMAL(6,2)"},
  {"source_path": "tags", "column": "tags", "type": "array"},
  {"source_path": "metadata", "column": "doc", "type": "string", "native_type": "VARIANT"}
]}`

func TestDatabricksGivesDefaultsOnlyToAbsentFields(t *testing.T) {
	for name, settings := range map[string][]string{"appended": nil, "keyed": {"primary_key=id"}, "truncated": {"destination.strategy=truncate"},
		"truncated by key": {"primary_key=id", "destination.strategy=truncate", "flush.size=1B"}} {
		t.Run(name, func(t *testing.T) {
			b := newManaged(t, rig.OnDuckDB)
			b.flags = append(b.flags, "--set", "kafka_columns=false")
			for _, setting := range settings {
				b.flags = append(b.flags, "--set", setting)
			}
			b.SQL(t, "CREATE TABLE @t (id BIGINT, state STRING NOT NULL DEFAULT 'new', tier STRING DEFAULT 'basic') USING DELTA")
			for _, value := range []string{`{"id":1}`, `{"id":2,"state":"paid","tier":null}`, `{"id":3,"state":null}`} {
				b.produce(value)
			}
			b.says(b.run("load", "--json"), 0, `"loaded":2`, `"dead_letters":1`)
			b.expect("SELECT concat(state, ' ', coalesce(tier, 'null')) AS v FROM @t ORDER BY id", "new basic", "paid null")
			if !strings.HasPrefix(name, "truncated") {
				b.produce(`{"id":4,"more":"later"}`)
				b.load(clean(1))
				b.says(b.run("show"), 0, "later")
			}
		})
	}
}

func TestDatabricksKeyedUpdatesLeaveTheUsersColumns(t *testing.T) {
	b := newManaged(t, rig.OnDuckDB)
	b.flags = append(b.flags, "--set", "primary_key=id")
	const query = "SELECT concat_ws(' ', id, label, note, origin) AS v FROM @t ORDER BY id"
	b.SQL(t, "CREATE TABLE @t (id BIGINT, label STRING, note STRING, origin STRING DEFAULT 'kafka') USING DELTA")
	b.produce(`{"id":1,"label":"a"}`, `{"id":2,"label":"a"}`)
	b.load(clean(2))
	b.SQL(t, "UPDATE @t SET note = 'mine', origin = 'edited'")
	b.produce(`{"id":1}`, `{"id":3}`)
	b.refuse("MERGE", denied("MODIFY on Table")) // so that the next run has only the ledger to go by
	b.says(b.run("load"), 1, "publish committed rows")
	b.Meddle(nil)
	b.load(clean(0))
	b.expect(query, "1 mine edited", "2 a mine edited", "3 kafka")
	b.says(b.run("audit", "--deep"), 0)

	// A record has the field, though it loses to the next. From then on the column is the records'.
	for _, values := range [][]string{{`{"id":1,"note":null}`, `{"id":1}`}, {`{"id":2}`}} {
		b.produce(values...)
		b.load(clean(len(values)))
	}
	b.expect(query, "1 edited", "2 edited", "3 kafka")
}

func TestDatabricksBlankNullsNameNoColumn(t *testing.T) {
	b := newManaged(t, rig.OnDuckDB)
	b.flags = append(b.flags, "--set", "primary_key=id", "--set", "blank_nulls=true")
	b.SQL(t, "CREATE TABLE @t (id BIGINT, a STRING, b STRING, note STRING NOT NULL, origin STRING DEFAULT 'kafka') USING DELTA")
	b.produce(`{"id":1}`)
	b.load(clean(1))
	b.SQL(t, "UPDATE @t SET a = 'mine', b = 'mine', note = 'mine'")
	b.produce(`{"id":1,"a":null,"b":""}`, `{"id":2}`)
	b.load(clean(2))
	b.expect("SELECT concat_ws('|', a, b, note, origin) AS v FROM @t ORDER BY id", "||mine|kafka", "|||kafka")
}

func TestDatabricksKeyedTruncateKeepsTheLastValueOfEachColumn(t *testing.T) {
	b := newManaged(t, rig.OnDuckDB, "strategy=truncate")
	b.flags = append(b.flags, "--set", "primary_key=id", "--set", "flush.size=1B")
	b.SQL(t, "CREATE TABLE @t (id BIGINT, label STRING) USING DELTA")
	for _, value := range []string{`{"id":1}`, `{"id":1,"label":"a"}`, `{"id":1,"label":"b"}`} {
		b.produce(value)
	}
	b.load(clean(3))
	b.expect("SELECT label AS v FROM @t", "b")
}

func TestDatabricksFillsATableThatTheUserMade(t *testing.T) {
	b := newManaged(t, suiteEngine())
	file := filepath.Join(t.TempDir(), "mappings.json")
	if err := os.WriteFile(file, []byte(usersMappings), 0o600); err != nil {
		t.Fatal(err)
	}
	b.flags = append(b.flags, "--set", "mappings_file="+file)
	b.SQL(t, "CREATE TABLE @t (ID STRING NOT NULL, doc_date TIMESTAMP, local TIMESTAMP_NTZ, status VARCHAR(4), price DECIMAL(6,2), tags ARRAY<STRING>, doc VARIANT) USING DELTA")
	b.SQL(t, "INSERT INTO @t (ID, status) VALUES ('old', 'kept'), ('a', 'gone')")
	b.produce(`{"id":"a","doc_date":"2024-07-07T00:00:00.000Z","metadata":{"status":"new"},"price":1.5,"tags":["x"],"other":1}`,
		`{"id":"b","metadata":{"status":"too long"}}`, `{"id":"c","metadata":{"status":"one"}}`)
	b.says(b.run("load", "--json"), 0, `"loaded":2`, `"dead_letters":1`)
	b.produce(`{"id":"c","metadata":{"status":"two"}}`)
	b.says(b.run("load", "--json"), 0, `"loaded":1`)
	b.expect("SELECT concat(ID, ' ', status) AS v FROM @t ORDER BY ID", "a new", "c two", "old kept")
	b.says(b.run("show", "--json"), 0,
		`{"ID":"a","doc_date":"2024-07-07T00:00:00Z","local":"2024-07-07T00:00:00","status":"new","price":1.50,"tags":["x"],"doc":`)
	b.says(rig.Run(t, b.args("dead", "list")...), 0, "VARCHAR(4)")
	if columns := b.SQL(t, "SHOW COLUMNS IN @t"); len(columns) != 7 {
		t.Errorf("the table has the columns %v", columns)
	}
}

func TestDatabricksStrategies(t *testing.T) {
	b := newManaged(t, rig.OnDuckDB)
	b.produce(`{"n":1,"old":true}`)
	b.load(clean(1), "--strategy", "fail_if_exists")
	b.says(b.run("load", "--strategy", "fail_if_exists"), 1, "exists")
	b.produce(`{"n":2}`)
	b.load(clean(1))
	b.SQL(t, "ALTER TABLE @t ADD COLUMNS (mine INT)")
	b.produce(`{"n":3}`)
	b.load(clean(1), "--strategy", "truncate", "--set", "destination.keep_positions=true")
	b.expect("SELECT concat(n, coalesce(mine, 0), coalesce(old, false)) AS v FROM @t", "30false")
	b.produce(`{"n":"four"}`)
	b.load(clean(1), "--strategy", "replace", "--set", "destination.keep_positions=true")
	b.expect("SELECT n AS v FROM @t", "four")
	if _, err := b.Try("SELECT old FROM @t"); err == nil || b.staged(".staged")+b.staged(".parquet") > 0 {
		t.Errorf("an old column or a staged file is left: %v", err)
	}
}

func TestDatabricksClearsWhatCrashedRunsStaged(t *testing.T) {
	b := newManaged(t, rig.OnDuckDB)
	b.flags = append(b.flags, "--set", "cdc={type: debezium, deletes: soft}", "--set", "primary_key=id")
	b.produce(`{"op":"c","after":{"id":1,"n":9},"source":{"connector":"postgresql","lsn":1}}`)
	b.load(clean(1))
	folders, _ := filepath.Glob(b.Root + b.Volume + "/landfall/*/staging")
	for name, age := range map[string]time.Duration{"old.staged": 8 * 24 * time.Hour, "new.staged": time.Hour} {
		file, then := filepath.Join(folders[0], name), time.Now().Add(-age)
		if err := errors.Join(os.WriteFile(file, nil, 0o600), os.Chtimes(file, then, then)); err != nil {
			t.Fatal(err)
		}
	}
	b.produce(`{"op":"d","before":{"id":1,"n":0},"source":{"connector":"postgresql","lsn":2}}`)
	rig.Load(t, b.args()...)
	b.expect("SELECT concat(n, _deleted) AS v FROM @t", "9true")
	if b.staged("old.staged") > 0 || b.staged(".staged") != 1 {
		t.Errorf("%d staged files are left", b.staged(".staged"))
	}
}

func TestDatabricksReplaysAuditsAndRollsBack(t *testing.T) {
	b := newManaged(t, rig.OnDuckDB, "stage.keep=true")
	control := b.Schema + "_control"
	b.SQL(t, "CREATE SCHEMA `main`.`"+control+"`")
	b.flags = append(b.flags, rig.Settings("control_schema="+control)...)
	b.produce(`{"n":1}`, `{"n":2}`, `{"n":3,"m":3}`)
	b.load(rig.Counts{Read: 3, Loaded: 2, Rows: 2, DeadLetters: 1}, "--set", "columns=[{source_path: m, type: bool}]")
	if kept := b.staged(".parquet"); kept != 1 || b.staged(".staged") > 0 || !slices.Equal(b.tables(), []string{"t"}) {
		t.Errorf("%d files were kept, and the schema has %q", kept, b.tables())
	}
	b.says(rig.Run(t, b.args("dead", "replay")...), 0)
	b.expect("SELECT n AS v FROM @t ORDER BY n", "1", "2", "3")
	b.says(b.run("audit"), 0)
	b.says(b.run("rollback", "--position", fmt.Sprintf(`{%q:{"0":1}}`, b.topic), "--yes"), 0)
	b.expect("SELECT n AS v FROM @t", "1")
	b.says(b.run("status", "--json"), 0)
	b.says(b.run("load", "--set", "destination.control_schema="+b.Schema), 1, "does not hold its ledger", "control_schema")
}

func TestDatabricksNoticesWhatOthersDoToTheTable(t *testing.T) {
	b := newManaged(t, rig.OnDuckDB)
	b.produce(`{"n":1}`)
	b.load(clean(1))
	b.SQL(t, "TRUNCATE TABLE @t")
	b.says(b.run("load"), 1, "emptied", "reset")
	b.says(b.run("reset", "--position", "earliest", "--yes"), 0)
	b.load(clean(1))
	b.SQL(t, "DROP TABLE @t")
	b.load(clean(1))
	b.SQL(t, "ALTER TABLE @t ADD COLUMNS (m DATE)")
	b.produce(`{"n":1.5}`)
	b.load(rig.Counts{Read: 1, Loaded: 1, Rows: 1, Rescued: 1}) // widening would lose m
	b.produce(`{"m":2}`)
	b.says(b.run("load"), 1, `column "m"`, "DATE")
	b.expect("SELECT count(*) AS v FROM @t", "2")
}

func TestDatabricksStopsAfterOthersRewriteTheTable(t *testing.T) {
	t.Parallel()
	for statement, words := range map[string]string{
		"CREATE OR REPLACE TABLE @t USING DELTA AS SELECT * FROM @t": "made anew",
		"INSERT OVERWRITE @t (n) SELECT 9":                           "overwrote",
	} {
		t.Run(words, func(t *testing.T) {
			b := newManaged(t, suiteEngine())
			b.produce(`{"n":1}`)
			b.says(b.run("load"), 0)
			b.SQL(t, statement)
			b.produce(`{"n":2}`)
			b.says(b.run("load"), 1, words, "reset")
			b.says(b.run("reset", "--position", fmt.Sprintf(`{%q:{"0":1}}`, b.topic), "--yes"), 0)
			b.says(b.run("load"), 0)
			b.expect("SELECT count(*) AS v FROM @t", "2")
		})
	}
}

func TestDatabricksMissesAFileThatCopyPassedOver(t *testing.T) {
	b := newManaged(t, rig.OnDuckDB)
	b.produce(`{"n":1}`)
	b.Meddle(func(statement string, run func() error) error {
		if strings.HasPrefix(statement, "COPY INTO") {
			return os.RemoveAll(b.Root + b.Volume + "/landfall")
		}
		return run()
	})
	b.says(b.run("load"), 1, "is gone")
}

func TestDatabricksFinishesABatchThatTheTableRefused(t *testing.T) {
	b := newManaged(t, rig.OnDuckDB)
	b.produce(`{"n":1}`)
	b.refuse("COPY INTO", errors.New("[DELTA_VIOLATE_CONSTRAINT_WITH_VALUES] CHECK constraint violated. SQLSTATE: 23001"))
	b.says(b.run("load"), 1, "CHECK constraint", "Mend the table")
	b.Meddle(nil)
	b.says(b.run("load", "--set", "destination.stage.volume="+b.Volume+"/elsewhere"), 1, "is gone")
	b.load(clean(0))
	b.expect("SELECT n AS v FROM @t", "1")
}

func TestDatabricksCheckNamesWhatIsMissing(t *testing.T) {
	b := newManaged(t, rig.OnDuckDB)
	b.Starting.Store(3)
	b.says(b.run("check"), 0, "can be made")
	b.says(b.run("check", "--set", "destination.schema=absent"), 1, "CREATE SCHEMA `main`.`absent`")
	b.says(b.run("check", "--set", "destination.token=dapi-wrong"), 1, "Invalid access token [hidden]")
	b.refuse("CREATE TABLE", denied("CREATE TABLE on Schema"))
	b.says(b.run("check"), 1, "CREATE TABLE on Schema")
	b.Meddle(nil)
	if tables := b.tables(); len(tables)+b.staged(".staged") > 0 {
		t.Errorf("check left files, or the tables %q", tables)
	}
	b.produce(`{"n":1}`)
	b.load(clean(1))
	b.refuse("INSERT INTO "+b.Name("t"), denied("MODIFY on Table"))
	b.says(b.run("check"), 1, "MODIFY on Table")
}

func TestDatabricksDryRunChangesNothing(t *testing.T) {
	b := newManaged(t, rig.OnDuckDB)
	b.produce(`{"n":1}`)
	b.says(b.run("load", "--dry-run"), 0, "CREATE TABLE IF NOT EXISTS "+b.Name("t"), "COPY INTO")
	b.says(b.run("load", "--dry-run", "--set", "primary_key=n"), 0, "MERGE INTO")
	if tables := b.tables(); len(tables) > 0 {
		t.Errorf("a dry run made %q", tables)
	}
	b.load(clean(1))
	b.produce(`{"n":1.5,"m":1}`)
	b.Statements()
	b.says(b.run("load", "--dry-run"), 0, "CREATE OR REPLACE TABLE", "COPY INTO")
	for _, statement := range b.Statements() {
		if verb, _, _ := strings.Cut(statement, " "); !slices.Contains([]string{"SELECT", "DESCRIBE", "SHOW"}, verb) {
			t.Errorf("a dry run sent %s", statement)
		}
	}
	if b.load(clean(1)); b.staged(".staged") > 0 {
		t.Error("a staged file is left")
	}
}

func TestDatabricksStagesAndWritesInEachStore(t *testing.T) {
	inEachCloud(t, func(t *testing.T, cloud *rig.Cloud) {
		w, site := rig.Databricks(t, rig.OnDuckDB), cloud.Site(t)
		managed := bricksIn(t, w, 1, "stage.location="+site.Location)
		for _, flag := range site.Flags() {
			managed.flags = append(managed.flags, strings.Replace(flag, "destination.", "destination.stage.", 1))
		}
		external := bricksIn(t, w, 1, "table=e", "location="+site.Location+"/e")
		external.flags = append(external.flags, site.Flags()...)
		for _, b := range []bricks{managed, external} {
			b.says(b.run("check"), 1, "No parent external location", "CREATE EXTERNAL LOCATION")
		}
		w.Allow(site)
		for _, b := range []bricks{managed, external} {
			b.produce(`{"n":1}`)
			b.load(clean(1))
			b.says(b.run("check"), 0)
		}
		managed.expect("SELECT n AS v FROM @t", "1")
		folder, err := site.Mirror()
		if err != nil {
			t.Fatal(err)
		}
		rig.Expect(t, folder+"/e", "select n from t", `{"n":1}`)
		if left, _ := filepath.Glob(folder + "/landfall/*/*/*"); len(left) > 0 || !slices.Equal(managed.tables(), []string{"e", "landfall_ledger_t", "t"}) {
			t.Errorf("the stage has %q, and the schema %q", left, managed.tables())
		}
	})
}

func TestDatabricksCatalogKeepsUpWithAnExternalTable(t *testing.T) {
	t.Parallel()
	w, site := rig.Databricks(t, rig.OnDuckDB), rig.MinIO.Site(t)
	w.Allow(site)
	b := bricksIn(t, w, 1, "location="+site.Location, "token=", "client_id="+databrickstest.ClientID, "client_secret="+databrickstest.ClientSecret)
	b.flags = slices.Concat(b.flags, site.Flags(), []string{"--set", "kafka_columns=false", "--set", "columns=[{source_path: a, type: long}]"})
	b.produce(`{"a":1}`)
	b.load(clean(1))
	b.expect("SHOW COLUMNS IN @t", "a")

	b.produce(`{"a":2}`)
	b.Statements()
	if r := b.run("load", "--verbose"); r.Status != 0 || len(b.Statements()) > 0 {
		t.Fatalf("a load with no new column woke the warehouse:\n%s", r.Stderr)
	}

	// It dies between the commit and the catalog.
	b.produce(`{"b":3}`)
	var dying atomic.Pointer[rig.Process]
	b.Meddle(func(statement string, run func() error) error {
		if !strings.Contains(statement, "SYNC METADATA") {
			return run()
		}
		rig.Eventually(t, "the load has started", func() bool { return dying.Load() != nil })
		dying.Load().Kill()
		return databrickstest.ErrNoReply
	})
	dying.Store(rig.Start(t, b.args("load")...))
	b.says(dying.Load().Wait(t), -1)
	b.Meddle(nil)
	b.expect("SHOW COLUMNS IN @t", "a")
	b.load(clean(0))
	b.expect("SHOW COLUMNS IN @t", "a", "b")

	b.SQL(t, "DROP TABLE @t")
	b.says(b.run("check"), 1, "dropped from the catalog", "landfall register")
	b.says(rig.Run(t, append([]string{"register", "--yes"}, b.flags...)...), 0, "CREATE TABLE")
	b.expect("SHOW COLUMNS IN @t", "a", "b")
	b.says(b.run("load", "--set", "destination.location="+site.Location+"/other"), 1, "is another table")
}

func TestDatabricksSwitchesEveryTableToAnotherMount(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		engine rig.SQLEngine
		tables int
	}{{rig.OnDuckDB, 2}, {rig.OnSpark, 1}} {
		t.Run(c.engine.Name, func(t *testing.T) {
			t.Parallel()
			w, lake := rig.Databricks(t, c.engine).InHive(t), t.TempDir()
			link := filepath.Join(t.TempDir(), "link")
			if err := os.Symlink(lake, link); err != nil {
				t.Fatal(err)
			}
			w.Mount("/mnt/old", link)
			w.Mount("/mnt/new", lake)
			b := bricksIn(t, w, 1, "table=t{1}", "location="+lake+"/{topic}", "mount.source="+lake, "mount.path=/mnt/old")
			for n := range c.tables {
				topic := fmt.Sprint(b.topic, "-", n)
				if err := rig.CreateTopic(b.kafka.Admin(t), topic, 1); err != nil {
					t.Fatal(err)
				}
				b.kafka.Produce(t, topic, `{"n":1}`)
			}
			run := func(words ...string) rig.Result {
				return b.patiently(slices.Concat(words, b.flags, []string{"--set", "source.brokers=" + b.kafka.Addr, "--set", "source.pattern=" + b.topic + `-(\d)`}))
			}
			b.says(run("load"), 0)
			b.flags = append(b.flags, rig.Settings("mount.path=/mnt/new")...)
			var switches []string
			for n := range c.tables {
				switches = append(switches, fmt.Sprintf("ALTER TABLE %s SET LOCATION 'dbfs:/mnt/new/%s-%d'", b.Name(fmt.Sprint("t", n)), b.topic, n))
			}
			b.says(run("load"), 1, "dbfs:/mnt/old", "landfall register")
			if c.engine == rig.OnDuckDB {
				b.says(run("check"), 1, switches...)
				w.Mount("/mnt/old", "") // unmounted
				b.says(run("register"), 0, append(switches, "Nothing was changed")...)
			}
			b.says(run("register", "--yes"), 0, switches...)
			b.says(run("load"), 0)
			if err := os.Remove(link); err != nil {
				t.Fatal(err)
			}
			if c.engine == rig.OnSpark {
				b.expect("SELECT n AS v FROM @t0", "1")
			} else {
				b.says(run("register"), 0, "t0 is up to date", "t1 is up to date")
			}
		})
	}
}

func TestDatabricksKilledWorkersLoseAndDoubleNothing(t *testing.T) {
	t.Parallel()
	w := rig.LiveDatabricks(t, rig.OnDuckDB)
	b := bricksIn(t, w, crashPartitions, "stage.volume="+w.Volume)
	var sent atomic.Int64
	w.Meddle(func(statement string, run func() error) error {
		if strings.HasPrefix(statement, "UPDATE") || strings.HasPrefix(statement, "COPY") {
			// Each kill follows one of these, and now and then its reply is lost.
			if err := run(); err != nil || sent.Add(1)%17 > 0 {
				return err
			}
			return databrickstest.ErrNoReply
		}
		return run()
	})
	b.storm(*crashKills/4, landing{func() int { return int(sent.Load()) }, []outsideReader{{"SQL", func() ([]rig.Row, error) {
		return w.Try("SELECT _kafka_partition AS p, _kafka_offset AS o, n FROM @t")
	}}}})
}

func TestDatabricksKilledWorkersOfAnExternalTable(t *testing.T) {
	t.Parallel()
	w, lake := rig.Databricks(t, rig.OnDuckDB).InHive(t), t.TempDir()
	w.Mount("/mnt/lake", lake)
	b := bricksIn(t, w, crashPartitions, "mount.source="+lake, "mount.path=/mnt/lake")
	b.table = lake + "/t"
	b.storm(*crashKills/8, landing{func() int { return len(b.files("*.parquet")) }, readersOfDelta(func() (string, error) { return b.table, nil })})
	if columns := b.SQL(t, "SHOW COLUMNS IN @t"); columns[0]["v"] != "n" {
		t.Errorf("the catalog has the columns %v", columns)
	}
}
