package kafka

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"landfall/internal/option"
)

// Properties holds consumer properties under Kafka's own names.
type Properties map[string]string

// UnmarshalJSON reads an object of texts, numbers and booleans.
func (ps *Properties) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var given map[string]any
	if err := decoder.Decode(&given); err != nil {
		return errors.New("properties are written like {max.poll.records: 500}")
	}
	*ps = Properties{}
	ps.flatten("", given)
	return nil
}

// flatten joins nested keys with dots: a path such as properties.max.poll.records arrives nested.
func (ps Properties) flatten(prefix string, given map[string]any) {
	for name, value := range given {
		switch value := value.(type) {
		case map[string]any:
			ps.flatten(prefix+name+".", value)
		case nil:
			ps[prefix+name] = ""
		default:
			ps[prefix+name] = fmt.Sprint(value)
		}
	}
}

// tuning is what the properties set. A size or count of zero is chosen by the reader.
type tuning struct {
	clientID, rack                           string
	maxPollRecords                           int32
	fetchMin, fetchMax, partitionMax         int32
	receiveBuffer, sendBuffer                int32
	checkCRC                                 bool
	fetchWait, requestTimeout, dialTimeout   time.Duration
	idleTimeout, metadataAge                 time.Duration
	sessionTimeout, heartbeat, rebalanceWait time.Duration
}

var defaultTuning = tuning{
	clientID: "landfall", fetchMin: 1, checkCRC: true,
	fetchWait: 500 * time.Millisecond, requestTimeout: 15 * time.Second, dialTimeout: 4 * time.Second,
	idleTimeout: 30 * time.Second, metadataAge: 5 * time.Second,
	sessionTimeout: 10 * time.Second, heartbeat: 500 * time.Millisecond, rebalanceWait: time.Minute,
}

// tuning applies the properties to the defaults, and reports each one that cannot be applied.
func (ps Properties) tuning() (tuning, error) {
	t := defaultTuning
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(ps)) {
		if err := t.set(name, ps[name]); err != nil {
			errs = append(errs, option.Invalid("properties."+name, "%w", err))
		}
	}
	if t.heartbeat >= t.sessionTimeout {
		errs = append(errs, option.Invalid("properties", "heartbeat.interval.ms must be less than session.timeout.ms"))
	}
	return t, errors.Join(errs...)
}

// set applies one property. Its error never quotes the value, which may be a secret.
func (t *tuning) set(name, value string) error {
	name, value = strings.ToLower(strings.TrimSpace(name)), strings.TrimSpace(value)
	rules := t.rules()
	rule, known := rules[name]
	switch {
	case known:
		if err := rule(value); err != nil {
			return fmt.Errorf("property %s %w", name, err)
		}
		return nil
	case isSecurity(name):
		return fmt.Errorf("property %s is prohibited here; security is set by auth and tls, or by -F and -X", name)
	case slices.Contains(javaPlugins, name):
		return fmt.Errorf("property %s is prohibited: it names Java code, and format says how records are read", name)
	}
	return fmt.Errorf("unknown property %q%s", name, option.Suggest(name, slices.Sorted(maps.Keys(rules))))
}

func isSecurity(name string) bool {
	return strings.HasPrefix(name, "sasl.") || strings.HasPrefix(name, "ssl.") || strings.HasPrefix(name, "security.")
}

var javaPlugins = []string{"interceptor.classes", "key.deserializer", "value.deserializer", "metric.reporters"}

// A rule takes a property's value. Its error continues the sentence "property NAME".
type rule func(value string) error

func (t *tuning) rules() map[string]rule {
	rules := map[string]rule{
		"client.id":                          func(v string) error { t.clientID = v; return nil },
		"client.rack":                        func(v string) error { t.rack = v; return nil },
		"max.poll.records":                   count(&t.maxPollRecords, 1),
		"fetch.min.bytes":                    count(&t.fetchMin, 0),
		"fetch.max.bytes":                    count(&t.fetchMax, 0),
		"max.partition.fetch.bytes":          count(&t.partitionMax, 0),
		"receive.buffer.bytes":               count(&t.receiveBuffer, -1),
		"send.buffer.bytes":                  count(&t.sendBuffer, -1),
		"check.crcs":                         boolean(&t.checkCRC),
		"fetch.max.wait.ms":                  millis(&t.fetchWait, 0),
		"request.timeout.ms":                 millis(&t.requestTimeout, 100),
		"socket.connection.setup.timeout.ms": millis(&t.dialTimeout, 1),
		"connections.max.idle.ms":            millis(&t.idleTimeout, -1),
		"metadata.max.age.ms":                millis(&t.metadataAge, 0),
		"session.timeout.ms":                 millis(&t.sessionTimeout, 1),
		"heartbeat.interval.ms":              millis(&t.heartbeat, 1),
		"max.poll.interval.ms":               millis(&t.rebalanceWait, 1),

		"isolation.level":               only("aborted records would land", "read_committed"),
		"enable.auto.commit":            only("the group could run ahead of the table", "false"),
		"auto.offset.reset":             only("records would be skipped in silence; use start and fail_on_data_loss", "earliest", "none", "error", "smallest", "beginning"),
		"allow.auto.create.topics":      only("a misspelt topic would be created", "false"),
		"exclude.internal.topics":       only("patterns leave internal topics out; name one in topics", "true"),
		"group.protocol":                only("Landfall shares out partitions itself", "classic"),
		"partition.assignment.strategy": only("Landfall shares out partitions itself", "cooperative-sticky", "org.apache.kafka.clients.consumer.CooperativeStickyAssignor"),

		"bootstrap.servers":     refuse("use brokers"),
		"group.id":              refuse("use group"),
		"group.instance.id":     refuse("workers that share a pipeline file would fence each other"),
		"group.remote.assignor": refuse("Landfall shares out partitions itself"),
	}
	for _, name := range withoutEffect {
		rules[name] = func(string) error { return nil }
	}
	return rules
}

// withoutEffect lists consumer properties that tune something which Landfall lacks or sets elsewhere.
var withoutEffect = []string{
	"auto.commit.interval.ms", "auto.include.jmx.reporter", "client.dns.lookup", "default.api.timeout.ms", "enable.metrics.push",
	"metadata.recovery.rebootstrap.trigger.ms", "metadata.recovery.strategy", "metrics.num.samples", "metrics.recording.level",
	"metrics.sample.window.ms", "reconnect.backoff.max.ms", "reconnect.backoff.ms", "retry.backoff.max.ms", "retry.backoff.ms",
	"socket.connection.setup.timeout.max.ms",
}

func count(field *int32, least int64) rule {
	return func(value string) error {
		n, err := strconv.ParseInt(value, 10, 32)
		if err != nil || n < least {
			return fmt.Errorf("must be a whole number from %d to 2147483647", least)
		}
		*field = int32(n)
		return nil
	}
}

func millis(field *time.Duration, least int64) rule {
	return func(value string) error {
		var n int32
		if err := count(&n, least)(value); err != nil {
			return err
		}
		*field = time.Duration(n) * time.Millisecond
		return nil
	}
}

func boolean(field *bool) rule {
	return func(value string) error {
		var ok bool
		if *field, ok = option.ParseBool(value); !ok {
			return errors.New("must be true or false")
		}
		return nil
	}
}

// only accepts the values that say what Landfall does anyway.
func only(because string, allowed ...string) rule {
	return func(value string) error {
		if slices.ContainsFunc(allowed, func(a string) bool { return strings.EqualFold(a, value) }) {
			return nil
		}
		return fmt.Errorf("can only be %s: %s", allowed[0], because)
	}
}

func refuse(because string) rule {
	return func(string) error { return fmt.Errorf("cannot be set: %s", because) }
}
