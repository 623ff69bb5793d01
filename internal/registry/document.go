package registry

// Type is a schema language, named as format.value names it.
type Type string

// The schema languages.
const (
	Avro       Type = "avro"
	Protobuf   Type = "protobuf"
	JSONSchema Type = "json_schema"
)

// Document is a schema's text, with the schemas that it refers to.
type Document struct {
	// Name says which schema it is in a message, such as "schema 7" or "order.avsc".
	Name string
	Type Type
	Text string
	// References holds all that a registered schema refers to, directly or not.
	// Each comes after those that it refers to.
	References []Reference
	// Load, for a schema from a file, reads another by its path from that file's folder.
	Load func(name string) (string, error)
}

// Reference is a schema under the name by which another refers to it.
type Reference struct{ Name, Text string }
