package delta

import (
	"encoding/json"
	"errors"
	"fmt"

	"landfall/internal/schema"
)

// dataType is a type in the form of a table's schemaString.
type dataType struct {
	Type              string    `json:"type"` // a scalar's name, or struct, array or map
	Fields            []field   `json:"fields,omitzero"`
	ElementType       *dataType `json:"elementType,omitempty"`
	ContainsNull      *bool     `json:"containsNull,omitempty"`
	KeyType           *dataType `json:"keyType,omitempty"`
	ValueType         *dataType `json:"valueType,omitempty"`
	ValueContainsNull *bool     `json:"valueContainsNull,omitempty"`
}

type field struct {
	Name     string   `json:"name"`
	Type     dataType `json:"type"`
	Nullable bool     `json:"nullable"`
	Metadata notes    `json:"metadata"`
}

// notes is a field's metadata. Values stay raw, so that others' survive to the digit.
type notes map[string]json.RawMessage

func (n notes) text(key string) (text string, ok bool) {
	return text, n[key] != nil && json.Unmarshal(n[key], &text) == nil
}

func (n notes) set(key string, value any) {
	n[key], _ = json.Marshal(value) // of text and numbers, which cannot fail
}

// nestedType is dataType without its methods.
type nestedType dataType

func (t *dataType) nested() bool { return t.Type == "struct" || t.Type == "array" || t.Type == "map" }

// MarshalJSON writes a scalar type as its name alone.
func (t dataType) MarshalJSON() ([]byte, error) {
	if t.nested() {
		return json.Marshal(nestedType(t))
	}
	return json.Marshal(t.Type)
}

// UnmarshalJSON reads a name or an object.
func (t *dataType) UnmarshalJSON(data []byte) error {
	var into any = (*nestedType)(t)
	if data[0] == '"' {
		into = &t.Type
	}
	if err := json.Unmarshal(data, into); err != nil {
		return err
	}
	if t.Type == "array" && t.ElementType == nil || t.Type == "map" && (t.KeyType == nil || t.ValueType == nil) {
		return errors.New("an array or map does not say what it holds")
	}
	return nil
}

// walk calls visit for t and each type in it, with the field whose type it is, if any.
func (t *dataType) walk(owner *field, visit func(*field, *dataType)) {
	visit(owner, t)
	for i := range t.Fields {
		t.Fields[i].Type.walk(&t.Fields[i], visit)
	}
	for _, inner := range []*dataType{t.ElementType, t.KeyType, t.ValueType} {
		if inner != nil {
			inner.walk(nil, visit)
		}
	}
}

var scalarNames = map[schema.Kind]string{
	schema.Bool: "boolean", schema.Byte: "byte", schema.Short: "short", schema.Int: "integer", schema.Long: "long",
	schema.Float: "float", schema.Double: "double", schema.Date: "date", schema.Timestamp: "timestamp",
	schema.TimestampNTZ: "timestamp_ntz", schema.String: "string", schema.Binary: "binary",
}

func scalarName(t schema.Type) string {
	switch {
	case t.Kind == schema.Decimal:
		return t.String()
	case t.Kind.Text():
		return scalarNames[schema.String]
	}
	return scalarNames[t.Kind]
}

func parseScalar(name string) (t schema.Type, ok bool) {
	for kind, known := range scalarNames {
		if name == known {
			return schema.Type{Kind: kind}, true
		}
	}
	t.Kind = schema.Decimal
	_, err := fmt.Sscanf(name, "decimal(%d,%d)", &t.Precision, &t.Scale)
	return t, err == nil && 0 <= t.Scale && t.Scale <= t.Precision && 1 <= t.Precision && t.Precision <= schema.MaxPrecision
}
