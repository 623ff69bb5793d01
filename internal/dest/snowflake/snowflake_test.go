package snowflake

import (
	"fmt"
	"strings"
	"testing"

	"landfall/internal/dest/warehouse"
	"landfall/internal/option"
	"landfall/internal/schema"
)

func TestAccountsAsPeopleWriteThem(t *testing.T) {
	for typed, want := range map[string]string{
		"myorg-shop":           "myorg-shop myorg-shop.snowflakecomputing.com",
		"xy123.eu-west-1.aws":  "xy123 xy123.eu-west-1.aws.snowflakecomputing.com",
		"xy123.cn-north-1.aws": "xy123 xy123.cn-north-1.aws.snowflakecomputing.cn",
		"https://myorg-shop.privatelink.snowflakecomputing.com/": "myorg-shop myorg-shop.privatelink.snowflakecomputing.com",
		"https://app.snowflake.com/myorg/shop":                   "",
		"app.snowflake.com":                                      "",
		"me@host":                                                "",
	} {
		o, got := Options{Account: typed}, ""
		if o.Validate() == nil {
			got = o.config().Account + " " + o.config().Host
		}
		if got != want {
			t.Errorf("%q gave %q, want %q", typed, got, want)
		}
	}
}

func TestLoginMistakes(t *testing.T) {
	for want, auth := range map[string]Auth{
		"does not use it":           {Type: byKeyPair, PrivateKey: "k", Password: "p"},
		"private_key_file, private": {Type: byKeyPair},
		"exactly one":               {Type: byToken, Token: "t", TokenFile: "f"},
		"client_id and":             {Type: byOAuth, TokenURL: "https://example.com/token"},
	} {
		if err := auth.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestStageAddresses(t *testing.T) {
	t.Setenv("AZURE_STORAGE_ACCOUNT", "")
	t.Setenv("AZURE_STORAGE_ACCOUNT_NAME", "")
	for location, want := range map[option.Location]string{
		"s3a://b":     "s3://b/",
		"gs://b/tmp/": "gcs://b/tmp/",
		"abfss://c@acct.dfs.core.windows.net/tmp": "azure://acct.blob.core.windows.net/c/tmp/",
		"azblob://c/tmp": "account's name",
		"./folder":       "reads from",
	} {
		var s Stage
		s.Store.Location = location
		if got, err := s.url(); got != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s gave %q, %v; want %q", location, got, err, want)
		}
		if err := s.Validate(); err == nil || !strings.Contains(err.Error(), "storage integration") {
			t.Errorf("%s with no integration gave %v", location, err)
		}
	}
}

// described returns a column from its type, length and digits of a second in the information schema.
func described(native string, length, digits int, collation string) warehouse.Column {
	return describeColumn([][]byte{[]byte("C"), []byte(native), fmt.Append(nil, length), nil, nil, fmt.Append(nil, digits), nil, nil, nil, []byte(collation)})
}

func TestPremadeColumnsTakeOnlyWhatTheyKeep(t *testing.T) {
	text := func(kind schema.Kind, s string) schema.Value { return schema.Value{Kind: kind, Bytes: []byte(s)} }
	for i, c := range []struct {
		column       warehouse.Column
		held, unheld schema.Value
	}{
		{described("TEXT", 2, 0, ""), text(schema.String, "éé"), text(schema.String, "abc")},
		{described("TEXT", 1<<20, 0, ""), text(schema.String, "\x00"), text(schema.String, strings.Repeat("x", 1<<20+1))},
		{described("BINARY", 2, 0, ""), text(schema.Binary, "ab"), text(schema.Binary, "éé")},
		{described("TIMESTAMP_NTZ", 0, 3, ""), schema.Value{Kind: schema.TimestampNTZ, Int: -1000}, schema.Value{Kind: schema.TimestampNTZ, Int: 1001}},
		{described("OBJECT", 0, 0, ""), text(schema.JSON, "{}"), text(schema.JSON, "[]")},
		{described("ARRAY", 0, 0, ""), text(schema.JSON, "[]"), text(schema.JSON, "1")},
	} {
		if rule := new(database).Rule(c.column).Test; rule(c.held) != "" || rule(c.unheld) == "" {
			t.Errorf("case %d, %s: got %q and %q", i, c.column.Native, rule(c.held), rule(c.unheld))
		}
	}
	if got := new(database).Same("a", "b", described("TEXT", 9, 0, "en-ci")); got != "COLLATE(a, 'utf8') = COLLATE(b, 'utf8')" {
		t.Errorf("keys with a collation are compared by %s", got)
	}
}

func TestClusteringKeyPinsOnlyItsOwnColumns(t *testing.T) {
	for column, want := range map[string]bool{"ID": true, "AT": true, `a "b`: true, "N": false, "A": false, "DATE": false} {
		if got := mentions(`LINEAR(id, TO_DATE(AT), "a ""b")`, column); got != want {
			t.Errorf("%s is pinned: %v, want %v", column, got, want)
		}
	}
}
