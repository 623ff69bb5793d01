//go:build integration

package cloudwarehouse

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	sf "github.com/snowflakedb/gosnowflake/v2"

	"landfall/integration/rig"
)

func TestSnowflake(t *testing.T) {
	t.Parallel()
	fresh := func(t *testing.T) *site { s, _ := snowflakeSite(t); return s }
	run(t, fresh, userCases, standInCases, snowflakeCases)

	t.Run("ExternalStages", func(t *testing.T) {
		for cloud, bucket := range map[*rig.Cloud]string{
			rig.MinIO: "s3://lake/", rig.FakeGCS: "gcs://lake/", rig.Azurite: "azure://landfall.blob.core.windows.net/lake/",
		} {
			s, server := snowflakeSite(t)
			stage := cloud.Site(t)
			given := stageIn(stage)
			given["integration"], s.destination["stage"], s.staged = strings.ToLower(rig.SnowflakeIntegration), given, filesIn(t, stage)
			s.produce(`{"id":1}`, `{"id":2}`)
			s.refuse("check", nil, "USAGE ON INTEGRATION lake")
			s.refuse("load", nil, "USAGE ON INTEGRATION lake")
			server.Allow(bucket+stage.Location[strings.LastIndex(stage.Location, "/")+1:]+"/", stage.Open(t))
			rig.Succeed(t, "check", s.file(nil))
			s.load(nil, clean(2))
			s.expectOnce()
			s.expectStaged(0)
			s.expectGolden("stage_"+cloud.Name, "LANDFALL_STAGE")
		}
	})

	t.Run("CheckNamesThePrivilege", func(t *testing.T) {
		s, server := snowflakeSite(t)
		s.produce(`{"id":1}`)
		server.Deny("CREATE TABLE")
		s.refuse("check", nil, `lacks CREATE TABLE ON SCHEMA "LANDFALL"."`+strings.ToUpper(s.schema))
		s.refuse("load", nil, "Insufficient privileges", "lacks CREATE TABLE ON SCHEMA")
		server.Deny("")
		s.load(nil, clean(1))
		server.Deny(`INSERT INTO "LANDFALL"."` + strings.ToUpper(s.schema) + `"."ORDERS"`)
		s.refuse("check", nil, "lacks INSERT ON TABLE", `"ORDERS"`)
	})

	// Snowflake's answer is that of a table which another worker has yet to make, and would be retried.
	t.Run("LoadStopsAtATableThatItMayNotSee", func(t *testing.T) {
		s, server := snowflakeSite(t)
		s.produce(`{"id":1}`)
		s.load(nil, clean(1))
		s.produce(`{"id":2}`)
		server.Hide("UPDATE ")
		s.refuse("load", nil, "does not exist or not authorized", "lacks UPDATE ON TABLE")
		s.expectStaged(0)
	})

	t.Run("DefaultsFollowTheNewRow", func(t *testing.T) {
		s, _ := snowflakeSite(t)
		keyed := settings{"primary_key": "id"}
		s.sql("CREATE TABLE {}.orders (id BIGINT, note VARCHAR(9), n BIGINT, m BIGINT DEFAULT UNICODE('n + 5'), k BIGINT DEFAULT UNICODE('ORDERS.m * 2'))")
		s.produce(`{"id":1,"n":1,"m":0,"k":0}`, `{"id":2,"n":1,"m":0,"k":0}`)
		s.load(keyed, clean(2))
		s.produce(`{"id":1,"n":100}`)
		s.load(keyed, clean(1))
		s.expect("SELECT m, k FROM {}.orders ORDER BY id", "105|210", "0|0")
		s.expectGolden("derived_defaults", `^UPDATE .* EXISTS`)
	})

	t.Run("DefaultsAreTheUsers", func(t *testing.T) {
		s, _ := snowflakeSite(t)
		delete(s.destination, "schema")
		s.destination["table"] = s.schema
		s.produce(`{"id":1}`)
		s.load(nil, clean(1))
		s.expect("SELECT id FROM landfall.public."+s.schema, "1")
	})
}

var snowflakeCases = []testCase{{"MoreDoublesThanAreHeld", moreDoublesThanAreHeld}}

// Some documents are in two rows, and one has no double.
func moreDoublesThanAreHeld(s *site) {
	const documents, each = 430, 120
	want := make([][]float64, documents)
	var records []string
	for id := range want {
		var texts []string
		for x := 1.5e-30 * float64(id); id > 0 && len(texts) < each; {
			x *= 1.01
			if rounded, _ := strconv.ParseFloat(fmt.Sprintf("%.15e", x), 64); rounded != x {
				want[id], texts = append(want[id], x), append(texts, fmt.Sprint(x))
			}
		}
		records = append(records, fmt.Sprintf(`{"id":%d,"list":[%s]}`, id, strings.Join(texts, ",")))
	}
	records = append(records, records[:10]...)
	for some := range slices.Chunk(records, 100) { // which the broker takes in one batch
		s.produce(some...)
	}
	s.load(nil, clean(len(records)))
	shown := slices.Collect(strings.Lines(rig.Succeed(s, "show", "--json", s.file(nil))))
	if len(shown) != len(records) {
		s.Fatalf("%d rows were shown", len(shown))
	}
	for _, line := range shown {
		var row struct {
			ID   int
			List []float64
		}
		if s.must(json.Unmarshal([]byte(line), &row)); !slices.Equal(row.List, want[row.ID]) {
			s.Fatalf("want %v in %s", want[row.ID], line)
		}
	}
	s.expectGolden("doubles", "UNION ALL")
}

func TestLiveSnowflake(t *testing.T) {
	variable := func(name string) string { return os.Getenv("LANDFALL_SNOWFLAKE_" + name) }
	if variable("ACCOUNT") == "" {
		t.Skip("set LANDFALL_SNOWFLAKE_ACCOUNT, _USER, _TOKEN and _DATABASE to try a real account")
	}
	run(t, func(t *testing.T) *site {
		config := sf.Config{Account: variable("ACCOUNT"), User: variable("USER"), Authenticator: sf.AuthTypePat, Token: variable("TOKEN"), Database: variable("DATABASE")}
		return (&site{T: t, kind: "snowflake", schema: newSchemaName(), query: snowflakeQuery(t, config), destination: settings{
			"account": config.Account, "user": config.User, "auth": settings{"type": "access_token", "token": config.Token}, "database": config.Database,
		}}).ready()
	}, userCases, snowflakeCases)
}

func snowflakeSite(t *testing.T) (*site, *rig.Snowflake) {
	server := rig.NewSnowflake(t)
	at, _ := url.Parse(rig.NewSnowflake(t).URL) // the test's own statements come another way
	port, _ := strconv.Atoi(at.Port())
	// The user's stage is shared, and no two of its tests run at once.
	files := func() []string {
		return slices.Concat(rig.StagedInSnowflake("*/*/*.*"), rig.StagedInSnowflake("*/*/kept/*"))
	}
	earlier := files()
	return (&site{
		T: t, kind: "snowflake", schema: newSchemaName(), sent: &server.Statements,
		query: snowflakeQuery(t, sf.Config{Account: "test", User: "test", Password: "test", Protocol: "http", Host: at.Hostname(), Port: port}),
		staged: func() []string {
			return slices.DeleteFunc(files(), func(name string) bool { return slices.Contains(earlier, name) })
		},
		destination: settings{
			"account": "myorg-test", "user": "loader", "auth": settings{"type": "password", "password": "made-up-password"}, "endpoint": server.URL,
		},
	}).ready(), server
}

func snowflakeQuery(t *testing.T, config sf.Config) func(string) ([]string, error) {
	// The driver would otherwise unpack a native library, and ask the clouds' metadata services.
	for _, name := range []string{"SF_DISABLE_MINICORE", "SNOWFLAKE_DISABLE_PLATFORM_DETECTION"} {
		if err := os.Setenv(name, "true"); err != nil {
			t.Fatal(err)
		}
	}
	db := sql.OpenDB(sf.NewConnector(sf.SnowflakeDriver{}, config))
	t.Cleanup(func() { _ = db.Close() })
	return func(query string) (lines []string, err error) {
		rows, err := db.Query(query)
		if err != nil {
			return nil, err
		}
		defer rows.Close()
		columns, _ := rows.Columns()
		for rows.Next() {
			targets, cells := make([]any, len(columns)), make([][]byte, len(columns))
			for i := range targets {
				targets[i] = &cells[i]
			}
			if err := rows.Scan(targets...); err != nil {
				return nil, err
			}
			lines = append(lines, line(cells))
		}
		return lines, rows.Err()
	}
}

func line(cells [][]byte) string {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		if texts[i] = string(cell); cell == nil {
			texts[i] = "NULL"
		}
	}
	return strings.Join(texts, "|")
}
