package registry

import (
	"errors"
	"net/url"
	"regexp"
	"strings"

	"landfall/internal/option"
	"landfall/internal/tlsconfig"
)

// Options are the settings under format.registry.
type Options struct {
	URL       option.Secret  `yaml:"url" example:"\"http://localhost:8081\"" doc:"The registry's address, or several with commas between them. It may hold user:password@."`
	Username  string         `yaml:"username" doc:"The user or API key, for basic authentication."`
	Password  option.Secret  `yaml:"password" doc:"That user's password or API secret."`
	Token     option.Secret  `yaml:"token" doc:"A bearer token."`
	TokenFile option.Path    `yaml:"token_file" doc:"A file that holds a bearer token. It is read for each request, so the token may be renewed."`
	TLS       *tlsconfig.TLS `yaml:"tls" doc:"Whom to trust at an https address and, for mutual TLS, who we are."`
}

// Validate checks the settings that are given.
func (o Options) Validate() error {
	_, login, err := o.addresses()
	basic := login != nil || o.Username != ""
	switch {
	case err != nil:
		return option.Invalid("url", "%w", err)
	case login != nil && o.Username != "":
		return option.Invalid("username", "the url holds a login too; give only one")
	case o.Password != "" && o.Username == "":
		return option.Invalid("password", "a password needs a username")
	case o.Token != "" && o.TokenFile != "":
		return option.Invalid("token", "give token or token_file, not both")
	case basic && (o.Token != "" || o.TokenFile != ""):
		return option.Invalid("token", "give a username and password or a token, not both")
	}
	return nil
}

var (
	scheme = regexp.MustCompile(`^[A-Za-z]+://`)
	// A comma that is followed by no scheme may be part of a password.
	nextAddress = regexp.MustCompile(`(?i),\s*(https?://)`)
)

// addresses returns the URLs less their login, and that login. Its errors quote nothing.
func (o Options) addresses() (urls []string, login *url.Userinfo, err error) {
	text := strings.ReplaceAll(string(o.URL), ",", "\n")
	if strings.Contains(string(o.URL), "@") {
		text = nextAddress.ReplaceAllString(string(o.URL), "\n$1")
	}
	for address := range strings.Lines(text) {
		if address = strings.TrimSpace(address); address == "" {
			continue
		}
		prefix := scheme.FindString(address)
		address = address[len(prefix):]
		// Secrets are pasted in unescaped, so the login ends at the last @, whatever it holds.
		if at := strings.LastIndex(address, "@"); at >= 0 {
			user, password, _ := strings.Cut(address[:at], ":")
			login, address = url.UserPassword(unescape(user), unescape(password)), address[at+1:]
		}
		u, err := url.Parse(prefix + address)
		if prefix == "" || err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.RawQuery != "" || u.Fragment != "" {
			return nil, nil, errors.New("write it like http://localhost:8081 or https://registry.example.com, with no query")
		}
		if u.Scheme == "http" && o.TLS != nil && !o.TLS.Off {
			return nil, nil, errors.New("tls is set, so the address must start with https://")
		}
		urls = append(urls, u.String())
	}
	return urls, login, nil
}

func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}
