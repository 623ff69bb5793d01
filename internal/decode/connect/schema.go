package connect

import (
	"landfall/internal/decode/json"
	"landfall/internal/schema"
)

// primitives holds the names that JsonConverter writes, and those of Confluent's JSON Schemas.
var primitives = map[string]schema.Kind{
	"boolean": schema.Bool, "string": schema.String, "bytes": schema.Binary,
	"int8": schema.Int, "int16": schema.Int, "int32": schema.Int, "int64": schema.Long,
	"float": schema.Float, "float32": schema.Float, "double": schema.Double, "float64": schema.Double,
}

// Primitive returns the type that Connect calls name.
func Primitive(name string) (Type, bool) {
	kind, ok := primitives[name]
	return Plain(kind), ok
}

// keywords holds all that a Connect schema has. Another key marks another language's
// schema, such as Avro's or JSON Schema's, whose simplest forms look alike.
var keywords = map[string]bool{
	"type": true, "optional": true, "name": true, "version": true, "doc": true, "parameters": true,
	"default": true, "field": true, "fields": true, "items": true, "keys": true, "values": true,
}

// parse returns the type that v declares, if it is a Connect schema.
func parse(v json.Value) (t Type, ok bool) {
	name := string(v.Field("type").Text())
	switch name {
	case "struct":
		t, ok = parseStruct(v.Field("fields"))
	case "array":
		t, ok = parse(v.Field("items"))
		t = List(t)
	case "map":
		t, ok = parseMap(v.Field("keys"), v.Field("values"))
	default:
		t, ok = Primitive(name)
	}
	if logical, known := Logical(string(v.Field("name").Text()), v.Field("parameters")); known {
		t = logical
	}
	return t, ok
}

// isConnect reports whether v, which parses, cannot be meant as another language's schema.
func isConnect(v json.Value) bool {
	if v.Field("optional").Kind() == json.Bool || string(v.Field("type").Text()) == "struct" {
		return true
	}
	for key := range v.Fields() {
		if !keywords[string(key.Text())] {
			return false
		}
	}
	return true
}

func parseStruct(list json.Value) (Type, bool) {
	var fields []Field
	for v := range list.Elements() {
		t, ok := parse(v)
		name := v.Field("field")
		if !ok || name.Kind() != json.Text {
			return Type{}, false
		}
		fields = append(fields, Field{string(name.Text()), t})
	}
	return Struct(fields), list.Kind() == json.List
}

func parseMap(keys, values json.Value) (Type, bool) {
	key, keyOK := parse(keys)
	value, valueOK := parse(values)
	switch {
	case string(keys.Field("type").Text()) == "string":
		return Map(value), keyOK && valueOK
	case key.column.Kind.Nested() || string(keys.Field("optional").Raw()) == "true":
		return entries(key, value), keyOK && valueOK
	default:
		return pairs(key, value), keyOK && valueOK
	}
}
