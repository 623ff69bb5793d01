package kafka

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/youmark/pkcs8"
	"golang.org/x/text/encoding/unicode"
	"software.sslmate.com/src/go-pkcs12"

	"landfall/internal/fault"
	"landfall/internal/option"
)

func write(t testing.TB, dir, name, text string) string {
	path := filepath.Join(dir, name)
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestProvidersFilesAreTranslated(t *testing.T) {
	for name, c := range map[string]struct {
		file   string
		want   Connection
		extras Extras
	}{
		"Confluent Cloud": {`# Connection
bootstrap.servers=a.example:9092
security.protocol=SASL_SSL
sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required username='KEY' password='a+b/c=${d}';
sasl.mechanism=PLAIN
client.dns.lookup=use_all_dns_ips
session.timeout.ms=45000
acks=all
schema.registry.url=https://r.example
basic.auth.credentials.source=USER_INFO
basic.auth.user.info=SR:x:y
`, Connection{option.List{"a.example:9092"}, &Auth{Type: authPlain, Username: "KEY", Password: "a+b/c=${d}"}, &TLS{}, Properties{"client.dns.lookup": "use_all_dns_ips", "session.timeout.ms": "45000"}},
			Extras{RegistryURL: "https://r.example", RegistryUsername: "SR", RegistryPassword: "x:y"}},

		"Confluent Cloud, OAuth": {`security.protocol=SASL_SSL
sasl.mechanism=OAUTHBEARER
sasl.oauthbearer.token.endpoint.url=https://id.example/token
sasl.login.callback.handler.class=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler
sasl.jaas.config= \
  org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required \ 
    clientId='me' clientSecret="x\\"y" scope='kafka' \
    extension_logicalCluster='lkc-1' ;`,
			Connection{Auth: &Auth{Type: authOAuth, TokenURL: "https://id.example/token", ClientID: "me", ClientSecret: `x"y`, Scope: "kafka", Extensions: map[string]string{"logicalCluster": "lkc-1"}}, TLS: &TLS{}}, Extras{}},

		"MSK": {`security.protocol = SASL_SSL
sasl.mechanism = AWS_MSK_IAM
sasl.jaas.config = software.amazon.msk.auth.iam.IAMLoginModule required awsProfileName="loader";
sasl.client.callback.handler.class = software.amazon.msk.auth.iam.IAMClientCallbackHandler`,
			Connection{Auth: &Auth{Type: authMSK, Profile: "loader"}, TLS: &TLS{}}, Extras{}},

		"Event Hubs": {`bootstrap.servers=ns.example:9093
security.protocol=SASL_SSL
sasl.mechanism=PLAIN
group.id=$Default
key.deserializer=org.apache.kafka.common.serialization.StringDeserializer
sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required username="$ConnectionString" password="Endpoint=sb://ns.example/;SharedAccessKey=k=";`,
			Connection{option.List{"ns.example:9093"}, &Auth{Type: authPlain, Username: "$ConnectionString", Password: "Endpoint=sb://ns.example/;SharedAccessKey=k="}, &TLS{}, nil}, Extras{Group: "$Default"}},

		"kcat": {"metadata.broker.list=a:1, b:2\nsecurity.protocol=sasl_plaintext\nsasl.mechanisms=scram-sha-512\nsasl.username=me\nsasl.password=pä55 \nfetch.wait.max.ms=9",
			Connection{option.List{"a:1", "b:2"}, &Auth{Type: authScram512, Username: "me", Password: "pä55"}, &TLS{Off: true}, Properties{"fetch.max.wait.ms": "9"}}, Extras{}},
	} {
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(c.file)
		must(t, err)
		for _, text := range []string{c.file, "\ufeff" + strings.ReplaceAll(c.file, "\n", "\r\n"), wide} {
			var got Connection
			extras, err := got.Apply(write(t, t.TempDir(), "client.properties", text), nil)
			if must(t, err); !reflect.DeepEqual(got, c.want) || extras != c.extras {
				t.Errorf("%s: got %+v, %+v and %+v", name, got, got.Auth, extras)
			}
		}
	}
}

func TestPairsWinOverTheFileAndBothOverTheConnection(t *testing.T) {
	shared := Connection{Auth: &Auth{Type: authPlain, Username: "me", Password: "old"}, Properties: Properties{"client.id": "a"}}
	got := shared
	_, err := got.Apply(write(t, t.TempDir(), "f", "client.id=b\nsasl.password=file"), []string{"sasl.password=a=b", "sasl.mechanism=SCRAM-SHA-256"})
	if must(t, err); !reflect.DeepEqual(got, Connection{Auth: &Auth{Type: authScram256, Username: "me", Password: "a=b"}, Properties: Properties{"client.id": "b"}}) {
		t.Errorf("got %+v and %+v", got, got.Auth)
	}
	if shared.Auth.Password != "old" || shared.Properties["client.id"] != "a" {
		t.Error("the shared connection changed")
	}
}

func TestMistakesInClientSettingsAreNamedWithoutSecrets(t *testing.T) {
	for line, want := range map[string]string{
		"sasl.pasword=" + secret:                        `did you mean "sasl.password"`,
		"max.pol.records=5":                             `did you mean "max.poll.records"`,
		"isolation.level=read_uncommitted":              "read_committed",
		"sasl.mechanism=GSSAPI":                         "Kerberos",
		"security.protocol=TLS":                         "SASL_SSL",
		"security.protocol=SASL_SSL":                    "asks for a login",
		"sasl.password=" + secret:                       "sasl.mechanism is needed",
		"sasl.jaas.config=M required p=\"" + secret:     "not of the form",
		"ssl.endpoint.identification.algorithm=none":    "always verified",
		"enable.ssl.certificate.verification=false":     "always verified",
		"ssl.truststore.location=/nowhere/trust.jks":    "trust.jks",
		"ssl.cipher.suites=TLS_RSA_WITH_NULL_SHA256":    "not supported",
		"sasl.mechanism=PLAIN\nsasl.password=" + secret: "needs username",
		secret: "",
	} {
		_, fromFile := new(Connection).Apply(write(t, t.TempDir(), "f", line), nil)
		_, fromPairs := new(Connection).Apply("", strings.Split(line, "\n"))
		for _, err := range []error{fromFile, fromPairs} {
			if wantError(t, err, fault.ErrUsage, want); strings.Contains(err.Error(), secret) {
				t.Errorf("%v: holds the secret", err)
			}
		}
	}
}

func TestEveryKindOfStoreConnects(t *testing.T) {
	t.Parallel()
	certs, serve := secured(t, tls.RequireAndVerifyClientCert)
	f, dir := newFake(t, 1, serve), filepath.Dir(certs.CA)
	pair, err := tls.LoadX509KeyPair(certs.ClientCert, certs.ClientKey)
	must(t, err)
	block, _ := pem.Decode([]byte(contents(t, certs.CA)))
	ca, err := x509.ParseCertificate(block.Bytes)
	must(t, err)
	save := func(name string) func([]byte, error) {
		return func(data []byte, err error) { must(t, err); write(t, dir, name, string(data)) }
	}
	save("key.p12")(pkcs12.Modern.Encode(pair.PrivateKey, pair.Leaf, nil, secret))
	save("trust.p12")(pkcs12.Modern.EncodeTrustStore([]*x509.Certificate{ca}, secret))

	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	must(t, err)
	jks, saved := keystore.New(), new(bytes.Buffer)
	must(t, jks.SetTrustedCertificateEntry("ca", keystore.TrustedCertificateEntry{Certificate: keystore.Certificate{Type: "X509", Content: ca.Raw}}))
	must(t, jks.SetPrivateKeyEntry("me", keystore.PrivateKeyEntry{PrivateKey: key, CertificateChain: []keystore.Certificate{{Type: "X509", Content: pair.Leaf.Raw}}}, []byte("for the key")))
	must(t, jks.Store(saved, []byte(secret)))
	save("both.jks")(saved.Bytes(), nil)

	locked, err := pkcs8.MarshalPrivateKey(pair.PrivateKey, []byte("for the key"), nil)
	save("key.pem")([]byte(toPEM("ENCRYPTED PRIVATE KEY", locked)+contents(t, certs.ClientCert)), err)

	stores := func(trust, key, password string) string {
		return fmt.Sprintf("security.protocol=SSL\nssl.truststore.location=%s\nssl.keystore.location=%s\nssl.truststore.password=%s\nssl.keystore.password=%[3]s\nssl.key.password=for the key", trust, key, password)
	}
	inline := func(path string) string { return strings.ReplaceAll(contents(t, path), "\n", " \\\n") }
	for _, text := range []string{
		stores("trust.p12", "key.p12", secret), stores("both.jks", "both.jks", secret), stores("ca.pem", "key.pem", ""),
		"ssl.endpoint.identification.algorithm=\nssl.truststore.location=both.jks\nssl.keystore.location=key.p12\nssl.keystore.password=" + secret,
		"ssl.ca.location=ca.pem\nssl.certificate.location=client.pem\nssl.key.location=client.key",
		"ssl.truststore.certificates=" + inline(certs.CA) + "\nssl.keystore.certificate.chain=" + inline(certs.ClientCert) + "\nssl.keystore.key=" + inline(certs.ClientKey),
	} {
		wantSteps(t, f.open(func(o *Options) {
			_, err := o.Apply(write(t, dir, "client.properties", text), nil)
			must(t, err)
		}), "", nil)
	}
	_, err = new(Connection).Apply(write(t, dir, "client.properties", stores("both.jks", "key.p12", "wrong")), nil)
	wantError(t, err, fault.ErrUsage, "ssl.truststore.password", "ssl.keystore.password")
}

func FuzzJAAS(f *testing.F) {
	f.Add(`a"b\c;`, `M required a=b c='d';`)
	f.Fuzz(func(t *testing.T, value, line string) {
		_, _, _ = parseJAAS(line)
		_ = settings{}.parse("f", []byte(line))
		value = strings.ToValidUTF8(value, "")
		_, options, err := parseJAAS(`M required password="` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value) + `" user=me;`)
		if err != nil || options["password"] != value || options["user"] != "me" {
			t.Errorf("%q came back as %q, %v", value, options, err)
		}
	})
}

func TestARegistryThatWasNotFilledInIsNone(t *testing.T) {
	extras, err := new(Connection).Apply("", []string{"schema.registry.url=https://{{ SR_ENDPOINT }}"})
	if must(t, err); extras.RegistryURL != "" {
		t.Errorf("got the registry %q", extras.RegistryURL)
	}
}
