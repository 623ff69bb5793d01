//go:build integration

package integration

import (
	"crypto/rand"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"landfall/integration/rig"
)

const tokenLife = 5 * time.Second

// A tokenGate hands out short-lived tokens, and lets a request through to the store only with one.
type tokenGate struct {
	site *rig.Site
	next http.Handler
	sas  string // takes the token's place for Azurite
	ends sync.Map
}

func (g *tokenGate) issue(token string) time.Time {
	end := time.Now().Add(tokenLife)
	g.ends.Store(token, end)
	return end
}

var (
	stsToken = regexp.MustCompile(`<SessionToken>(.*?)</`)
	stsEnd   = regexp.MustCompile(`<Expiration>.*?</`)
)

func (g *tokenGate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case strings.HasSuffix(r.URL.Path, "openid-configuration"):
		tenant := "https://" + r.Host + "/tenant"
		_ = json.NewEncoder(w).Encode(map[string]string{
			"token_endpoint": tenant + "/token", "authorization_endpoint": tenant + "/authorize", "issuer": tenant + "/v2.0"})
	case strings.HasSuffix(r.URL.Path, "/token"):
		token := rand.Text()
		g.issue(token)
		_ = json.NewEncoder(w).Encode(map[string]any{"access_token": token, "token_type": "Bearer", "expires_in": tokenLife.Seconds()})
	case r.URL.Path == "/": // MinIO hands out a role, whose life is cut short here
		answer := httptest.NewRecorder()
		g.next.ServeHTTP(answer, r)
		body := answer.Body.String()
		if m := stsToken.FindStringSubmatch(body); m != nil {
			body = stsEnd.ReplaceAllString(body, "<Expiration>"+g.issue(m[1]).UTC().Format(time.RFC3339)+"</")
		}
		w.WriteHeader(answer.Code)
		_, _ = fmt.Fprint(w, body)
	default:
		g.admit(w, r)
	}
}

func (g *tokenGate) admit(w http.ResponseWriter, r *http.Request) {
	token, bearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !bearer {
		token = r.Header.Get("X-Amz-Security-Token")
	}
	if end, ok := g.ends.Load(token); !ok || time.Now().After(end.(time.Time)) {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	if g.sas != "" {
		r.Header.Del("Authorization")
		r.URL.RawQuery = strings.TrimPrefix(r.URL.RawQuery+"&"+g.sas, "&")
	}
	g.next.ServeHTTP(w, r)
}

// login serves the gate, and returns the settings and variables of a client that needs its tokens.
func (g *tokenGate) login(t *testing.T) (flags, env []string) {
	server := httptest.NewTLSServer(g)
	t.Cleanup(server.Close)
	elsewhere := g.site.Via(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("a request went to %s", r.Host) }))
	authority := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	env = []string{"SSL_CERT_FILE=" + authority, "HTTPS_PROXY=" + elsewhere.URL, "KEY=" + rig.ServiceAccount(server.URL+"/token")}
	switch g.site.Cloud {
	case rig.MinIO:
		return rig.Settings("s3.endpoint="+server.URL, "s3.region="+rig.Region, "s3.access_key_id="+rig.Account, "s3.secret_access_key="+rig.Key,
			"s3.role_arn=arn:aws:iam::123456789012:role/loader", "s3.external_id=outside"), env
	case rig.Azurite:
		g.sas = signature(t, g.site)
		return rig.Settings("azure.endpoint="+server.URL+"/"+rig.Account, "azure.login_url="+server.URL,
			"azure.tenant_id=tenant", "azure.client_id=client", "azure.client_secret=secret"), env
	}
	return rig.Settings("gcs.endpoint="+server.URL, "gcs.credentials=${KEY}"), env
}

func TestStoreTokensAreRenewed(t *testing.T) {
	inEachCloud(t, func(t *testing.T, cloud *rig.Cloud) {
		site := cloud.Site(t)
		p, gate := pipelineTo(t, site, 1), &tokenGate{site: site, next: site.Proxy()}
		var env []string
		p.flags, env = gate.login(t)
		worker := rig.StartWith(t, env, p.args("stream", "--verbose", "--set", "flush.interval=50ms")...)
		land := func(n int) {
			p.produce(fmt.Sprintf(`{"n":%d}`, n))
			rig.Eventually(t, "the record lands", func() bool {
				p.expectRunning(worker)
				return strings.Count(worker.Stderr(), "committed") >= n
			})
		}
		land(1)
		time.Sleep(tokenLife)
		land(2)
		p.stop(worker)
		expectAt(t, site, "select n from t order by n", `{"n":1}`, `{"n":2}`)
		if strings.Contains(worker.Stderr(), "status 401") {
			t.Errorf("an old token made an outage:\n%s", worker.Stderr())
		}
	})
}
