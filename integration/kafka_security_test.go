//go:build integration

package integration

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"landfall/integration/rig"
)

const (
	kafkaPassword      = "right-Pa55word"
	kafkaWrongPassword = "wrong-Pa55word"
	kafkaTokenLife     = 3 * time.Second
)

func kafkaMust(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// kafkaFile writes a file into a folder of its own, and returns its path.
func kafkaFile(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	kafkaMust(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// kafkaPipeline writes a pipeline file with these source settings, and returns it and its table.
func kafkaPipeline(t *testing.T, brokers, source string) (file, table string) {
	file = kafkaFile(t, "pipeline.yaml", fmt.Sprintf("source: {brokers: %q, %s}\nflush: {interval: 200ms}\ndestination: {type: delta, location: table}\n", brokers, source))
	return file, filepath.Join(filepath.Dir(file), "table")
}

// kafkaAwaitRows waits until an outside reader finds n rows in a table.
func kafkaAwaitRows(t *testing.T, p *rig.Process, table string, n int) {
	t.Helper()
	rig.Eventually(t, fmt.Sprint(n, " rows"), func() bool {
		if p.Exited() {
			t.Fatalf("landfall ended:\n%s", p.Stderr())
		}
		rows, err := rig.DeltaRS.Try(table, "select _kafka_offset from t")
		return err == nil && len(rows) == n
	})
}

// tokenServer is an OAuth server that signs short-lived tokens for one client.
type tokenServer struct {
	*httptest.Server
	key *ecdsa.PrivateKey

	mu     sync.Mutex
	issued []string
}

func newTokenServer(t *testing.T) *tokenServer {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	kafkaMust(t, err)
	s := &tokenServer{key: key}
	s.Server = httptest.NewServer(s)
	t.Cleanup(s.Close)
	return s
}

func (s *tokenServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	encode := base64.RawURLEncoding.EncodeToString
	w.Header().Set("Content-Type", "application/json")
	if r.URL.Path == "/keys" {
		point, _ := s.key.PublicKey.Bytes()
		fmt.Fprintf(w, `{"keys":[{"kty":"EC","crv":"P-256","kid":"k","use":"sig","x":%q,"y":%q}]}`, encode(point[1:33]), encode(point[33:]))
		return
	}
	if id, secret, _ := r.BasicAuth(); id != "me" || secret != kafkaPassword || r.FormValue("scope") != "kafka" {
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprintf(w, `{"error":"invalid_client","error_description":"%s is not the secret"}`, r.FormValue("client_secret"))
		return
	}
	audience := strings.TrimPrefix(r.URL.Path, "/token/")
	claims, _ := json.Marshal(map[string]any{"sub": "me", "iss": "tests", "aud": audience, "scope": "kafka", "iat": time.Now().Unix(), "exp": time.Now().Add(kafkaTokenLife).Unix() + 1})
	token := encode([]byte(`{"alg":"ES256","kid":"k"}`)) + "." + encode(claims)
	sum := sha256.Sum256([]byte(token))
	left, right, _ := ecdsa.Sign(rand.Reader, s.key, sum[:])
	token += "." + encode(append(left.FillBytes(make([]byte, 32)), right.FillBytes(make([]byte, 32))...))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.issued = append(s.issued, token)
	fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer","expires_in":%d}`, token, kafkaTokenLife/time.Second)
}

func (s *tokenServer) tokens() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.issued
}

// securedKafka is a broker with a listener for each way of connecting, and a topic of two records.
type securedKafka struct {
	*rig.Kafka
	certs  rig.Certs
	oauth  *tokenServer
	topic  string
	secure string // the tls setting that trusts it
}

func newSecuredKafka(t *testing.T) *securedKafka {
	certs, err := rig.WriteCerts(t.TempDir())
	kafkaMust(t, err)
	s := &securedKafka{certs: certs, oauth: newTokenServer(t), secure: fmt.Sprintf("tls: {ca_file: %q}", certs.CA)}
	const modules = "org.apache.kafka.common.security."
	properties := certs.Properties()
	for name, value := range map[string]string{
		"plain.sasl.enabled.mechanisms":        "PLAIN",
		"plain.plain.sasl.jaas.config":         modules + `plain.PlainLoginModule required user_me="` + kafkaPassword + `" user_guest="` + kafkaPassword + `";`,
		"scram.sasl.enabled.mechanisms":        "SCRAM-SHA-256,SCRAM-SHA-512",
		"scram.scram-sha-256.sasl.jaas.config": modules + "scram.ScramLoginModule required;",
		"scram.scram-sha-512.sasl.jaas.config": modules + "scram.ScramLoginModule required;",
		"mutual.ssl.client.auth":               "required",

		"oauth.sasl.enabled.mechanisms":                        "OAUTHBEARER",
		"oauth.oauthbearer.sasl.jaas.config":                   modules + "oauthbearer.OAuthBearerLoginModule required;",
		"oauth.oauthbearer.sasl.server.callback.handler.class": modules + "oauthbearer.OAuthBearerValidatorCallbackHandler",
		"oauth.oauthbearer.connections.max.reauth.ms":          "3600000", // ends a session when its token expires
	} {
		properties["listener.name."+name] = value
	}
	properties["sasl.oauthbearer.jwks.endpoint.url"] = s.oauth.URL + "/keys"
	properties["sasl.oauthbearer.expected.audience"] = "kafka"
	properties["sasl.oauthbearer.expected.issuer"] = "tests"
	properties["sasl.oauthbearer.clock.skew.seconds"] = "0"
	properties["authorizer.class.name"] = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"
	properties["super.users"] = "User:ANONYMOUS;User:me;User:CN=client"
	s.Kafka = rig.OwnKafka(t, rig.KafkaOptions{
		Listeners:  map[string]string{"PLAIN": "SASL_PLAINTEXT", "SCRAM": "SASL_SSL", "TLS": "SSL", "MUTUAL": "SSL", "OAUTH": "SASL_SSL"},
		Properties: properties,
		Format:     []string{"--add-scram", "SCRAM-SHA-256=[name=me,password=" + kafkaPassword + "]", "--add-scram", "SCRAM-SHA-512=[name=me,password=" + kafkaPassword + "]"},
		Java:       []string{"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls=" + s.oauth.URL + "/keys"},
	})
	s.topic = s.Topic(t, 1)
	s.Produce(t, s.topic, `{"n":1}`, `{"n":2}`)
	return s
}

func (s *securedKafka) byToken(audience, secret string) string {
	return fmt.Sprintf("%s, auth: {type: oauth, token_url: %q, client_id: me, client_secret: %s, scope: kafka, logical_cluster: lkc-1, identity_pool: pool-1}",
		s.secure, s.oauth.URL+"/token/"+audience, secret)
}

func byPassword(kind, user, password string) string {
	return fmt.Sprintf("auth: {type: %s, username: %s, password: %s}", kind, user, password)
}

// hunt fails the test if a password, a token or the client's key is in a run's output or in the table's files.
func (s *securedKafka) hunt(t *testing.T, table string, results ...rig.Result) {
	t.Helper()
	places := map[string]string{}
	for i, r := range results {
		places[fmt.Sprint("the output of run ", i)] = r.Stdout + r.Stderr
	}
	_ = filepath.WalkDir(table, func(path string, _ fs.DirEntry, _ error) error {
		data, _ := os.ReadFile(path) // folders, and a table that was never made, hold nothing
		places[path] = path + string(data)
		return nil
	})
	key, err := os.ReadFile(s.certs.ClientKey)
	kafkaMust(t, err)
	for _, secret := range append([]string{kafkaPassword, kafkaWrongPassword, strings.Split(string(key), "\n")[2]}, s.oauth.tokens()...) {
		for place, text := range places {
			if strings.Contains(text, secret) {
				t.Errorf("%s holds the secret %s", place, secret)
			}
		}
	}
}

func TestKafkaSecurity(t *testing.T) {
	t.Parallel()
	s := newSecuredKafka(t)
	t.Run("every login loads", s.everyLoginLoads)
	t.Run("every mistake is named", s.everyMistakeIsNamed)
	t.Run("client properties", s.clientPropertiesLoad)
	t.Run("permissions", s.permissionsAreChecked)
	t.Run("tokens expire mid-stream", s.tokensAreRenewed)
}

func (s *securedKafka) everyLoginLoads(t *testing.T) {
	key, err := os.ReadFile(s.certs.ClientKey)
	kafkaMust(t, err)
	for _, c := range []struct{ listener, source string }{
		{"PLAIN", byPassword("plain", "me", kafkaPassword)},
		{"SCRAM", s.secure + ", " + byPassword("scram-sha-256", "me", kafkaPassword)},
		{"SCRAM", s.secure + ", " + byPassword("scram-sha-512", "me", kafkaPassword)},
		{"TLS", s.secure},
		{"MUTUAL", fmt.Sprintf("tls: {ca_file: %q, cert_file: %q, key: %q}", s.certs.CA, s.certs.ClientCert, key)},
		{"OAUTH", s.byToken("kafka", kafkaPassword)},
	} {
		file, table := kafkaPipeline(t, s.Listeners[c.listener], fmt.Sprintf("topics: [%s], group: g-%s, %s", s.topic, rand.Text(), c.source))
		var results []rig.Result
		for _, command := range [][]string{{"check"}, {"check", "--json"}, {"preview"}, {"load", "-v"}, {"show", "--json"}} {
			r := rig.Run(t, append(command, file)...)
			if results = append(results, r); r.Status != 0 {
				t.Fatalf("%s on %s:\n%s%s", command, c.listener, r.Stdout, r.Stderr)
			}
		}
		rig.DeltaRS.Expect(t, table, "select n from t order by n", `{"n":1}`, `{"n":2}`)
		s.hunt(t, table, results...)
	}
}

func (s *securedKafka) everyMistakeIsNamed(t *testing.T) {
	other, err := rig.WriteCerts(t.TempDir())
	kafkaMust(t, err)
	scram := func(password string) string { return s.secure + ", " + byPassword("scram-sha-512", "me", password) }
	for _, c := range []struct{ step, brokers, source, want string }{
		{"login", s.Listeners["PLAIN"], byPassword("plain", "me", kafkaWrongPassword), "refused the PLAIN login"},
		{"login", s.Listeners["SCRAM"], scram(kafkaWrongPassword), "refused the SCRAM-SHA-512 login"},
		{"login", s.Listeners["OAUTH"], s.byToken("kafka", kafkaWrongPassword), "401 invalid_client"},
		{"login", s.Listeners["OAUTH"], s.byToken("elsewhere", kafkaPassword), "refused the OAUTHBEARER login"},
		{"login", s.Listeners["PLAIN"], "tls: false", "requires a login"},
		{"login", s.Listeners["SCRAM"], s.secure + ", " + byPassword("plain", "me", kafkaPassword), "SCRAM-SHA-512"},
		{"login", s.Listeners["TLS"], scram(kafkaPassword), "takes no SASL login"},
		{"TLS", s.Listeners["TLS"], "tls: false", "requires TLS"},
		{"TLS", s.Listeners["SCRAM"], byPassword("scram-sha-512", "me", kafkaPassword), "requires TLS"},
		{"TLS", s.Addr, s.secure, "does not speak TLS"},
		{"TLS", s.Listeners["TLS"], "tls: true", "tls.ca_file"},
		{"TLS", strings.Replace(s.Listeners["TLS"], "127.0.0.1", "localhost", 1), s.secure, "localhost"},
		{"TLS", s.Listeners["MUTUAL"], s.secure, "tls.cert_file"},
		{"TLS", s.Listeners["MUTUAL"], fmt.Sprintf("tls: {ca_file: %q, cert_file: %q, key_file: %q}", s.certs.CA, other.ClientCert, other.ClientKey), "tls.cert_file"},
	} {
		// Were a mistake taken for an outage, these runs would never end.
		file, table := kafkaPipeline(t, c.brokers, fmt.Sprintf("topics: [%s], retries: -1, %s", s.topic, c.source))
		for command, want := range map[string][]string{"check": {"FAILED  " + c.step, c.want}, "stream": {c.want}} {
			r := rig.Start(t, command, file).Wait(t)
			if s.hunt(t, table, r); r.Status != 1 || slices.ContainsFunc(want, func(w string) bool { return !strings.Contains(r.Stdout+r.Stderr, w) }) {
				t.Fatalf("%s with %s: status %d, and no %q in:\n%s%s", command, c.source, r.Status, want, r.Stdout, r.Stderr)
			}
		}
	}
}

func (s *securedKafka) clientPropertiesLoad(t *testing.T) {
	dir := t.TempDir()
	for _, kind := range []string{"JKS", "PKCS12"} {
		store := filepath.Join(dir, kind)
		if out, err := rig.Command("keytool", "-importcert", "-noprompt", "-file", s.certs.CA, "-keystore", store, "-storetype", kind, "-storepass", kafkaPassword).CombinedOutput(); err != nil {
			t.Fatalf("keytool: %v: %s", err, out)
		}
		file := kafkaFile(t, "client.properties", fmt.Sprintf("\ufeffbootstrap.servers=%s\r\nsecurity.protocol=SASL_SSL\r\nsasl.mechanism=SCRAM-SHA-256\r\nacks=all\r\n"+
			"sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required \\\r\n  username=\"me\" password=%q;\r\n"+
			"ssl.truststore.location=%s\r\nssl.truststore.password=%[2]s\r\n", s.Listeners["SCRAM"], kafkaPassword, store))
		s.loadsTwo(t, "-F", file)
	}
	s.loadsTwo(t, "-b", s.Listeners["MUTUAL"], "-X", "security.protocol=ssl", "-X", "ssl.ca.location="+s.certs.CA,
		"-X", "ssl.certificate.location="+s.certs.ClientCert, "-X", "ssl.key.location="+s.certs.ClientKey, "-X", "max.poll.records=1")
}

func (s *securedKafka) loadsTwo(t *testing.T, args ...string) {
	t.Helper()
	table := filepath.Join(t.TempDir(), "table")
	r := rig.Run(t, append([]string{"load", "--json", "-v", "-t", s.topic, "--to", table}, args...)...)
	if s.hunt(t, table, r); r.Status != 0 || !strings.Contains(r.Stdout, `"loaded":2,`) {
		t.Errorf("%s:\n%s%s", args, r.Stdout, r.Stderr)
	}
}

// permissionsAreChecked grants a user one permission after another.
func (s *securedKafka) permissionsAreChecked(t *testing.T) {
	file, _ := kafkaPipeline(t, s.Listeners["PLAIN"], fmt.Sprintf("topics: [%s], group: guests, %s", s.topic, byPassword("plain", "guest", kafkaPassword)))
	for _, step := range []struct {
		lacking string
		grant   *kadm.ACLBuilder
	}{
		{"on the topic", kadm.NewACLs().Topics(s.topic).Operations(kadm.OpDescribe)},
		{"read " + s.topic + "/0", kadm.NewACLs().Topics(s.topic).Operations(kadm.OpRead)},
		{"Read on the group", kadm.NewACLs().Groups("guests").Operations(kadm.OpDescribe)},
		{"Read on the group", kadm.NewACLs().Groups("guests").Operations(kadm.OpRead)},
	} {
		rig.Eventually(t, "check to ask for "+step.lacking, func() bool {
			r := rig.Run(t, "check", file)
			return r.Status == 1 && strings.Contains(r.Stdout+r.Stderr, step.lacking)
		})
		if r := rig.Run(t, "load", file); r.Status != 1 || !strings.Contains(r.Stderr, "access is denied") {
			t.Errorf("load without %s:\n%s", step.lacking, r.Stderr)
		}
		_, err := s.Admin(t).CreateACLs(t.Context(), step.grant.Allow("User:guest").ResourcePatternType(kadm.ACLPatternLiteral))
		kafkaMust(t, err)
	}
	rig.Eventually(t, "check to pass", func() bool { return rig.Run(t, "check", file).Status == 0 })
	if counts := rig.Load(t, file); counts.Loaded != 2 {
		t.Errorf("got %+v", counts)
	}
	for setting, status := range map[string]int{"notes=no prefix": 0, "source.group_prefix=team": 1} {
		r := rig.Run(t, "check", file, "--set", "source.group=", "--set", setting)
		if r.Status != status || !strings.Contains(r.Stdout+r.Stderr, "Read on the group") {
			t.Errorf("check of a stream's own group, with %s:\n%s%s", setting, r.Stdout, r.Stderr)
		}
	}
}

func (s *securedKafka) tokensAreRenewed(t *testing.T) {
	topic := s.Topic(t, 1)
	// With no retries, one dropped session would end the run.
	file, table := kafkaPipeline(t, s.Listeners["OAUTH"], fmt.Sprintf("topics: [%s], retries: 0, %s", topic, s.byToken("kafka", kafkaPassword)))
	before := len(s.oauth.tokens())
	p := rig.Start(t, "stream", "-v", file)
	for n := 1; n <= 3; n++ {
		if n > 1 {
			time.Sleep(kafkaTokenLife + time.Second)
		}
		s.Produce(t, topic, fmt.Sprintf(`{"n":%d}`, n))
		kafkaAwaitRows(t, p, table, n)
	}
	p.Signal(syscall.SIGTERM)
	r := p.Wait(t)
	if s.hunt(t, table, r); r.Status != 0 || len(s.oauth.tokens())-before < 3 {
		t.Errorf("status %d after %d tokens:\n%s", r.Status, len(s.oauth.tokens())-before, r.Stderr)
	}
}
