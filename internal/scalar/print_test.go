package scalar

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestSpecialBytesAreFoundAtEveryPlace(t *testing.T) {
	for _, filler := range []string{"a", " ", "!", "#", "\xa2", "\xff"} {
		for length := 1; length < 20; length++ {
			for at := range length {
				for c := range 256 {
					text := []byte(strings.Repeat(filler, length))
					want := length
					if text[at] = byte(c); c < ' ' || c == '"' || c == ',' {
						want = at
					}
					if got := IndexSpecial(text, ','); got != want {
						t.Fatalf("%q: got %d, want %d", text, got, want)
					}
				}
			}
		}
	}
}

func TestPrintingAgreesWithTheStandardLibrary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var back string
		text := rapid.String().Draw(t, "text")
		if err := json.Unmarshal(AppendQuoted(nil, text), &back); err != nil || back != text {
			t.Fatalf("%q came back as %q: %v", text, back, err)
		}
		micros := rapid.Int64Range(MinMicros, MaxMicros).Draw(t, "micros")
		for _, micros := range []int64{micros, micros / 1000 * 1000, micros / 1e6 * 1e6} {
			if got, want := string(AppendTime(nil, micros)), time.UnixMicro(micros).UTC().Format(time.RFC3339Nano); got != want {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
		for range 200 {
			f := float64(rapid.Int64Range(-1e15, 1e15).Draw(t, "digits")) / math.Pow10(rapid.IntRange(0, 6).Draw(t, "places"))
			for _, f := range []float64{f, math.Nextafter(f, f*2)} {
				if got, want := string(AppendFloat(nil, f, 64)), strconv.FormatFloat(f, 'f', -1, 64); got != want && got != want+".0" {
					t.Fatalf("got %s, want %s", got, want)
				}
			}
		}
	})
}
