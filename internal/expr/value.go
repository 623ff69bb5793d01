package expr

// Form says what a value's text is. Typed values take the form that JSON would give
// them: a time is RFC 3339 text, and bytes are base64.
type Form uint8

// The forms.
const (
	Missing Form = iota
	Null
	Bool   // true or false
	Number // in JSON's grammar
	Text
	Loose // text of no stated type, as in CSV
	Raw   // JSON text: an object, a list, or a string that is not Unicode
)

// Value is what a selector found in a record. A Raw one has no Text.
type Value struct {
	Form Form
	Text []byte
}
