package format_test

import (
	"crypto/tls"
	"encoding/binary"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"landfall/internal/decode"
	"landfall/internal/decode/decodetest"
	"landfall/internal/decode/plan"
	"landfall/internal/fault"
	"landfall/internal/format"
	"landfall/internal/option"
	"landfall/internal/record"
	"landfall/internal/registry"
	"landfall/internal/tlsconfig"
)

const (
	orderV1 = `{"type":"record","name":"Order","fields":[{"name":"id","type":"int"}]}`
	orderV2 = `{"type":"record","name":"Order","fields":[{"name":"id","type":"long"},{"name":"note","type":"string"}]}`
)

// fake is a registry that counts its requests, with orderV1 and orderV2 as schemas 1 and 2.
type fake struct {
	*srfake.Registry
	requests atomic.Int32
}

func newFake(t *testing.T, options ...srfake.Option) *fake {
	f := &fake{Registry: srfake.New(options...)}
	t.Cleanup(f.Close)
	f.SeedSchema("orders", 1, 1, sr.Schema{Schema: orderV1})
	f.SeedSchema("orders", 2, 2, sr.Schema{Schema: orderV2})
	f.Intercept(func(http.ResponseWriter, *http.Request) bool { f.requests.Add(1); return false })
	return f
}

func (f *fake) open(t *testing.T, value string) decode.Formats {
	return open(t, format.Options{Value: value, Registry: registry.Options{URL: option.Secret(f.URL())}})
}

func open(t *testing.T, o format.Options) decode.Formats {
	t.Helper()
	formats, err := o.Open()
	if err := errors.Join(o.Validate(), err); err != nil {
		t.Fatal(err)
	}
	return formats
}

func framed(id uint32, payload string) string {
	return string(binary.BigEndian.AppendUint32([]byte{0}, id)) + payload
}

func try(t *testing.T, formats decode.Formats, records ...record.Record) (record.Counts, error) {
	result, err := decodetest.Worker(t, formats, decode.Options{}).Decode(t.Context(), decodetest.Runs(records))
	return result.Counts, err
}

func order() record.Record { return record.Record{Value: []byte(framed(1, "\x02"))} }

func TestVersionsShareATopicWithBadRecords(t *testing.T) {
	f := newFake(t)
	f.SeedSchema("other", 1, 3, sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; message M {}`})
	f.SeedSchema("broken", 1, 4, sr.Schema{Schema: `{"type":"nonesuch"}`})
	records := decodetest.Values(framed(1, "\x02"), framed(2, "\x04\x02x"), framed(1, "\x06"), "", "{}", framed(9, "\x02"), framed(9, "\x02"), framed(3, "\x00"), framed(4, ""))
	decodetest.Expect(t, f.open(t, "avro"), append([]record.Record{{Key: []byte("k")}}, records...),
		"id long, note string", `{"id":null,"_kafka_key":"k","note":null}`, `{"id":1,"note":null}`, `{"id":2,"note":"x"}`, `{"id":3,"note":null}`,
		"dead: nor a tombstone", "dead: bare records need a schema_file", "dead: schema 9: unknown to the registry", "dead: schema 9: unknown to the registry",
		"dead: schema 3 is protobuf, and the format is set to avro", `dead: "nonesuch"`)
	if got := f.requests.Load(); got != 5 {
		t.Errorf("5 ids made %d requests", got)
	}
}

func TestAHeaderComesBeforeWhatLooksLikeAPrefix(t *testing.T) {
	f := newFake(t)
	f.SeedSchema("five", 1, 5, sr.Schema{Schema: `{"type":"record","name":"R","fields":[{"name":"a","type":{"type":"fixed","name":"F","size":6}}]}`})
	registered, _ := f.GetSchema("five", 1)
	guid := uuid.MustParse(registered.GUID)
	records := []record.Record{order(), order()}
	records[0].Headers = []record.Header{{Key: "__value_schema_id", Value: append([]byte{1}, guid[:]...)}}
	records[1].Headers = []record.Header{{Key: "__value_schema_id", Value: []byte("junk")}}
	decodetest.Expect(t, f.open(t, "avro"), records, "a binary", `{"a":"AAAAAAEC"}`, "dead: holds no schema id")
}

func TestReferencesAreFollowedOnceEach(t *testing.T) {
	f := newFake(t)
	to := func(subjects ...string) (references []sr.SchemaReference) {
		for _, s := range subjects {
			references = append(references, sr.SchemaReference{Name: s + ".proto", Subject: s, Version: 1})
		}
		return references
	}
	seed := func(subject string, id int, source string, references []sr.SchemaReference) {
		f.SeedSchema(subject, 1, id, sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; ` + source, References: references})
	}
	seed("a/id", 10, `message ID { int32 n = 1; }`, nil)
	seed("shop", 11, `import "a/id.proto"; message Shop { ID id = 1; }`, to("a/id"))
	seed("events", 12, `import "shop.proto"; import "a/id.proto"; message Paid { Shop shop = 1; } message Sent { ID parcel = 1; }`, to("shop", "a/id"))
	decodetest.Expect(t, f.open(t, "protobuf"), decodetest.Values(framed(12, "\x00\x0a\x04\x0a\x02\x08\x07"), framed(12, "\x02\x02\x0a\x02\x08\x08")),
		"shop struct<id:struct<n:int>>, parcel struct<n:int>", `{"shop":{"id":{"n":7}},"parcel":null}`, `{"shop":null,"parcel":{"n":8}}`)
	if got := f.requests.Load(); got != 3 {
		t.Errorf("3 schemas made %d requests", got)
	}
}

func TestManyWorkersAskOnce(t *testing.T) {
	f := newFake(t)
	formats := f.open(t, "avro")
	var workers sync.WaitGroup
	for range 8 {
		workers.Go(func() {
			if counts, err := try(t, formats, order()); err != nil || counts.Rows != 1 {
				t.Errorf("got %+v, %v", counts, err)
			}
		})
	}
	if workers.Wait(); f.requests.Load() != 1 {
		t.Errorf("got %d requests", f.requests.Load())
	}
	keyed := order()
	for _, key := range []string{"text", framed(1, "\x02")} {
		keyed.Key = []byte(key)
		decodetest.NoAllocations(t, formats, keyed)
	}
}

func TestATroubledRegistryMakesNoDeadLetter(t *testing.T) {
	f := newFake(t)
	formats := f.open(t, "avro")
	for _, c := range []struct {
		status int
		body   string
		final  bool
	}{
		{200, "<html>", false}, {404, "<html>", false}, {200, "{}", false}, {503, "", false}, {429, "", false}, {500, `{"error_code":50001}`, false},
		{401, "", true}, {403, `{"error_code":40301}`, true}, {404, `{"error_code":404}`, true}, {404, "404 page not found", true},
	} {
		f.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
			return true
		})
		_, err := try(t, formats, order())
		if _, outage := errors.AsType[*plan.Outage](err); outage == c.final || errors.Is(err, fault.ErrFinal) != c.final {
			t.Errorf("%+v: got %v", c, err)
		}
		f.ClearInterceptors()
	}
	decodetest.Expect(t, formats, []record.Record{order()}, "id int", `{"id":1}`)
	f.Close()
	if _, err := try(t, formats, decodetest.Values(framed(2, ""))...); err == nil || errors.Is(err, fault.ErrFinal) {
		t.Errorf("with the registry down, got %v", err)
	}
}

func TestLoginsAreSentAndNeverShown(t *testing.T) {
	const secret = "s3/c,r#t@"
	basic, bearer := newFake(t, srfake.WithAuth("Basic bWU6czMvYyxyI3RA")), newFake(t, srfake.WithAuth("Bearer "+secret))
	within := func(login string) option.Secret {
		return option.Secret(strings.Replace(basic.URL(), "//", "//"+login+"@", 1))
	}
	for i, c := range []struct {
		registry.Options
		accepted bool
	}{
		{registry.Options{URL: option.Secret(basic.URL() + "/"), Username: "me", Password: secret}, true},
		{registry.Options{URL: within("me:" + secret)}, true},
		{registry.Options{URL: within("me:s3%2Fc%2Cr%23t%40")}, true},
		{registry.Options{URL: option.Secret(bearer.URL()), Token: secret}, true},
		{registry.Options{URL: option.Secret(bearer.URL()), TokenFile: save(t, t.TempDir(), "token", secret+"\r\n")}, true},
		{registry.Options{URL: within("you:" + secret)}, false},
		{registry.Options{URL: option.Secret(basic.URL()), Token: secret}, false},
	} {
		counts, err := try(t, open(t, format.Options{Value: "avro", Registry: c.Options}), order())
		if c.accepted != (counts.Rows == 1) || !c.accepted && (!errors.Is(err, fault.ErrFinal) || strings.Contains(err.Error(), "s3")) {
			t.Errorf("login %d: got %+v, %v", i, counts, err)
		}
	}
}

func TestARegistryMayHaveItsOwnCAAndWantACertificate(t *testing.T) {
	server := httptest.NewUnstartedServer(newFake(t).Handler())
	server.TLS, server.Config.ErrorLog = &tls.Config{ClientAuth: tls.RequireAnyClientCert}, log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	cert := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	key, _ := tlsconfig.KeyPEM(server.TLS.Certificates[0].PrivateKey)
	load := func(settings *tlsconfig.TLS) (record.Counts, error) {
		return try(t, open(t, format.Options{Value: "avro", Registry: registry.Options{URL: option.Secret(server.URL), TLS: settings}}), order())
	}
	if _, err := load(nil); !errors.Is(err, fault.ErrFinal) || !strings.Contains(fault.Hint(err), "ca_file") {
		t.Errorf("with no CA, got %v", err)
	}
	if _, err := load(&tlsconfig.TLS{CA: cert}); err == nil {
		t.Error("with no certificate, got no error")
	}
	if counts, err := load(&tlsconfig.TLS{CA: cert, Cert: cert, Key: option.Secret(key)}); err != nil || counts.Rows != 1 {
		t.Errorf("got %+v, %v", counts, err)
	}
}

func TestAutoKeysUseTheRegistryWhereTheyDecodeWhole(t *testing.T) {
	f := newFake(t)
	f.SeedSchema("key", 1, 3, sr.Schema{Schema: `"string"`})
	var records []record.Record
	for _, key := range []string{framed(1, "\x54"), framed(3, "\x02k"), "plain", framed(1, "\x02\xff")} {
		records = append(records, record.Record{Key: []byte(key), Value: []byte("1")})
	}
	formats := f.open(t, "json")
	decodetest.Expect(t, formats, records, "value long", `{"value":1,"_kafka_key":"{\"id\":42}"}`, `{"value":1,"_kafka_key":"k"}`, `{"value":1,"_kafka_key":"plain"}`,
		`{"value":1,"_kafka_key":"AAAAAAEC/w==","_rescued":"{\"_kafka_key\":{\"encoding\":\"base64\"}}"}`)
	for i := range uint64(1000) {
		records = append(records, record.Record{Key: binary.BigEndian.AppendUint64(nil, i<<24), Value: []byte("1")})
	}
	if counts, err := try(t, formats, records...); err != nil || counts.Rows != 1004 || f.requests.Load() > 20 {
		t.Errorf("got %+v and %v, after %d requests", counts, err, f.requests.Load())
	}
}

func save(t *testing.T, dir, name, text string) option.Path {
	path := filepath.Join(dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
	return option.Path(path)
}

func TestSchemaFilesReadBareAndFramedRecords(t *testing.T) {
	dir := t.TempDir()
	avsc := save(t, dir, "order.avsc", "\uFEFF// Orders.\r\n"+orderV1+"\r\n")
	records := decodetest.Values("\x00", framed(77, "\x04"))
	records[0].Key = []byte("\x06")
	decodetest.Expect(t, open(t, format.Options{Value: "avro", SchemaFile: avsc, Key: "avro", KeySchemaFile: avsc}), records,
		"id int", `{"id":0,"_kafka_key":"{\"id\":3}"}`, `{"id":2}`)

	save(t, dir, "shop/id.proto", "\uFEFFsyntax = \"proto3\";\r\nmessage ID { int32 n = 1; }\r\n")
	source := save(t, dir, "shop/order.proto", `syntax = "proto3"; import "shop/id.proto"; message Other {} message Order { ID id = 1; } // Orders.`)
	decodetest.Expect(t, open(t, format.Options{Value: "protobuf", SchemaFile: source, Message: "Order"}), decodetest.Values("\x0a\x02\x08\x01", framed(7, "\x02\x02\x0a\x00"), "", framed(7, "\x00")),
		"id struct<n:int>", `{"id":{"n":1}}`, `{"id":{"n":0}}`, `{"id":null}`, "dead: names the message Other, not Order")

	schema := save(t, dir, "order.json", `{"type":"object","properties":{"id":{"type":"integer"}}}`)
	decodetest.Expect(t, open(t, format.Options{Value: "json_schema", SchemaFile: schema}), decodetest.Values(`{"id":1}`, framed(7, `{"id":2}`)), "id long", `{"id":1}`, `{"id":2}`)
}

func TestARecordThatReadsBothWaysIsNotGuessedAt(t *testing.T) {
	var fields []string
	for _, name := range "abcd" {
		fields = append(fields, fmt.Sprintf(`{"name":"%c","type":"int"}`, name))
	}
	o := format.Options{Value: "avro", SchemaFile: save(t, t.TempDir(), "r.avsc", `{"type":"record","name":"R","fields":[`+strings.Join(fields, ",")+`,{"name":"e","type":"string"}]}`)}
	const columns = "a int, b int, c int, d int, e string"
	records := decodetest.Values(framed(10, "BBBB\x00"), framed(2, "x"))
	decodetest.Expect(t, open(t, o), records, columns, `{"a":0,"b":0,"c":0,"d":0,"e":"x"}`, "dead: set format.framed to true or false")
	o.Framed = new(true)
	decodetest.Expect(t, open(t, o), records[:1], columns, `{"a":33,"b":33,"c":33,"d":33,"e":""}`)
	o.Framed = new(false)
	decodetest.Expect(t, open(t, o), records[:1], columns, `{"a":0,"b":0,"c":0,"d":0,"e":"BBBB\u0000"}`)
}

func TestMissingAndClashingSettingsAreNamed(t *testing.T) {
	dir := t.TempDir()
	two := save(t, dir, "two.proto", `syntax = "proto3"; message A {} message B {}`)
	for want, o := range map[string]format.Options{
		"format.value is avro, which needs a schema":   {Value: "avro"},
		"format.key is protobuf, which needs a schema": {Key: "protobuf"},
		"set that to protobuf":                         {SchemaFile: two},
		"format.key is auto, which has no schema":      {KeySchemaFile: "k.json"},
		"as one of [A, B]":                             {Value: "protobuf", SchemaFile: two},
		"each record names its own":                    {Message: "A"},
		"format.schema_file: open":                     {Value: "avro", SchemaFile: option.Path(filepath.Join(dir, "none"))},
		"not JSON at line 3":                           {Value: "avro", SchemaFile: save(t, dir, "bad.avsc", "/*\n*/{\n,}")},
		`i.proto:2:8: the import "gone.proto"`:         {Value: "protobuf", SchemaFile: save(t, dir, "i.proto", "syntax = \"proto3\";\nimport \"gone.proto\";")},
		"format.registry.url is missing":               {Registry: registry.Options{Token: "t"}},
		"write it like http://":                        {Registry: registry.Options{URL: "localhost:8081"}},
		"must start with https://":                     {Registry: registry.Options{URL: "http://localhost:8081", TLS: &tlsconfig.TLS{}}},
		"needs fields":                                 {Value: "fixed"},
	} {
		err := o.Validate()
		if err == nil {
			if _, err = o.Open(); !errors.Is(err, fault.ErrUsage) {
				t.Errorf("%v is no usage error", err)
			}
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestSchemaFileDoesNotStandForTwoSchemas(t *testing.T) {
	o := format.Options{Value: "avro", SchemaFile: option.Path(filepath.Join(t.TempDir(), "n.avsc"))}
	if err := os.WriteFile(string(o.SchemaFile), []byte(`"int"`), 0o600); err != nil {
		t.Fatal(err)
	}
	records := decodetest.Values(framed(1, "\x02"), framed(2, "\x02\x02"), framed(1, "\x04"), framed(3, "\x06"))
	if _, err := try(t, open(t, o), records...); !errors.Is(err, fault.ErrFinal) || !strings.Contains(err.Error(), "names schema 3, an earlier one names schema 1") {
		t.Errorf("got %v", err)
	}
	o.Framed = new(true)
	decodetest.Expect(t, open(t, o), records, "value int", `{"value":1}`, `{"value":2}`, `{"value":3}`, "dead: left over")
}
