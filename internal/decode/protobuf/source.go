package protobuf

import (
	"context"
	"embed"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	// Confluent's serializers register no references for google/type.
	_ "google.golang.org/genproto/googleapis/type/calendarperiod"
	_ "google.golang.org/genproto/googleapis/type/color"
	_ "google.golang.org/genproto/googleapis/type/date"
	_ "google.golang.org/genproto/googleapis/type/datetime"
	_ "google.golang.org/genproto/googleapis/type/dayofweek"
	_ "google.golang.org/genproto/googleapis/type/decimal"
	_ "google.golang.org/genproto/googleapis/type/expr"
	_ "google.golang.org/genproto/googleapis/type/fraction"
	_ "google.golang.org/genproto/googleapis/type/interval"
	_ "google.golang.org/genproto/googleapis/type/latlng"
	_ "google.golang.org/genproto/googleapis/type/money"
	_ "google.golang.org/genproto/googleapis/type/month"
	_ "google.golang.org/genproto/googleapis/type/phone_number"
	_ "google.golang.org/genproto/googleapis/type/postaladdress"
	_ "google.golang.org/genproto/googleapis/type/quaternion"
	_ "google.golang.org/genproto/googleapis/type/timeofday"

	"landfall/internal/registry"
)

//go:embed confluent
var confluent embed.FS

// link compiles a schema with its imports.
func link(doc registry.Document) (protoreflect.FileDescriptor, error) {
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(imports{doc}), MaxParallelism: 1}
	files, err := compiler.Compile(context.Background(), doc.Name)
	if err != nil {
		return nil, err
	}
	return files[0], nil
}

type imports struct{ registry.Document }

// FindFileByPath looks among what the schema brings, then among the files that are built in.
func (d imports) FindFileByPath(path string) (protocompile.SearchResult, error) {
	if path == d.Name {
		return parse(path, d.Text)
	}
	if !strings.HasPrefix(path, "google/protobuf/") {
		if text, err := d.brought(path); err == nil {
			return parse(path, text)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return protocompile.SearchResult{}, err
		}
	}
	if text, err := confluent.ReadFile(path); err == nil {
		return parse(path, string(text))
	}
	if file, err := protoregistry.GlobalFiles.FindFileByPath(path); err == nil {
		return protocompile.SearchResult{Desc: file}, nil
	}
	if d.Load != nil {
		return protocompile.SearchResult{}, fmt.Errorf("the import %q is found neither from the schema's folder nor from one above it", path)
	}
	return protocompile.SearchResult{}, fmt.Errorf("the import %q is not among the schema's references", path)
}

func (d imports) brought(path string) (string, error) {
	for _, r := range d.References {
		if r.Name == path {
			return r.Text, nil
		}
	}
	// Imports start at the root of a tree of files, in which this one may lie deep.
	const highest = 10
	for up := 0; d.Load != nil && up <= highest; up++ {
		if text, err := d.Load(strings.Repeat("../", up) + path); !errors.Is(err, fs.ErrNotExist) {
			return text, err
		}
	}
	return "", fs.ErrNotExist
}

// parse reads source text, or a descriptor in base64, which is what some clients register.
func parse(path, text string) (protocompile.SearchResult, error) {
	var descriptor descriptorpb.FileDescriptorProto
	if binary, err := base64.StdEncoding.DecodeString(text); err == nil && proto.Unmarshal(binary, &descriptor) == nil {
		descriptor.Name = &path
		nameForJSON(descriptor.GetMessageType())
		return protocompile.SearchResult{Proto: &descriptor}, nil
	}
	handler := reporter.NewHandler(nil)
	tree, err := parser.Parse(path, strings.NewReader(text), handler)
	if err != nil {
		return protocompile.SearchResult{}, err
	}
	// A registry that turns a descriptor into text may spell out a map's entry, which protoc forbids.
	result, err := parser.ResultFromAST(tree, !strings.Contains(text, "map_entry"), handler)
	return protocompile.SearchResult{ParseResult: result}, err
}

// nameForJSON fills in the names that generated code leaves out, and that the linker
// would then take for equal.
func nameForJSON(messages []*descriptorpb.DescriptorProto) {
	for _, m := range messages {
		for _, f := range m.GetField() {
			f.JsonName = f.Name
		}
		nameForJSON(m.GetNestedType())
	}
}
