package rig

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"
)

// Certs names the PEM files of a throwaway certificate authority.
type Certs struct {
	CA                    string
	Server                string // key and certificate, for 127.0.0.1 and no other name
	ClientCert, ClientKey string
}

// WriteCerts makes a new authority, with a server and a client, in dir.
func WriteCerts(dir string) (Certs, error) {
	ca, caErr := issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "test authority"},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)
	if caErr != nil {
		return Certs{}, caErr
	}
	server, serverErr := issue(&x509.Certificate{Subject: pkix.Name{CommonName: "broker"}, IPAddresses: []net.IP{{127, 0, 0, 1}}}, ca)
	client, clientErr := issue(&x509.Certificate{Subject: pkix.Name{CommonName: "client"}}, ca)
	err := errors.Join(serverErr, clientErr)
	if err != nil {
		return Certs{}, err
	}
	write := func(name, text string) string {
		path := filepath.Join(dir, name)
		err = errors.Join(err, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	certs := Certs{
		CA:         write("ca.pem", ca.certPEM),
		Server:     write("server.pem", server.keyPEM+server.certPEM),
		ClientCert: write("client.pem", client.certPEM),
		ClientKey:  write("client.key", client.keyPEM),
	}
	return certs, err
}

// Properties returns the broker's settings for serving TLS with these
// certificates, and for trusting their client.
func (c Certs) Properties() map[string]string {
	return map[string]string{
		"ssl.keystore.type":       "PEM",
		"ssl.keystore.location":   c.Server,
		"ssl.truststore.type":     "PEM",
		"ssl.truststore.location": c.CA,
	}
}

type identity struct {
	template        *x509.Certificate
	key             *ecdsa.PrivateKey
	certPEM, keyPEM string
}

// issue signs template with issuer's key, or with its own if issuer is nil.
func issue(template *x509.Certificate, issuer *identity) (*identity, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	id := &identity{template: template, key: key}
	if issuer == nil {
		issuer = id
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(0, 1, 0)
	certDER, certErr := x509.CreateCertificate(rand.Reader, template, issuer.template, key.Public(), issuer.key)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(key)
	id.certPEM = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}))
	id.keyPEM = string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
	return id, errors.Join(certErr, keyErr)
}
