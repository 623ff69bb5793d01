package kafka

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"
	"time"

	"landfall/internal/fault"
	"landfall/internal/option"
)

func TestMistakesInOptionsAreNamed(t *testing.T) {
	for want, change := range map[string]func(*Options){
		"no brokers":                     func(o *Options) { o.Brokers = nil },
		`"host:port" is not`:             func(o *Options) { o.Brokers = option.List{"host:port"} },
		`"http://host:80" is not`:        func(o *Options) { o.Brokers = option.List{"http://host:80"} },
		"the login belongs in auth":      func(o *Options) { o.Brokers = option.List{"me:" + secret + "@host:9092"} },
		"no topics":                      func(o *Options) { o.Topics = nil },
		"only one of":                    func(o *Options) { o.Pattern = "a" },
		"goes in pattern":                func(o *Options) { o.Topics = option.List{"shop.*"} },
		"needs password":                 as(Auth{Type: authPlain, Username: "me"}),
		"takes no password":              as(Auth{Type: authMSK, Password: secret}),
		"tls.ca is not PEM":              func(o *Options) { o.TLS = &TLS{CA: secret} },
		"tls.key_file takes":             func(o *Options) { o.TLS = &TLS{KeyFile: "-----BEGIN " + secret} },
		`mean "max.poll.records"`:        with(Properties{"max.poll.record": "5"}),
		"max.poll.records must be":       with(Properties{"max.poll.records": "0"}),
		"can only be read_committed":     with(Properties{"isolation.level": "read_uncommitted"}),
		"can only be false":              with(Properties{"enable.auto.commit": "true"}),
		"use start":                      with(Properties{"auto.offset.reset": "latest"}),
		"use group":                      with(Properties{"group.id": "g"}),
		"less than session":              with(Properties{"heartbeat.interval.ms": "10000"}),
		"sasl.jaas.config is prohibited": with(Properties{"sasl.jaas.config": secret}),
		"security.protocol is prohibit":  with(Properties{"Security.Protocol": "SSL"}),
		"ssl.key.password is prohibited": with(Properties{"ssl.key.password": secret}),
		"metric.reporters is prohibited": with(Properties{"metric.reporters": ""}),
	} {
		o := Options{Connection{Brokers: option.List{"127.0.0.1"}}, Selection{Topics: option.List{"orders"}}}
		change(&o)
		_, err := Open(o)
		if wantError(t, err, fault.ErrUsage, want); strings.Contains(err.Error(), secret) {
			t.Errorf("%v: holds the secret", err)
		}
	}
}

func TestPropertiesTakeAnyScalar(t *testing.T) {
	var got Properties
	must(t, json.Unmarshal([]byte(`{"fetch.max.bytes": 52428800, "check.crcs": false, "session": {"timeout.ms": "45000"}}`), &got))
	tuned, err := got.tuning()
	if must(t, err); tuned.fetchMax != 52428800 || tuned.checkCRC || tuned.sessionTimeout != 45*time.Second {
		t.Errorf("%v gave %+v", got, tuned)
	}
}

func TestJavaOnlyPatternsAreRefused(t *testing.T) {
	for pattern, want := range map[string]string{
		`(?!dead).*`: "lookahead", `.*(?<!dlq)`: "lookbehind", `(?>a)`: "atomic", `a*+`: "possessive", `a{2}+`: "possessive", `(a)\1`: "backreference",
		`\p{javaLowerCase}`: "escape", `(?x)a b`: "flag", `[a-z&&[^b]]`: "intersection", `[a-c[x]]`: "union", `*.orders`: "not a regular expression", `a)(b`: "not a regular",
	} {
		_, err := compilePattern(pattern)
		wantError(t, err, nil, want)
	}
}

func TestPatternsMatchWholeNames(t *testing.T) {
	for pattern, name := range map[string]string{`a|ab`: "ab", `\Qa.[b[`: "a.[b[", `(?i)AB`: "ab", `[\[a]+`: "a", `^(?<x>a)\d{2}$`: "a12"} {
		compiled, err := compilePattern(pattern)
		if must(t, err); !compiled.MatchString(name) || compiled.MatchString("x"+name) || compiled.MatchString(name+"x") {
			t.Errorf("%s does not match just %q", pattern, name)
		}
	}
}

func TestMistakesInBoundsAndPartitionsAreRefused(t *testing.T) {
	for _, text := range []string{"", "first", "group:", "2025-01-31", "2025-01-31T08:00:00", "{}", `{"t":{}}`, `{"t":{"0":-3}}`, `{"t":{"0":1.5}}`, `{"t":{"0":null}}`, `{"t":{"-1":0}}`, `{"t":[0]}`} {
		if new(Bound).UnmarshalText([]byte(text)) == nil {
			t.Errorf("the bound %q is accepted", text)
		}
	}
	for _, text := range []string{"0,1", "{}", `{"t":[]}`, `{"t":[-1]}`, `{"t":[null]}`, `{"t":[2147483648]}`} {
		if new(Partitions).UnmarshalText([]byte(text)) == nil {
			t.Errorf("the partitions %q are accepted", text)
		}
	}
}

func FuzzSelection(f *testing.F) {
	for _, seed := range []string{`{"t":{"0":-2}}`, `{"t":[1]}`, "group:g", `[a[b]]\Q[`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = compilePattern(text)
		_ = new(Partitions).UnmarshalText([]byte(text))
		var b Bound
		if b.UnmarshalText([]byte(text)) == nil && b.IsZero() {
			t.Error("an accepted bound says nothing")
		}
		for offset := range maps.Values(b.offsets) {
			if offset < earliest {
				t.Errorf("offset %d is accepted", offset)
			}
		}
	})
}

func TestBareOffsetsNameTheEnds(t *testing.T) {
	for text, want := range map[string]boundKind{"-1": atLatest, "-2": atEarliest} {
		var b Bound
		if must(t, b.UnmarshalText([]byte(text))); b.kind != want {
			t.Errorf("%s gives %+v", text, b)
		}
	}
}
