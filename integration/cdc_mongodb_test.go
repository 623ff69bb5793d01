//go:build integration

package integration

import (
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"landfall/integration/rig"
)

func TestTablesMirrorMongoDBThroughBothConnectors(t *testing.T) {
	t.Parallel()
	k, address, dir := rig.SharedKafka(t), rig.OwnMongoDB(t), t.TempDir()
	mongo := func(step string) []string {
		t.Helper()
		out, err := rig.Python("integration/cdc_mongodb.py", address, step).CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return strings.FieldsFunc(string(out), func(r rune) bool { return r == '\n' })
	}
	mongo("initiate")

	const text, formatter = "org.apache.kafka.connect.storage.StringConverter", "com.mongodb.kafka.connect.source.json.formatter."
	uri := "mongodb://" + address + "/?replicaSet=test"
	kinds := map[string]rig.Connector{
		"debezium": {"connector.class": "io.debezium.connector.mongodb.MongoDbConnector", "mongodb.connection.string": uri, "poll.interval.ms": "50"},
		"mongodb": {"connector.class": "com.mongodb.kafka.connect.MongoSourceConnector", "connection.uri": uri, "database": "shop", "collection": "docs",
			"startup.mode": "copy_existing", "poll.await.time.ms": "100"},
	}
	// Each name is the type of cdc and a variant, and starts the connector's topic.
	variants := map[string]rig.Connector{
		"debezium-whole":    {},
		"debezium-partial":  {"capture.mode": "change_streams"},
		"mongodb-strict":    {"change.stream.full.document": "updateLookup"},
		"mongodb-canonical": {"output.json.formatter": formatter + "ExtendedJson", "key.converter": text, "value.converter": text},
	}
	var connectors []rig.Connector
	for name, variant := range variants {
		kind, _, _ := strings.Cut(name, "-")
		maps.Copy(variant, kinds[kind])
		// One partition, so that the last document shows that all before it have come.
		variant["topic.prefix"], variant["topic.creation.default.partitions"] = name, "1"
		connectors = append(connectors, variant)
	}
	connect := rig.StartConnect(t, k, "connect-mongodb", connectors...)

	catchUp := func(name, lastID string) {
		t.Helper()
		kind, _, _ := strings.Cut(name, "-")
		table := filepath.Join(dir, name)
		connect.Await(t, name+" has "+lastID, func() bool {
			rig.Run(t, "load", "-b", k.Addr, "-t", name+".shop.docs", "--to", table, "--set", "cdc="+kind) // fails until there is a topic
			return strings.Contains(rig.Run(t, "show", "--to", table, "--json").Stdout, lastID)
		})
		if letters := rig.Succeed(t, "dead", "list", "--to", table, "--json"); letters != "" {
			t.Fatalf("%s has dead letters:\n%s", name, letters)
		}
	}
	for name := range variants {
		catchUp(name, "000000000000000000000013")
	}
	for _, step := range []string{"1", "2"} {
		want := mongo(step)
		for name := range variants {
			catchUp(name, strings.Repeat("f", 23)+step)
			rig.DeltaRS.Expect(t, filepath.Join(dir, name),
				`SELECT _id AS id, n, big, price, CAST("at" AS bigint) AS "at", token, address, tags, note FROM t WHERE _rescued IS NULL ORDER BY _id`, want...)
		}
	}
}
