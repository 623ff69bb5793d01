//go:build unix

package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"os"
	"sync"
	"time"

	"github.com/bufbuild/protocompile"
	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
)

var (
	//go:embed formats.avsc
	avroText string
	//go:embed formats.proto
	protobufText string

	asAvro     = variant{registered: "avro", rewrite: avroRecord, peer: "bench/formats_peer.py"}
	asProtobuf = variant{registered: "protobuf", rewrite: protobufRecord, peer: "bench/formats_peer.py"}
)

// registryURL is that of a registry that serves the two schemas until the benchmark ends.
var registryURL = sync.OnceValue(func() string {
	r := srfake.New()
	r.SeedSchema("avro", 1, 1, sr.Schema{Schema: avroText})
	r.SeedSchema("protobuf", 1, 2, sr.Schema{Schema: protobufText, Type: sr.TypeProtobuf})
	return r.URL()
})

// useRegistry points a pipeline at the registry. The peer is spared it, and the compiling of Protobuf.
func useRegistry(pipeline map[string]any, format, base string) error {
	pipeline["format"] = map[string]any{"value": format, "registry": map[string]string{"url": registryURL()}}
	return os.WriteFile(base+".descriptor", must(proto.Marshal(protodesc.ToFileDescriptorProto(protobufFile()))), 0o600)
}

var avroSchema = sync.OnceValue(func() *avro.Schema { return avro.MustParse(avroText) })

func avroRecord(_ int, event []byte) []byte {
	var order struct {
		EventID    string            `json:"event_id" avro:"event_id"`
		OrderID    int64             `json:"order_id" avro:"order_id"`
		CustomerID int64             `json:"customer_id" avro:"customer_id"`
		CreatedAt  time.Time         `json:"created_at" avro:"created_at"`
		Status     string            `avro:"status"`
		Country    *string           `avro:"country"`
		Currency   *string           `avro:"currency"`
		Total      float64           `avro:"total"`
		Quantity   int64             `avro:"quantity"`
		Gift       bool              `avro:"gift"`
		Email      *string           `avro:"email"`
		Shipping   map[string]string `avro:"shipping"`
		Tags       []string          `avro:"tags"`
		Note       *string           `avro:"note"`
	}
	must(0, json.Unmarshal(event, &order))
	return must(avroSchema().AppendEncode([]byte{0, 0, 0, 0, 1}, &order))
}

var protobufFile = sync.OnceValue(func() protoreflect.FileDescriptor {
	source := protocompile.SourceAccessorFromMap(map[string]string{"order.proto": protobufText})
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(&protocompile.SourceResolver{Accessor: source})}
	return must(compiler.Compile(context.Background(), "order.proto"))[0]
})

// protobufRecord writes fields in the order of their numbers, as generated code does.
func protobufRecord(_ int, event []byte) []byte {
	order := dynamicpb.NewMessage(protobufFile().Messages().Get(0))
	must(0, protojson.Unmarshal(event, order))
	return must(proto.MarshalOptions{Deterministic: true}.MarshalAppend([]byte{0, 0, 0, 0, 2, 0}, order))
}

// must is for work on the benchmark's own schemas and events.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
