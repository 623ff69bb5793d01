package rig

import (
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// Connector is the properties of a source connector. It makes its own topics, of three partitions.
type Connector map[string]string

// Connect is a standalone Kafka Connect worker, which writes JSON with schemas unless a
// connector says otherwise.
type Connect struct {
	args    []string
	offsets string
	process *Process
}

// StartConnect starts a worker for this test alone. jars names a file in integration/jars,
// less its ending. It does not wait for the connectors.
func StartConnect(t testing.TB, k *Kafka, jars string, connectors ...Connector) *Connect {
	t.Helper()
	dir := t.TempDir()
	c := &Connect{offsets: filepath.Join(dir, "offsets"), args: []string{
		"-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-Duser.timezone=GMT",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", tool(jars + "/*"), "org.apache.kafka.connect.cli.ConnectStandalone",
	}}
	write := func(properties map[string]string) {
		c.args = append(c.args, filepath.Join(dir, strconv.Itoa(len(c.args))+".properties"))
		check(t, os.WriteFile(c.args[len(c.args)-1], []byte(join(properties, "=", "\n")), 0o600))
	}
	write(map[string]string{
		"bootstrap.servers":            k.Addr,
		"listeners":                    "http://127.0.0.1:0",
		"plugin.discovery":             "service_load",
		"key.converter":                "org.apache.kafka.connect.json.JsonConverter",
		"value.converter":              "org.apache.kafka.connect.json.JsonConverter",
		"offset.storage.file.filename": c.offsets,
		"offset.flush.interval.ms":     "1000",
	})
	for i, connector := range connectors {
		properties := map[string]string{
			"name": "connector" + strconv.Itoa(i), "topic.creation.default.partitions": "3", "topic.creation.default.replication.factor": "1",
		}
		maps.Copy(properties, connector)
		write(properties)
	}
	c.start(t)
	t.Cleanup(func() {
		if c.process.Kill(); t.Failed() {
			t.Logf("Kafka Connect logged:\n%s", c.process.Stderr())
		}
	})
	return c
}

func (c *Connect) start(t testing.TB) {
	t.Helper()
	var err error
	c.process, err = start(Command("java", c.args...))
	check(t, err)
}

// Await is [Eventually] for something that the connectors bring about. It gives up when one fails.
func (c *Connect) Await(t testing.TB, what string, done func() bool) {
	t.Helper()
	Eventually(t, what, func() bool {
		if c.process.Exited() || strings.Contains(c.process.Stderr(), "Task is being killed") {
			t.Fatalf("Kafka Connect failed before %s", what)
		}
		return done()
	})
}

// Offsets returns what the worker has stored of its connectors' positions.
func (c *Connect) Offsets() []byte {
	stored, _ := os.ReadFile(c.offsets) // there is no file before the first flush
	return stored
}

// Crash kills the worker, and starts it again from offsets, which Offsets returned
// earlier. Its connectors send again what they have sent since.
func (c *Connect) Crash(t testing.TB, offsets []byte) {
	t.Helper()
	c.process.Kill()
	check(t, os.WriteFile(c.offsets, offsets, 0o600))
	c.start(t)
}
