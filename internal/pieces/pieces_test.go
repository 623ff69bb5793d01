package pieces

import (
	"bytes"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"
)

func TestReadsAsIfJoined(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pieces := rapid.SliceOf(rapid.SliceOf(rapid.Byte())).Draw(t, "pieces")
		want := bytes.Join(pieces, nil)
		if err := iotest.TestReader(NewReader(pieces), want); err != nil {
			t.Fatal(err)
		}
		var got bytes.Buffer
		if _, err := NewReader(pieces).WriteTo(&got); err != nil || !bytes.Equal(got.Bytes(), want) {
			t.Fatalf("wrote %v (%v), want %v", got.Bytes(), err, want)
		}
	})
}
