package option

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxFileSize is the most bytes that a file of settings may hold.
const MaxFileSize = 1 << 20

// ReadText reads a file of settings as an editor saved it: UTF-8, or UTF-16 with a
// byte order mark.
func ReadText(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(AsUTF8(f), MaxFileSize+1))
	switch {
	case err != nil:
		return "", err
	case len(text) > MaxFileSize:
		return "", fmt.Errorf("%s is larger than the limit of %s", path, Size(MaxFileSize))
	}
	line := 0
	for content := range bytes.Lines(text) {
		if line++; !utf8.Valid(content) || bytes.IndexByte(content, 0) >= 0 {
			return "", fmt.Errorf("%s:%d: not UTF-8 text; save the file as UTF-8", path, line)
		}
	}
	return string(text), nil
}

// AsUTF8 drops a byte order mark from r, and converts from UTF-16 if the mark says so.
func AsUTF8(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}
