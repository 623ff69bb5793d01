package scalar

import (
	"bytes"
	"testing"
	"unicode/utf8"
)

func TestIsUTF8AgreesWithTheLibraryAtEveryPlaceAndLength(t *testing.T) {
	for _, odd := range []string{"\xff", "é"} {
		for place := range 110 {
			data := bytes.Repeat([]byte("a"), 120)
			copy(data[place:], odd)
			for length := range data {
				if IsUTF8(data[:length]) != utf8.Valid(data[:length]) {
					t.Fatalf("wrong about %q", data[:length])
				}
			}
		}
	}
}
