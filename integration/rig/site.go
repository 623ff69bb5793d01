package rig

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"landfall/internal/option"
	"landfall/internal/store"
	"landfall/internal/store/locate"
)

// Site is a fresh folder in a stand-in's bucket, and a way to reach it.
type Site struct {
	*Server
	Location string
	// URL is the server's, or that of a proxy before it.
	URL   string
	Stall time.Duration

	mirror   string
	mirrored map[string]store.Info
}

// Site returns a new folder on the server that a package's tests share.
func (c *Cloud) Site(t testing.TB) *Site {
	t.Helper()
	c.once.Do(func() {
		if c.running, c.err = c.Start(filepath.Join(shared.dir, c.Name)); c.err == nil {
			atExit(c.running.Kill)
		}
	})
	check(t, c.err)
	return &Site{Server: c.running, Location: c.scheme + "://" + Bucket + "/" + rand.Text(), URL: "http://" + c.running.Addr,
		Stall: 30 * time.Second, mirror: t.TempDir(), mirrored: map[string]store.Info{}}
}

// Via returns the same folder, reached through a handler such as a [Proxy].
func (s Site) Via(t testing.TB, handler http.Handler) *Site {
	s.URL = Serve(t, handler)
	return &s
}

// Endpoint returns the value of the store's endpoint setting.
func (s *Site) Endpoint() string { return s.URL + s.path }

// Options returns the settings that open the site.
func (s *Site) Options() locate.Options {
	o := locate.Options{Location: option.Location(s.Location), StallTimeout: s.Stall}
	o.S3.Endpoint, o.S3.Region, o.S3.AccessKeyID, o.S3.SecretAccessKey = s.Endpoint(), Region, Account, option.Secret(Key)
	o.Azure.Endpoint, o.Azure.Account, o.Azure.AccountKey = s.Endpoint(), Account, option.Secret(Key)
	o.GCS.Endpoint, o.GCS.Credentials = s.Endpoint(), option.Secret(googleLogin())
	return o
}

// Flags returns the same settings for a command line, less the location.
func (s *Site) Flags() []string {
	settings := map[*Cloud][]string{
		MinIO:   {"s3.endpoint=" + s.Endpoint(), "s3.region=" + Region, "s3.access_key_id=" + Account, "s3.secret_access_key=" + Key},
		Azurite: {"azure.endpoint=" + s.Endpoint(), "azure.account=" + Account, "azure.account_key=" + Key},
		FakeGCS: {"gcs.endpoint=" + s.Endpoint(), "gcs.credentials_file=" + googleLoginFile()},
	}[s.Cloud]
	return Settings(append(settings, "stall_timeout="+s.Stall.String())...)
}

// Settings returns the flags that give a destination these key=value pairs.
func Settings(pairs ...string) (flags []string) {
	for _, pair := range pairs {
		flags = append(flags, "--set", "destination."+pair)
	}
	return flags
}

// Open opens the site as a store.
func (s *Site) Open(t testing.TB) store.Store {
	t.Helper()
	st, err := s.Options().Open()
	check(t, err)
	return st
}

// Mirror brings a local copy of the site up to date, and returns its path. It serves the
// readers that cannot reach the store themselves.
func (s *Site) Mirror() (string, error) {
	st, err := s.Options().Open()
	if err != nil {
		return "", err
	}
	ctx, seen := context.Background(), map[string]bool{}
	for info, err := range st.Walk(ctx, ".") {
		if err != nil {
			return "", err
		}
		if seen[info.Name] = true; s.mirrored[info.Name] == info {
			continue
		}
		data, err := st.Get(ctx, info.Name)
		if errors.Is(err, store.ErrNotFound) {
			continue
		}
		file := filepath.Join(s.mirror, info.Name)
		if err := errors.Join(err, os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, data, 0o600)); err != nil {
			return "", err
		}
		s.mirrored[info.Name] = info
	}
	for name := range s.mirrored {
		if !seen[name] {
			delete(s.mirrored, name)
			err = errors.Join(err, os.Remove(filepath.Join(s.mirror, name)))
		}
	}
	return s.mirror, err
}

// Readable returns where an outside reader finds the site: in MinIO itself, or else in a mirror.
func (s *Site) Readable() (string, error) {
	if s.Cloud == MinIO {
		return s.Location, nil
	}
	return s.Mirror()
}

var googleKey = sync.OnceValue(func() []byte {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		panic(err)
	}
	return pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
})

// ServiceAccount returns a Google key file whose tokens come from tokenURL.
func ServiceAccount(tokenURL string) string {
	text, _ := json.Marshal(map[string]string{
		"type": "service_account", "client_email": Account + "@example.com", "private_key": string(googleKey()), "token_uri": tokenURL})
	return string(text)
}

// googleLogin has a token server of its own, as fake-gcs-server has none and checks no token.
var googleLogin = sync.OnceValue(func() string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte(`{"access_token":"any","token_type":"Bearer","expires_in":3600}`))
	}))
	atExit(server.Close)
	return ServiceAccount(server.URL)
})

var googleLoginFile = sync.OnceValue(func() string {
	file := filepath.Join(shared.dir, "google.json")
	if err := os.WriteFile(file, []byte(googleLogin()), 0o600); err != nil {
		panic(err)
	}
	return file
})
