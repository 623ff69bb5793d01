//go:build integration

package integration

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"landfall/integration/rig"
	"landfall/internal/dest"
	"landfall/internal/dest/desttest"
	"landfall/internal/dest/iceberg"
	"landfall/internal/dest/iceberg/catalog"
	"landfall/internal/option"
	"landfall/internal/store/locate"
)

func optionsOf(i *rig.Iceberg, store locate.Options) iceberg.Options {
	return iceberg.Options{Table: i.Name, Store: store,
		Catalog: catalog.Options{Type: i.Catalog["type"], URL: option.Secret(i.Catalog["uri"]), Name: i.Catalog["name"]}}
}

// The catalog chooses the location, and the namespace has two levels.
func TestIcebergConformsInREST(t *testing.T) {
	t.Parallel()
	desttest.Run(t, func(t *testing.T) desttest.Open {
		options := optionsOf(rig.IcebergInREST(t), locate.Options{})
		options.Table = "outer." + options.Table
		return func(pipeline string) dest.Table {
			table, err := iceberg.Open(t.Context(), options, pipeline, nil)
			if err != nil {
				t.Fatal(err)
			}
			return table
		}
	})
}

func TestIcebergCatalogsListTheirNamespaces(t *testing.T) {
	t.Parallel()
	for _, place := range []func(testing.TB) *rig.Iceberg{rig.IcebergInSQLite, rig.IcebergInPostgres, rig.IcebergInREST, rig.IcebergInGlue} {
		i := place(t)
		i.Python(t, `catalog.create_namespace(name.split(".")[0])`)
		o := optionsOf(i, locate.Options{})
		o.Store.S3.AccessKeyID, o.Store.S3.SecretAccessKey, o.Store.S3.Region = rig.Account, option.Secret(rig.Key), rig.Region
		if names, err := o.Choices(t.Context(), "table"); !slices.Contains(names, strings.TrimSuffix(i.Name, "orders")) {
			t.Errorf("%s: %q, %v", o.Catalog.Type, names, err)
		}
	}
}

func TestIcebergInGlue(t *testing.T) {
	site := rig.MinIO.Site(t)
	b := bergOf(newPipeline(t, 1), rig.IcebergInGlue(t).In(site), site.Flags()...)
	b.put(`{"id":1,"o":{"l":[1]}}`)
	b.Python(t, `table().append(rows("select 100::bigint as id"))`)
	b.put(`{"id":2,"new":"2025-01-01T00:00:00Z"}`)
	b.expect("select id from t order by id", ids(1, 2, 100)...)
	b.Python(t, `columns = catalog.glue.get_table(DatabaseName=name.split(".")[0], Name="orders")["Table"]["StorageDescriptor"]["Columns"]`,
		`assert {"id": "bigint", "o": "struct<l:array<bigint>>", "new": "timestamp"}.items() <= {c["Name"]: c["Type"] for c in columns}.items(), columns`)
}

func TestIcebergInEachStore(t *testing.T) {
	inEachCloud(t, func(t *testing.T, cloud *rig.Cloud) {
		site := cloud.Site(t)
		b := bergOf(pipelineOn(t, rig.SharedKafka(t), 1), rig.IcebergInSQLite(t).In(site), slices.Concat(site.Flags(), []string{"--set", "primary_key=id"})...)
		rig.Succeed(t, b.args("check")...)
		b.put(ids(1, 2, 3)...)
		b.put(ids(2, 4)...)
		if cloud == rig.MinIO {
			b.expect("select id from t order by id", ids(1, 2, 3, 4)...)
		}
		b.command("compact")
		if shown := b.command("show", "--json"); strings.Count(shown, "\n") != 4 {
			t.Errorf("show printed:\n%s", shown)
		}
	})
}

func (b *berg) storm(kills int) {
	read := func() ([]rig.Row, error) {
		return rig.PyIceberg.Try(b.Location(), "select _kafka_partition as p, _kafka_offset as o, n from t")
	}
	b.pipeline.storm(kills, landing{func() int { return len(b.stored(".parquet")) }, []outsideReader{{"PyIceberg", read}}})
	b.expectNoFileTwice()
}

func (b *berg) expectNoFileTwice() {
	if files := slices.Sorted(slices.Values(b.Planned(b.t, "true"))); len(slices.Compact(slices.Clone(files))) != len(files) {
		b.t.Errorf("a file is live twice: %q", files)
	}
}

func TestIcebergKilledAndFrozenWorkersLoseAndDoubleNothing(t *testing.T) {
	t.Parallel()
	for name, place := range map[string]func(testing.TB) *rig.Iceberg{"postgres": rig.IcebergInPostgres, "rest": rig.IcebergInREST} {
		t.Run(name, func(t *testing.T) { newBerg(t, place, crashPartitions).storm(max(1, *crashKills/5)) })
	}
}

// No worker is frozen here: one that holds SQLite's lock holds up all others.
func TestIcebergWorkerKilledDuringACommitToSQLite(t *testing.T) {
	b := newBerg(t, rig.IcebergInSQLite, 2)
	workers := []*rig.Process{b.stream(), b.stream()}
	for n := 0; n < 20; n += 4 {
		lists, records := len(b.stored(".avro")), numbered(n, n+4)
		for i := range records {
			records[i].Partition = int32(i % 2)
		}
		b.send(rig.Batch{Records: records})
		for deadline := time.Now().Add(5 * time.Second); len(b.stored(".avro")) == lists && time.Now().Before(deadline); {
			time.Sleep(200 * time.Microsecond)
		}
		b.expectRunning(workers...)
		workers[n/4%2].Kill()
		workers[n/4%2] = b.stream()
	}
	rig.Eventually(t, "the table has 20 rows", func() bool {
		b.expectRunning(workers...)
		rows, _ := rig.PyIceberg.Try(b.Location(), "select n from t")
		return len(rows) >= 20
	})
	for _, w := range workers {
		w.Kill()
	}
	b.load(clean(0))
	b.expect("select count(*) as n, count(distinct n) as different from t", `{"n":20,"different":20}`)
	b.expectNoFileTwice()
}

// via has Landfall, and no reader, reach the catalog through a handler.
func (b *berg) via(handler http.HandlerFunc) {
	b.flags = append(b.flags, rig.Settings("catalog.url="+rig.Serve(b.t, handler))...)
}

func isCommit(r *http.Request) bool {
	return r.Method == http.MethodPost && strings.Contains(r.URL.Path, "/tables/")
}

func TestIcebergRecognisesCommitsWhoseRepliesWereLost(t *testing.T) {
	b := newBerg(t, rig.IcebergInREST, 1)
	proxy := rig.IcebergREST(t).Proxy()
	var commits atomic.Int32
	b.via(func(w http.ResponseWriter, r *http.Request) {
		answer := httptest.NewRecorder()
		if proxy.ServeHTTP(answer, r); !isCommit(r) || answer.Code != http.StatusOK {
			w.WriteHeader(answer.Code)
			_, _ = answer.Body.WriteTo(w)
			return
		}
		switch commits.Add(1) % 3 {
		case 0:
			http.Error(w, "as when a gateway has sent it twice", http.StatusConflict)
		case 1:
			panic(http.ErrAbortHandler)
		default:
			http.Error(w, "gateway time-out", http.StatusGatewayTimeout)
		}
	})
	for id := range 3 {
		b.put(ids(id)...)
	}
	b.expect("select id from t order by id", ids(0, 1, 2)...)
	b.Python(t, fmt.Sprintf("assert len(table().snapshots()) == %d >= 3", commits.Load()))
}

// doorman hands out passes that last two seconds.
type doorman struct {
	mu   sync.Mutex
	ends map[string]time.Time
}

func (d *doorman) issue(pass string) time.Time {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.ends[pass] = time.Now().Add(2 * time.Second)
	return d.ends[pass]
}

func (d *doorman) admits(pass string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return time.Now().Before(d.ends[pass])
}

func TestIcebergRenewsTokensAndVendedCredentials(t *testing.T) {
	site, tokens := rig.MinIO.Site(t), &doorman{ends: map[string]time.Time{}}
	b := bergOf(newPipeline(t, 1), rig.IcebergInREST(t).In(site), rig.Settings("catalog.client_id=loader", "catalog.client_secret=open-sesame")...)
	var logins atomic.Int32
	var used sync.Map // session tokens
	toStore := site.Proxy()
	store := site.Via(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		used.Store(r.Header.Get("X-Amz-Security-Token"), true)
		toStore.ServeHTTP(w, r)
	}))
	toCatalog := rig.IcebergREST(t).Proxy()
	toCatalog.ModifyResponse = vend(store) //nolint:bodyclose // it returns a hook, and no response
	b.via(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/v1/oauth/tokens" && r.FormValue("client_secret") == "open-sesame":
			token := fmt.Sprint("pass-", logins.Add(1))
			tokens.issue(token)
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"access_token":%q,"token_type":"bearer","expires_in":2}`, token)
		case tokens.admits(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")):
			toCatalog.ServeHTTP(w, r)
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	worker, sent := b.stream(), 0
	rig.Eventually(t, "three tokens and three key pairs have been used", func() bool {
		b.expectRunning(worker)
		b.produce(ids(sent)...)
		keys := 0
		for range used.Range {
			keys++
		}
		sent++
		time.Sleep(200 * time.Millisecond)
		return logins.Load() >= 3 && keys >= 3
	})
	b.stop(worker)
	rig.Load(t, b.args()...)
	b.expect("select count(*) as n from t", fmt.Sprintf(`{"n":%d}`, sent))
	if log := worker.Stderr(); strings.Contains(log, "open-sesame") || strings.Contains(log, "pass-") {
		t.Errorf("a secret was logged:\n%s", log)
	}
	b.expectRefusal(rig.Start(t, append(b.args("load"), rig.Settings("catalog.client_secret=wrong")...)...).Wait(t), "log in", "client_secret")
}

// vend adds temporary keys of MinIO's to the catalog's answers, and says that they last two seconds.
func vend(store *rig.Site) func(*http.Response) error {
	roles := sts.New(sts.Options{BaseEndpoint: new("http://" + store.Addr), Region: rig.Region,
		Credentials: credentials.NewStaticCredentialsProvider(rig.Account, rig.Key, "")})
	return func(r *http.Response) error {
		if r.StatusCode != http.StatusOK || !strings.Contains(r.Request.URL.Path, "/tables") || r.Request.Header.Get("X-Iceberg-Access-Delegation") != "vended-credentials" {
			return nil
		}
		defer r.Body.Close()
		var answer map[string]json.RawMessage
		if err := json.NewDecoder(r.Body).Decode(&answer); err != nil {
			return err
		}
		role, err := roles.AssumeRole(r.Request.Context(), &sts.AssumeRoleInput{RoleArn: new("arn:aws:iam::123456789012:role/loader"), RoleSessionName: new("catalog")})
		if err != nil {
			return err
		}
		answer["config"], _ = json.Marshal(map[string]string{"s3.endpoint": store.Endpoint(), "client.region": rig.Region})
		answer["storage-credentials"], _ = json.Marshal([]map[string]any{{"prefix": store.Location, "config": map[string]any{
			"s3.access-key-id": role.Credentials.AccessKeyId, "s3.secret-access-key": role.Credentials.SecretAccessKey, "s3.session-token": role.Credentials.SessionToken,
			"s3.session-token-expires-at-ms": strconv.FormatInt(time.Now().Add(2*time.Second).UnixMilli(), 10),
		}}})
		body, err := json.Marshal(answer)
		r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), -1
		r.Header.Del("Content-Length")
		return err
	}
}
