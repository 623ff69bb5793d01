package text

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"landfall/internal/decode/plan"
	"landfall/internal/record"
)

// Charset is a character set. The zero value is UTF-8.
type Charset struct {
	name     string
	encoding encoding.Encoding
}

// spellings turns the names that Java and Python use into those of the IANA registry.
var spellings = []struct {
	typed *regexp.Regexp
	iana  string
}{
	{regexp.MustCompile(`^utf[-_]?(8|16)[-_]?(le|be)?$`), "utf-$1$2"},
	{regexp.MustCompile(`^cp-?(125\d)$`), "windows-$1"},
	{regexp.MustCompile(`^latin[-_](\d)$`), "latin$1"},
	{regexp.MustCompile(`^ascii$`), "us-ascii"},
}

// UnmarshalText finds the character set of the given name.
func (c *Charset) UnmarshalText(typed []byte) error {
	name := strings.ToLower(strings.TrimSpace(string(typed)))
	for _, s := range spellings {
		name = s.typed.ReplaceAllString(name, s.iana)
	}
	found, err := ianaindex.IANA.Encoding(name)
	if err != nil || found == nil {
		return fmt.Errorf("%.40q is no character set that Landfall knows; some are utf-8, utf-16le, windows-1252, iso-8859-1, shift_jis and ibm037", typed)
	}
	if *c = (Charset{}); found != unicode.UTF8 {
		*c = Charset{name, found}
	}
	return nil
}

// IsUTF8 reports whether text in c needs no decoding.
func (c Charset) IsUTF8() bool { return c.encoding == nil }

func (c Charset) String() string {
	if c.IsUTF8() {
		return "utf-8"
	}
	return c.name
}

// Decoder turns text of one character set into UTF-8, on one goroutine.
type Decoder struct {
	charset     Charset
	transformer transform.Transformer
	decoded     []byte
}

// NewDecoder returns a decoder of c, which is not UTF-8. A byte order mark overrules c.
func (c Charset) NewDecoder() *Decoder {
	return &Decoder{charset: c, transformer: unicode.BOMOverride(c.encoding.NewDecoder())}
}

// Decode returns value in UTF-8, valid until the next call.
func (d *Decoder) Decode(value []byte) (_ []byte, err error) {
	if d.decoded, _, err = transform.Append(d.transformer, d.decoded[:0], value); err != nil {
		return nil, fmt.Errorf("not %s: %w", d.charset, err)
	}
	// The library's only sign of bytes that it cannot decode is this character.
	if i := bytes.Index(d.decoded, []byte("\uFFFD")); i >= 0 {
		return nil, fmt.Errorf("not %s: the bytes after character %d stand for no character; %s", d.charset, len(bytes.Runes(d.decoded[:i])), setCharset)
	}
	return d.decoded, nil
}

// Read returns format, which reads UTF-8, as one that reads c.
func (c Charset) Read(format plan.Format) plan.Format {
	if c.IsUTF8() {
		return format
	}
	return decoding{format, c}
}

type decoding struct {
	plan.Format
	charset Charset
}

func (d decoding) NewScanner() plan.Scanner {
	return decodingScanner{d.Format.NewScanner(), d.charset.NewDecoder()}
}

type decodingScanner struct {
	plan.Scanner
	decoder *Decoder
}

func (s decodingScanner) Start(ctx context.Context, value []byte, headers []record.Header) (plan.Contents, error) {
	decoded, err := s.decoder.Decode(value)
	if err != nil {
		return plan.Contents{}, err
	}
	return s.Scanner.Start(ctx, decoded, headers)
}
