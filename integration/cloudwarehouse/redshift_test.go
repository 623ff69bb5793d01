//go:build integration

package cloudwarehouse

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"landfall/integration/rig"
)

var redshiftCases = []testCase{
	{"SortAndDistributionKeys", sortAndDistributionKeys},
	{"PrimaryKeyAsDistKeyLetsOthersWiden", primaryKeyAsDistKeyLetsOthersWiden},
	{"DroppedLockIsMadeAgain", droppedLockIsMadeAgain},
	{"RescuedValuesThatAddUpMakeADeadLetter", rescuedValuesAddUp},
}

func TestRedshift(t *testing.T) {
	t.Parallel()
	cluster := rig.OwnRedshiftCluster(t)
	run(t, func(t *testing.T) *site {
		server := cluster.Redshift(t)
		return (&site{
			T: t, kind: "redshift", schema: newSchemaName(), sent: &server.Statements, staged: filesIn(t, server.Stage),
			query:       redshiftQuery(t, "postgres://postgres@"+cluster.Redshift(t).Addr+"/dev"),
			destination: settings{"url": "redshift://postgres@" + server.Addr + "/dev", "iam_role": rig.RedshiftRole, "stage": stageIn(server.Stage)},
		}).ready()
	}, userCases, standInCases, redshiftCases, []testCase{
		{"CheckNamesThePrivilege", checkNamesThePrivilege},
		{"StandInRefusesWhatRedshiftDoes", standInRefuses},
	})
}

func TestLiveRedshift(t *testing.T) {
	variable := func(name string) string { return os.Getenv("LANDFALL_REDSHIFT_" + name) }
	if variable("URL") == "" {
		t.Skip("set LANDFALL_REDSHIFT_URL, _IAM_ROLE and _STAGE, and an AWS key pair, to try a real cluster")
	}
	run(t, func(t *testing.T) *site {
		login := settings{
			"access_key_id": os.Getenv("AWS_ACCESS_KEY_ID"), "secret_access_key": os.Getenv("AWS_SECRET_ACCESS_KEY"), "session_token": os.Getenv("AWS_SESSION_TOKEN"),
		}
		return (&site{T: t, kind: "redshift", schema: newSchemaName(), query: redshiftQuery(t, variable("URL")), destination: settings{
			"url": variable("URL"), "iam_role": variable("IAM_ROLE"), "stage": settings{"location": variable("STAGE"), "s3": login},
		}}).ready()
	}, userCases, redshiftCases)
}

func redshiftQuery(t *testing.T, url string) func(string) ([]string, error) {
	ctx := context.Background() // the schema is dropped after the test's own has ended
	conn, err := pgconn.Connect(ctx, url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close(ctx) })
	return func(query string) (lines []string, err error) {
		results, err := conn.Exec(ctx, query).ReadAll()
		for _, result := range results {
			for _, row := range result.Rows {
				lines = append(lines, line(row))
			}
		}
		return lines, err
	}
}

func sortAndDistributionKeys(s *site) {
	keys := `SELECT attname, attsortkeyord, attisdistkey FROM pg_attribute WHERE attrelid = '{}.orders'::regclass AND (attsortkeyord > 0 OR attisdistkey) ORDER BY 2`
	s.destination["sort_key"], s.destination["dist_key"] = "Country, at", "customer"
	s.produce(`{"customer":1,"country":"de"}`)
	s.load(nil, clean(1))
	s.expect(keys, "customer|0|t")

	// The column of a key cannot be swapped for a wider one.
	s.produce(`{"customer":1.5,"at":"2025-02-03T04:05:06Z"}`)
	s.load(nil, rig.Counts{Read: 1, Loaded: 1, Rows: 1, Rescued: 1})
	s.expect(keys, "customer|0|t", "country|1|f", "at|2|f")

	s.destination["strategy"] = "replace"
	s.load(nil, clean(2))
	s.expect(keys, "customer|0|t", "country|1|f", "at|2|f")
	s.expectGolden("keys", "SORTKEY|DISTKEY")
}

func primaryKeyAsDistKeyLetsOthersWiden(s *site) {
	s.destination["dist_key"] = "id"
	for _, value := range []string{"1", "1.5"} {
		s.produce(`{"id":1,"n":` + value + `}`)
		s.load(settings{"primary_key": "id"}, clean(1))
	}
	s.expect("SELECT id, n FROM {}.orders", "1|1.5")
}

func droppedLockIsMadeAgain(s *site) {
	s.produce(`{"id":1}`)
	s.load(nil, clean(1))
	s.sql("DROP TABLE {}." + s.sql("SELECT tablename FROM pg_tables WHERE schemaname = '" + s.schema + "' AND tablename LIKE '%_lock_%'")[0])
	s.produce(`{"id":2}`)
	s.load(nil, clean(1))
}

func checkNamesThePrivilege(s *site) {
	user, owner := s.schema, s.destination["url"].(string)
	s.produce(`{"id":1}`)
	s.sql("CREATE USER " + user + "; GRANT USAGE ON SCHEMA " + s.schema + " TO " + user + "; CREATE TABLE {}.orders (id BIGINT); GRANT SELECT ON {}.orders TO " + user)
	s.destination["url"] = strings.Replace(owner, "postgres@", user+"@", 1)
	s.refuse("check", nil, "lacks INSERT on the table")
	s.refuse("load", nil, "lacks INSERT on the table")
	s.sql("GRANT INSERT ON {}.orders TO " + user)
	s.refuse("check", nil, "lacks CREATE on the schema")
	s.sql("GRANT CREATE ON SCHEMA " + s.schema + " TO " + user)
	s.refuse("check", nil, "or ALTER on it") // to add Landfall's own columns
	plain := settings{"kafka_columns": false}
	rig.Succeed(s, "check", s.file(plain))
	s.destination["strategy"] = "replace"
	s.refuse("check", plain, "lacks ownership of the table")

	// Truncating needs no ownership, and keeps the grants.
	s.destination["strategy"] = "truncate"
	s.refuse("check", plain, "lacks UPDATE on the table")
	s.sql("GRANT UPDATE, DELETE ON {}.orders TO " + user + "; INSERT INTO {}.orders VALUES (7)")
	s.load(plain, clean(1))
	s.expect("SELECT id, has_table_privilege('"+user+"', '{}.orders', 'DELETE') FROM {}.orders", "1|t")

	s.destination["url"], s.destination["strategy"] = owner, "replace"
	s.sql("CREATE VIEW {}.recent AS SELECT id FROM {}.orders")
	s.refuse("check", plain, "a view is bound to it")

	delete(s.destination, "strategy")
	s.destination["iam_role"] = strings.Replace(rig.RedshiftRole, "copy", "other", 1)
	s.refuse("check", plain, "not authorized to assume", "iam_role")
	s.produce(`{"id":2}`)
	s.refuse("load", plain, "not authorized to assume", "iam_role")
	s.expectStaged(0)
	s.destination["iam_role"] = "default"
	s.destination["stage"].(settings)["location"] = "s3://" + rig.Bucket + "/elsewhere"
	s.refuse("check", plain, "Access Denied", "s3:GetObject")
}

// standInRefuses shows that the other tests would notice SQL that only PostgreSQL has.
func standInRefuses(s *site) {
	s.sql(`CREATE TABLE {}.t (s VARCHAR(3), n INTEGER, j SUPER) DISTKEY (n); INSERT INTO {}.t VALUES ('a', 1, NULL)`)
	s.expect(`SELECT COUNT(*) FROM {}.t WHERE s = 'a  '`, "1")
	for _, statement := range []string{
		`INSERT INTO {}.t (s) VALUES ('éé')`, `INSERT INTO {}.t (n) VALUES (2) RETURNING n`, `SELECT * FROM {}.t FOR UPDATE`,
		`ALTER TABLE {}.t ALTER COLUMN n TYPE BIGINT`, `ALTER TABLE {}.t ADD COLUMN a INT, ADD COLUMN b INT`, `ALTER TABLE {}.t DROP COLUMN n`,
		`ALTER TABLE {}.t ADD COLUMN b JSONB`, `TRUNCATE {}.t`, `SET lock_timeout TO 1`, `SELECT '` + strings.Repeat("x", 65536) + `'`,
		`SELECT JSON_PARSE('{"a":1,"a":2}')`, `COPY {}.t FROM 's3://lake/x' IAM_ROLE default FORMAT AS PARQUET`,
	} {
		s.sql("BEGIN")
		if _, err := s.query(strings.ReplaceAll(statement, "{}.", s.schema+".")); err == nil {
			s.Errorf("%.80s was taken", statement)
		}
		s.sql("ROLLBACK")
	}
}

// Each update rescues 40 kB, and _rescued holds 65,535 bytes.
func rescuedValuesAddUp(s *site) {
	cdc := settings{"cdc": "mongodb"}
	insert := func(id int) string {
		return fmt.Sprintf(`{"operationType":"insert","fullDocument":{"_id":%d,"a":1,"b":1}}`, id)
	}
	update := func(field string) string {
		return fmt.Sprintf(`{"operationType":"update","documentKey":{"_id":1},"updateDescription":{"updatedFields":{%q:%q}}}`, field, strings.Repeat("x", 40_000))
	}
	s.produce(insert(1))
	s.load(cdc, clean(1))
	s.produce(update("a"), update("b"), insert(2))
	if counts := rig.Load(s, s.file(cdc)); counts.DeadLetters != 1 {
		s.Fatalf("load reported %+v", counts)
	}
	s.expect("SELECT COUNT(*) FROM {}.orders", "2")
	rig.Succeed(s, "audit", "--deep", s.file(cdc))
}
