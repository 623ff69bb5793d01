package format

import (
	"errors"
	"path/filepath"
	"strings"

	"landfall/internal/option"
	"landfall/internal/registry"
)

// Validate refuses settings that clash, or that the formats chosen would ignore.
// What is missing is left to [Options.Open], since a properties file may bring it.
func (o Options) Validate() error {
	value, key := o.sides()
	errs := []error{value.validate(), key.validate()}
	uses := func(name string) bool { return value.name == name || key.name == name }
	if value.name == "raw" && key.name != "auto" {
		errs = append(errs, option.Invalid("key", "format.value is raw, which keeps keys as bytes"))
	}
	if o.Framed != nil && o.SchemaFile == "" && o.KeySchemaFile == "" {
		errs = append(errs, option.Invalid("framed", "it is for a schema_file, and none is set"))
	}
	if uses("fixed") && len(o.Fixed.Fields) == 0 {
		errs = append(errs, option.Invalid("fixed", "fixed-width text needs fields, such as {fields: [{name: id, width: 6}]}"))
	}
	if !uses("fixed") && len(o.Fixed.Fields) > 0 {
		errs = append(errs, option.Invalid("fixed", "it has no effect unless format.value or format.key is fixed"))
	}
	if !uses("csv") && len(o.CSV.Columns) > 0 {
		errs = append(errs, option.Invalid("csv", "it has no effect unless format.value or format.key is csv"))
	}
	if !o.Charset.IsUTF8() && !uses("json") && !uses("csv") && !uses("xml") && !uses("fixed") && !uses("text") {
		errs = append(errs, option.Invalid("charset", "it is for json, csv, xml, fixed and text, not for %s", value.name))
	}
	return errors.Join(errs...)
}

var extensions = map[string]registry.Type{".avsc": registry.Avro, ".proto": registry.Protobuf}

func (s side) validate() error {
	file := s.prefix + "schema_file"
	switch t, likely := registry.Type(s.name), extensions[strings.ToLower(filepath.Ext(string(s.file)))]; {
	case likely != "" && t != likely:
		return option.Invalid(file, "it names a schema for %s, and format.%s is %s; set that to %[1]s", likely, s.key, s.name)
	case s.file != "" && compilers[t] == nil:
		return option.Invalid(file, "format.%s is %s, which has no schema; set that to avro, protobuf or json_schema", s.key, s.name)
	case s.message != "" && (s.file == "" || t != registry.Protobuf):
		return option.Invalid(s.prefix+"message", "it names a message in a Protobuf %s; with a registry, each record names its own", file)
	}
	return nil
}
