package kafka

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"landfall/integration/rig"
	"landfall/internal/fault"
	"landfall/internal/option"
	"landfall/internal/source"
)

const secret = "s3cr3t-pa55"

func contents(t testing.TB, path string) string {
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

// secured returns certificates and the option that has a cluster serve them.
func secured(t testing.TB, clients tls.ClientAuthType) (rig.Certs, kfake.Opt) {
	certs, err := rig.WriteCerts(t.TempDir())
	must(t, err)
	pair, err := tls.LoadX509KeyPair(certs.Server, certs.Server)
	must(t, err)
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM([]byte(contents(t, certs.CA)))
	return certs, kfake.TLS(&tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: clients, ClientCAs: pool})
}

func wantSteps(t *testing.T, c *Cluster, failing string, class error, parts ...string) {
	t.Helper()
	steps := c.Check(t.Context())
	last := steps[len(steps)-1]
	if failing == "" {
		if must(t, last.Err); len(steps) != 5 {
			t.Errorf("the steps are %v", steps)
		}
		return
	}
	if wantError(t, last.Err, class, parts...); last.Name != failing || fault.Hint(last.Err) == "" || strings.Contains(fmt.Sprint(steps), secret) {
		t.Errorf("want a remedy, no secret and a failure at %s: %v", failing, steps)
	}
}

func TestSomeBootstrapServersMayBeDown(t *testing.T) {
	t.Parallel()
	wantSteps(t, newFake(t, 1).open(func(o *Options) {
		o.Brokers = append(option.List{downAddress(t), listen(t).Addr().String()}, "PLAINTEXT://"+o.Brokers[0])
	}), "", nil)
}

func TestAWrongAddressIsExplained(t *testing.T) {
	t.Parallel()
	web := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(web.Close)
	for address, want := range map[string]string{
		downAddress(t): "cannot reach", web.Listener.Addr().String(): "does not answer as a Kafka broker", listen(t).Addr().String(): "does not answer as a Kafka broker",
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			c := newFake(t, 1).open(with(Properties{"socket.connection.setup.timeout.ms": "500"}), func(o *Options) { o.Brokers = option.List{address} })
			wantSteps(t, c, "address", source.ErrNeverReached, address, want)
		})
	}
}

func TestAnUnreachableAdvertisedAddressIsNamed(t *testing.T) {
	t.Parallel()
	f, down := newFake(t, 1), downAddress(t)
	host, port, _ := net.SplitHostPort(down)
	number, _ := strconv.Atoi(port)
	f.answer(kmsg.Metadata, func(kmsg.Request) kmsg.Response {
		return &kmsg.MetadataResponse{
			Brokers: []kmsg.MetadataResponseBroker{{Host: host, Port: int32(number)}},
			Topics:  []kmsg.MetadataResponseTopic{{Topic: new("orders"), Partitions: make([]kmsg.MetadataResponseTopicPartition, 1)}},
		}
	})
	wantSteps(t, f.open(), "address", source.ErrNeverReached, down, "advertised.listeners")
}

func TestTLS(t *testing.T) {
	t.Parallel()
	certs, serve := secured(t, tls.NoClientCert)
	f := newFake(t, 1, serve)
	using := func(settings *TLS) func(*Options) { return func(o *Options) { o.TLS = settings } }
	trusting := using(&TLS{CAFile: option.Path(certs.CA)})
	wantSteps(t, f.open(trusting), "", nil)
	wantSteps(t, f.open(using(&TLS{CA: strings.ReplaceAll(contents(t, certs.CA), "\n", " ")})), "", nil)
	wantSteps(t, f.open(using(&TLS{})), "TLS", fault.ErrFinal, "certificate", "tls.ca_file")
	brief := with(Properties{"socket.connection.setup.timeout.ms": "1000"})
	wantSteps(t, f.open(brief), "TLS", fault.ErrFinal, "requires TLS")
	wantSteps(t, newFake(t, 1).open(trusting, brief), "TLS", fault.ErrFinal, "does not speak TLS")
	wantSteps(t, f.open(trusting, func(o *Options) { o.Brokers[0] = strings.Replace(o.Brokers[0], "127.0.0.1", "localhost", 1) }), "TLS", fault.ErrFinal, "localhost")

	certs, serve = secured(t, tls.RequireAndVerifyClientCert)
	f = newFake(t, 1, serve)
	wantSteps(t, f.open(using(&TLS{CAFile: option.Path(certs.CA)})), "TLS", nil, "tls.cert_file")
	wantSteps(t, f.open(using(&TLS{CAFile: option.Path(certs.CA), CertFile: option.Path(certs.ClientCert), Key: option.Secret(contents(t, certs.ClientKey))})), "", nil)
}

func as(login Auth) func(*Options) { return func(o *Options) { o.Auth = &login } }

func TestPasswords(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{authPlain, authScram256, authScram512} {
		f := newFake(t, 1, kfake.EnableSASL(), kfake.Superuser(strings.ToUpper(kind), "me", "right"))
		wantSteps(t, f.open(as(Auth{Type: kind, Username: "me", Password: "right"})), "", nil)
		wantSteps(t, f.open(as(Auth{Type: kind, Username: "me", Password: secret})), "login", fault.ErrFinal, "refused")
		wantSteps(t, f.open(), "login", fault.ErrFinal, "requires a login", "PLAIN")
	}
}

func TestABrokersMessageCannotRepeatThePassword(t *testing.T) {
	t.Parallel()
	f := newFake(t, 1, kfake.EnableSASL(), kfake.Superuser("PLAIN", "me", "right"))
	f.answer(kmsg.SASLAuthenticate, func(kmsg.Request) kmsg.Response {
		return &kmsg.SASLAuthenticateResponse{ErrorCode: kerr.SaslAuthenticationFailed.Code, ErrorMessage: new("no such password: " + secret)}
	})
	wantSteps(t, f.open(as(Auth{Type: authPlain, Username: "me", Password: secret})), "login", fault.ErrFinal, "refused")
}

func TestPermissionsAndExpectationsAreChecked(t *testing.T) {
	t.Parallel()
	grouped := func(o *Options) { o.Group = "loaders" }
	for key, step := range map[kmsg.Key]string{kmsg.Metadata: "topic", kmsg.Fetch: "topic", kmsg.FindCoordinator: "group", kmsg.Heartbeat: "group"} {
		f := newFake(t, 1)
		settle(t, f.join("table"))
		wantSteps(t, f.open(grouped), "", nil)
		denied := map[string]*kerr.Error{"topic": kerr.TopicAuthorizationFailed, "group": kerr.GroupAuthorizationFailed}[step]
		f.Fault(kfake.Fault{Keys: []kmsg.Key{key}, Err: denied, Count: -1, When: func(request kmsg.Request) bool {
			metadata, ok := request.(*kmsg.MetadataRequest)
			return !ok || len(metadata.Topics) > 0
		}})
		wantSteps(t, f.open(grouped), step, fault.ErrFinal, "denied", "Grant")
	}
	f := newFake(t, 2)
	wantSteps(t, f.open(func(o *Options) { o.ExpectPartitions, o.ExpectReplication = 2, 1 }), "", nil)
	wantSteps(t, f.open(func(o *Options) { o.ExpectPartitions, o.ExpectReplication = 3, 2 }), "topic", fault.ErrFinal, "partition count of 2, not 3", "replication factor of 1, not 2")
	wantSteps(t, f.open(func(o *Options) { o.Selection = Selection{Pattern: "order"} }), "topic", fault.ErrFinal, "no topic matches")
}

// firstMessage returns what a login sends first to the broker at address.
func firstMessage(t *testing.T, login Auth, address string) func() (string, error) {
	mechanism, err := login.mechanism()
	must(t, err)
	return func() (string, error) {
		_, message, err := mechanism.Authenticate(t.Context(), address)
		return string(message), err
	}
}

func TestOAuthTokensAreReusedAndRenewed(t *testing.T) {
	t.Parallel()
	var issued, status, life atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if id, key, _ := r.BasicAuth(); status.Load() != 0 || id != "me" || key != secret || r.FormValue("scope") != "a b" {
			w.WriteHeader(max(int(status.Load()), http.StatusUnauthorized))
			fmt.Fprintf(w, `{"error":"invalid_client","error_description":%q}`, secret)
			return
		}
		fmt.Fprintf(w, `{"access_token":"token%d","expires_in":%d}`, issued.Add(1), life.Load())
	}))
	defer server.Close()
	login := Auth{Type: authOAuth, TokenURL: server.URL + "?key=" + secret, ClientID: "me", ClientSecret: secret, Scope: "a b", LogicalCluster: "lkc-1", IdentityPool: "pool-1"}
	next := firstMessage(t, login, "")
	for i, step := range []struct{ life, token int32 }{{0, 1}, {1, 2}, {3600, 3}, {3600, 3}} {
		life.Store(step.life)
		got, err := next()
		if must(t, err); got != fmt.Sprintf("n,,\x01auth=Bearer token%d\x01identityPoolId=pool-1\x01logicalCluster=lkc-1\x01\x01", step.token) {
			t.Errorf("login %d sent %q", i, got)
		}
	}
	for _, step := range []struct {
		status int32
		final  bool
	}{{http.StatusUnauthorized, true}, {http.StatusServiceUnavailable, false}, {0, false}} {
		if status.Store(step.status); step.status == 0 {
			server.Close()
		}
		if _, err := firstMessage(t, login, "")(); err == nil || errors.Is(err, fault.ErrFinal) != step.final || strings.Contains(err.Error(), secret) {
			t.Errorf("status %d: %v", step.status, err)
		}
	}
}

func TestMSKSignsWithTheSDKsCredentials(t *testing.T) {
	file := t.TempDir() + "/credentials"
	must(t, os.WriteFile(file, []byte("[loader]\naws_access_key_id=AKIDLOADER\naws_secret_access_key="+secret+"\n"), 0o600))
	for name, value := range map[string]string{"AWS_EC2_METADATA_DISABLED": "true", "AWS_SHARED_CREDENTIALS_FILE": file, "AWS_CONFIG_FILE": os.DevNull} {
		t.Setenv(name, value)
	}
	// The name is only signed, never dialled.
	message, err := firstMessage(t, Auth{Type: authMSK, Profile: "loader"}, "b-1.shop.abc.c2.kafka.eu-west-1.amazonaws.com:9098")()
	must(t, err)
	var signed map[string]string
	must(t, json.Unmarshal([]byte(message), &signed))
	if scope := signed["x-amz-credential"]; !strings.HasPrefix(scope, "AKIDLOADER/") || !strings.Contains(scope, "/eu-west-1/kafka-cluster/") || strings.Contains(message, secret) {
		t.Errorf("sent %s", message)
	}
}
