package kafka

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"

	"landfall/internal/option"
	"landfall/internal/tlsconfig"
)

// encryption returns base with the ssl settings laid over it. Java's stores become inline PEM.
func (s settings) encryption(base *TLS) (*TLS, error) {
	given := TLS{
		CA: s.take("ssl.truststore.certificates"), Cert: s.take("ssl.keystore.certificate.chain"), Key: option.Secret(s.take("ssl.keystore.key")),
		CertFile: s.path("ssl.certificate.location"), KeyFile: s.path("ssl.key.location"), KeyPassword: option.Secret(s.take("ssl.key.password")),
	}
	if s.take("ssl.ca.location") != "probe" { // librdkafka's word for the system's roots
		given.CAFile = s.path("ssl.ca.location")
	}
	trust, badTrust := s.store("ssl.truststore", "")
	identity, badIdentity := s.store("ssl.keystore", string(given.KeyPassword))
	if err := errors.Join(badTrust, badIdentity, s.verifiesHosts()); err != nil {
		return nil, err
	}
	given.CA, given.Cert, given.Key = cmp.Or(trust.certs, given.CA), cmp.Or(identity.certs, given.Cert), cmp.Or(identity.key, given.Key)
	if given == (TLS{}) {
		return base, nil
	}
	t := *cmp.Or(base, &TLS{})
	if given.CA != "" || given.CAFile != "" {
		t.CA, t.CAFile = given.CA, given.CAFile
	}
	if given.Cert != "" || given.CertFile != "" {
		t.Cert, t.CertFile = given.Cert, given.CertFile
	}
	if given.Key != "" || given.KeyFile != "" {
		t.Key, t.KeyFile = given.Key, given.KeyFile
	}
	t.KeyPassword, t.Off = cmp.Or(given.KeyPassword, t.KeyPassword), false
	return &t, nil
}

func (s settings) verifiesHosts() error {
	const algorithm, verification = "ssl.endpoint.identification.algorithm", "enable.ssl.certificate.verification"
	// Some providers' files leave it empty though their certificates are right. We verify all the same.
	if given := s.take(algorithm); s[algorithm] != nil && !strings.EqualFold(given, "https") && (given != "" || s[algorithm].file == "") {
		return s.invalid(algorithm, "can only be https: host names are always verified")
	}
	if on, _ := option.ParseBool(s.take(verification)); s[verification] != nil && !on {
		return s.invalid(verification, "can only be true: certificates are always verified")
	}
	return nil
}

// store is the contents of a key store or trust store, as PEM.
type store struct {
	certs string
	key   option.Secret
}

// store reads the store that the settings under prefix name, if any. Like Java,
// it goes by the contents and not by the type that the settings give.
func (s settings) store(prefix, keyPassword string) (store, error) {
	path, password := s.path(prefix+".location"), s.take(prefix+".password")
	if path == "" {
		return store{}, nil
	}
	data, err := os.ReadFile(string(path))
	var contents store
	switch wantKey := prefix == "ssl.keystore"; {
	case err != nil:
	case bytes.HasPrefix(data, []byte{0xfe, 0xed, 0xfe, 0xed}):
		contents, err = readJKS(data, password, cmp.Or(keyPassword, password), wantKey)
	case bytes.Contains(data, []byte("-----BEGIN")):
		contents = readPEMStore(data)
	default:
		contents, err = readPKCS12(data, password, wantKey)
	}
	if err == nil && contents.certs == "" {
		err = errors.New("it holds no certificate")
	}
	if err != nil {
		return store{}, s.invalid(prefix+".location", "cannot be read as PKCS12, JKS or PEM with "+prefix+".password: "+err.Error())
	}
	return contents, nil
}

func readPEMStore(data []byte) (contents store) {
	for _, block := range tlsconfig.PEMBlock.FindAllStringSubmatch(string(data), -1) {
		if strings.Contains(block[1], "PRIVATE KEY") {
			contents.key = option.Secret(block[0])
		} else {
			contents.certs += block[0] + "\n"
		}
	}
	return contents
}

func readPKCS12(data []byte, password string, wantKey bool) (store, error) {
	if !wantKey {
		if certs, err := pkcs12.DecodeTrustStore(data, password); err == nil {
			return store{certs: certsPEM(certs)}, nil
		}
	}
	key, cert, chain, err := pkcs12.DecodeChain(data, password)
	if err != nil {
		return store{}, err
	}
	text, err := tlsconfig.KeyPEM(key)
	return store{certsPEM(slices.Insert(chain, 0, cert)), option.Secret(text)}, err
}

func readJKS(data []byte, password, keyPassword string, wantKey bool) (store, error) {
	jks := keystore.New(keystore.WithOrderedAliases())
	// The password only signs a trust store. Java reads one without it, and MSK's files rely on that.
	if err := jks.Load(bytes.NewReader(data), []byte(password)); err != nil && (wantKey || password != "" || !strings.Contains(err.Error(), "invalid digest")) {
		return store{}, err
	}
	var contents store
	for _, alias := range jks.Aliases() {
		if entry, err := jks.GetTrustedCertificateEntry(alias); err == nil && !wantKey {
			contents.certs += toPEM("CERTIFICATE", entry.Certificate.Content)
		}
		if wantKey && jks.IsPrivateKeyEntry(alias) {
			entry, err := jks.GetPrivateKeyEntry(alias, []byte(keyPassword))
			for _, cert := range entry.CertificateChain {
				contents.certs += toPEM("CERTIFICATE", cert.Content)
			}
			contents.key = option.Secret(toPEM("PRIVATE KEY", entry.PrivateKey))
			return contents, err
		}
	}
	return contents, nil
}

func certsPEM(certs []*x509.Certificate) (text string) {
	for _, cert := range certs {
		text += toPEM("CERTIFICATE", cert.Raw)
	}
	return text
}

func toPEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}
