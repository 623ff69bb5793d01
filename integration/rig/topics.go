package rig

import (
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// quickJVM trades a JVM's top speed for a cheaper start.
const quickJVM = "-XX:TieredStopAtLevel=1"

var sharedKafka = sync.OnceValues(func() (*Kafka, error) {
	k, err := StartKafka(filepath.Join(shared.dir, "kafka"), KafkaOptions{Java: []string{quickJVM}})
	if err == nil {
		atExit(k.Kill)
	}
	return k, err
})

// SharedKafka returns the broker that all tests share. Do not stop it.
func SharedKafka(t testing.TB) *Kafka {
	t.Helper()
	k, err := sharedKafka()
	check(t, err)
	return k
}

// OwnKafka starts a broker for this test alone.
func OwnKafka(t testing.TB, options KafkaOptions) *Kafka {
	t.Helper()
	options.Java = append([]string{quickJVM}, options.Java...)
	k, err := StartKafka(t.TempDir(), options)
	check(t, err)
	t.Cleanup(k.Kill)
	return k
}

// Admin returns an admin client on the plain listener.
func (k *Kafka) Admin(t testing.TB) *kadm.Client {
	t.Helper()
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(k.Addr), kgo.MetadataMinAge(10*time.Millisecond))
	check(t, err)
	t.Cleanup(admin.Close)
	return admin
}

// Topic makes a topic with a new name. Each config is "key=value".
func (k *Kafka) Topic(t testing.TB, partitions int32, configs ...string) string {
	t.Helper()
	name := "topic-" + strings.ToLower(rand.Text()[:8])
	check(t, CreateTopic(k.Admin(t), name, partitions, configs...))
	return name
}

// CreateTopic makes a topic and waits until all its partitions serve.
func CreateTopic(admin *kadm.Client, name string, partitions int32, configs ...string) error {
	settings := map[string]*string{}
	for _, config := range configs {
		key, value, _ := strings.Cut(config, "=")
		settings[key] = &value
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if _, err := admin.CreateTopic(ctx, partitions, 1, settings, name); err != nil {
		return fmt.Errorf("create topic %s: %w", name, err)
	}
	for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		ends, err := admin.ListEndOffsets(ctx, name)
		if err == nil && ends.Error() == nil && len(ends[name]) == int(partitions) {
			return nil
		}
	}
	return fmt.Errorf("wait for topic %s: %w", name, ctx.Err())
}
