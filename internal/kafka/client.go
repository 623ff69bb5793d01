package kafka

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"landfall/internal/fault"
	"landfall/internal/option"
)

// Extras is what a client's settings hold beside the connection.
type Extras struct {
	Group            string
	RegistryURL      string
	RegistryUsername string
	RegistryPassword option.Secret
	RegistryToken    option.Secret
	RegistryTLS      *TLS
}

// Apply lays a client properties file, if one is named, and then key=value pairs over the
// connection. Both take the names of Kafka's Java client and of librdkafka (kcat).
func (c *Connection) Apply(file string, pairs []string) (Extras, error) {
	s, err := readSettings(file, pairs)
	if err != nil {
		return Extras{}, err
	}
	if servers := s.take("bootstrap.servers"); servers != "" {
		_ = c.Brokers.UnmarshalText([]byte(servers))
	}
	extras, badExtras := s.extras()
	if err := errors.Join(badExtras, s.security(c), s.properties(c)); err != nil {
		return Extras{}, fault.Usage("%w", err)
	}
	return extras, nil
}

func (s settings) extras() (Extras, error) {
	user, password, _ := strings.Cut(s.take("basic.auth.user.info"), ":")
	s.take("basic.auth.credentials.source")
	registry := settings{}
	for name, given := range s {
		if name, ok := strings.CutPrefix(name, "schema.registry."); ok {
			registry[name] = given
		}
	}
	encryption, err := registry.encryption(nil)
	address := s.take("schema.registry.url")
	if strings.Contains(address, "{{") { // Confluent Cloud's file has {{ SR_ENDPOINT }} where no registry was chosen
		address = ""
	}
	return Extras{
		Group: s.take("group.id"), RegistryURL: address, RegistryUsername: user, RegistryPassword: option.Secret(password),
		RegistryToken: option.Secret(cmp.Or(s.take("bearer.auth.token"), registry.take("bearer.auth.token"))), RegistryTLS: encryption,
	}, err
}

// properties moves the settings that are left into the connection's properties.
func (s settings) properties(c *Connection) error {
	var errs []error
	scratch := defaultTuning
	for _, name := range slices.Sorted(maps.Keys(s)) {
		given := s[name]
		if given.taken || isHarmless(name) || given.file != "" && isForOthers(name) {
			continue
		}
		err := scratch.set(name, given.value)
		if near := option.Suggest(name, clientNames); isSecurity(name) || err != nil && near != "" && scratch.rules()[name] == nil {
			err = fmt.Errorf("property %q is unknown or not supported%s", name, near)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", given.origin(), err))
			continue
		}
		// The map may be shared with other pipelines, through a named connection.
		merged := Properties{}
		maps.Copy(merged, c.Properties)
		merged[name], c.Properties = given.value, merged
	}
	return errors.Join(errs...)
}

// clientNames lists the usual names that are not consumer properties, for suggestions.
var clientNames = []string{
	"basic.auth.user.info", "bootstrap.servers", "group.id", "sasl.jaas.config", "sasl.mechanism", "sasl.oauthbearer.client.id",
	"sasl.oauthbearer.client.secret", "sasl.oauthbearer.extensions", "sasl.oauthbearer.scope", "sasl.oauthbearer.token.endpoint.url",
	"sasl.password", "sasl.username", "schema.registry.url", "security.protocol", "ssl.ca.location", "ssl.ca.pem",
	"ssl.certificate.location", "ssl.key.location", "ssl.key.password", "ssl.keystore.location", "ssl.keystore.password",
	"ssl.truststore.location", "ssl.truststore.password",
}

// isHarmless knows the settings that tune another client's insides.
func isHarmless(name string) bool {
	return hasAnyPrefix(name, "sasl.login.refresh.", "sasl.login.retry.", "api.version.", "queued.") || slices.Contains([]string{
		"broker.address.family", "broker.version.fallback", "enable.partition.eof", "log.connection.close", "socket.keepalive.enable",
		"socket.nagle.disable", "sasl.login.connect.timeout.ms", "sasl.login.read.timeout.ms", "sasl.oauthbearer.header.urlencode",
		"ssl.enabled.protocols", "ssl.protocol", "ssl.keymanager.algorithm", "ssl.trustmanager.algorithm", "ssl.keystore.type", "ssl.truststore.type",
	}, name)
}

// isForOthers knows what a shared file holds for producers and Java applications.
func isForOthers(name string) bool {
	return hasAnyPrefix(name, "compression.", "partitioner", "queue.buffering.", "schema.registry.", "bearer.auth.", "key.", "value.") ||
		slices.Contains(javaPlugins, name) || slices.Contains([]string{
		"acks", "auto.register.schemas", "batch.num.messages", "batch.size", "buffer.memory", "delivery.timeout.ms", "enable.idempotence",
		"linger.ms", "max.block.ms", "max.in.flight.requests.per.connection", "max.request.size", "message.max.bytes", "message.timeout.ms",
		"metadata.max.idle.ms", "request.required.acks", "retries", "specific.avro.reader", "transaction.timeout.ms", "transactional.id", "use.latest.version",
	}, name)
}

func hasAnyPrefix(name string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// security translates the security settings into the connection's auth and tls.
func (s settings) security(c *Connection) error {
	login, badLogin := s.login(c.Auth)
	encryption, badTLS := s.encryption(c.TLS)
	if err := errors.Join(badLogin, badTLS); err != nil {
		return err
	}
	switch protocol := strings.ToUpper(s.take("security.protocol")); protocol {
	case "":
	case "PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL":
		if strings.HasSuffix(protocol, "PLAINTEXT") {
			encryption = &TLS{Off: true}
		} else if encryption == nil || encryption.Off {
			encryption = &TLS{}
		}
		if !strings.HasPrefix(protocol, "SASL") {
			login = nil
		} else if login.kind() == authNone {
			return s.invalid("security.protocol", "asks for a login, but sasl.mechanism and the credentials are not set")
		}
	default:
		return s.invalid("security.protocol", "must be PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL")
	}
	c.Auth, c.TLS = login, encryption
	if login == nil {
		return nil
	}
	if err := login.Validate(); err != nil {
		return fmt.Errorf("the sasl settings of -F and -X: %w", err)
	}
	return nil
}

var mechanisms = map[string]string{
	"PLAIN": authPlain, "SCRAM-SHA-256": authScram256, "SCRAM-SHA-512": authScram512, "OAUTHBEARER": authOAuth, "AWS_MSK_IAM": authMSK,
}

// login returns base with the sasl settings laid over it.
func (s settings) login(base *Auth) (*Auth, error) {
	module, jaas, badJAAS := parseJAAS(s.take("sasl.jaas.config"))
	mechanism := strings.ToUpper(s.take("sasl.mechanism"))
	handlers := s.take("sasl.login.callback.handler.class") + s.take("sasl.client.callback.handler.class")
	method := s.take("sasl.oauthbearer.method")
	given := Auth{
		Type:         mechanisms[mechanism],
		Username:     cmp.Or(s.take("sasl.username"), jaas["username"]),
		Password:     option.Secret(cmp.Or(s.take("sasl.password"), jaas["password"])),
		TokenURL:     cmp.Or(s.take("sasl.oauthbearer.token.endpoint.url"), jaas["oauth.token.endpoint.uri"]),
		TokenCAFile:  s.path("https.ca.location"),
		ClientID:     cmp.Or(s.take("sasl.oauthbearer.client.id"), jaas["clientId"], jaas["oauth.client.id"]),
		ClientSecret: option.Secret(cmp.Or(s.take("sasl.oauthbearer.client.secret"), jaas["clientSecret"], jaas["oauth.client.secret"])),
		Scope:        cmp.Or(s.take("sasl.oauthbearer.scope"), jaas["scope"], jaas["oauth.scope"]),
		Extensions:   extensions(s.take("sasl.oauthbearer.extensions"), jaas),
		Profile:      jaas["awsProfileName"],
		RoleARN:      jaas["awsRoleArn"],
	}
	switch {
	case badJAAS != nil:
		return nil, s.invalid("sasl.jaas.config", badJAAS.Error())
	case mechanism != "" && given.Type == "":
		return nil, s.invalid("sasl.mechanism", "must be PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM; Kerberos (GSSAPI) is not supported")
	case strings.HasSuffix(module, "Krb5LoginModule"):
		return nil, s.invalid("sasl.jaas.config", "asks for Kerberos, which is not supported")
	case strings.EqualFold(jaas["tokenauth"], "true"):
		return nil, s.invalid("sasl.jaas.config", "asks for a delegation token, which is not supported")
	case method != "" && !strings.EqualFold(method, "oidc"):
		return nil, s.invalid("sasl.oauthbearer.method", "must be oidc")
	case strings.Contains(module+handlers, "msk.auth.iam"): // MSK hands the same login out as OAUTHBEARER too
		given.Type = authMSK
	case given.Type == "" && strings.HasSuffix(module, "PlainLoginModule"):
		given.Type = authPlain
	}
	return overlay(base, given, s)
}

// overlay returns base with what is given, or only that if it is another kind of login.
func overlay(base *Auth, given Auth, s settings) (*Auth, error) {
	if base.kind() == authNone && given.Type == "" {
		if given.Username+given.ClientID != "" || given.Password+given.ClientSecret != "" {
			return nil, s.invalid("sasl.mechanism", "is needed beside the credentials")
		}
		return base, nil
	}
	if given.Type != "" && given.Type != base.kind() && (base == nil || base.Username == "" || given.Type == authOAuth || given.Type == authMSK) {
		return &given, nil
	}
	a := *base
	a.Type, a.Username, a.Password = cmp.Or(given.Type, a.Type), cmp.Or(given.Username, a.Username), cmp.Or(given.Password, a.Password)
	a.TokenURL, a.TokenCAFile, a.Scope = cmp.Or(given.TokenURL, a.TokenURL), cmp.Or(given.TokenCAFile, a.TokenCAFile), cmp.Or(given.Scope, a.Scope)
	a.ClientID, a.ClientSecret = cmp.Or(given.ClientID, a.ClientID), cmp.Or(given.ClientSecret, a.ClientSecret)
	a.Profile, a.RoleARN = cmp.Or(given.Profile, a.Profile), cmp.Or(given.RoleARN, a.RoleARN)
	if given.Extensions != nil {
		a.Extensions = given.Extensions
	}
	return &a, nil
}

// extensions reads librdkafka's list "a=1,b=2" and the JAAS options extension_a="1".
func extensions(list string, jaas map[string]string) map[string]string {
	found := map[string]string{}
	for key, value := range jaas {
		if name, ok := strings.CutPrefix(key, "extension_"); ok {
			found[name] = value
		}
	}
	for pair := range strings.SplitSeq(list, ",") {
		if name, value, ok := strings.Cut(pair, "="); ok {
			found[strings.TrimSpace(name)] = strings.TrimSpace(value)
		}
	}
	if len(found) == 0 {
		return nil
	}
	return found
}
