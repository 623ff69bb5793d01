package scalar

import (
	"encoding/json"
	"math"
	"math/big"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func rational(text string) *big.Rat {
	r, _ := new(big.Rat).SetString(text)
	return r
}

// checkNumber holds every conversion of text to arithmetic on big rationals.
func checkNumber(t interface{ Fatalf(string, ...any) }, text string) {
	var n Number
	valid := text != "" && strings.TrimSpace(text) == text && strings.ContainsAny(text[:1], "-0123456789") && json.Valid([]byte(text))
	if n.Parse([]byte(text)) != valid {
		t.Fatalf("Parse(%q) is not %v", text, valid)
	}
	if _, exponent, _ := strings.Cut(strings.ToLower(text), "e"); !valid || len(exponent) > 4 {
		return
	}
	want := rational(text)

	fits := want.IsInt() && want.Num().IsInt64() && (want.Sign() != 0 || text[0] != '-' || n.Whole)
	if got, ok := n.Int(); ok != fits || ok && got != want.Num().Int64() {
		t.Fatalf("Int(%s) = %d, %v", text, got, ok)
	}

	nearest, err := strconv.ParseFloat(text, 64)
	wantFit := Nearest
	same := func(other string) bool { return rational(other).Cmp(want) == 0 }
	switch {
	case err != nil:
		nearest, wantFit = 0, None
	case n.Whole && same(strconv.FormatFloat(nearest, 'f', 0, 64)),
		!n.Whole && (same(strconv.FormatFloat(nearest, 'g', -1, 64)) || same(strconv.FormatFloat(nearest, 'g', 17, 64))):
		wantFit = Exact
	}
	if got, fit := n.Double(); math.Float64bits(got) != math.Float64bits(nearest) || fit != wantFit {
		t.Fatalf("Double(%s) = %v, %v; want %v, %v", text, got, fit, nearest, wantFit)
	}

	for _, size := range [][2]int{{38, 0}, {38, 20}, {4, 2}, {3, 3}} {
		precision, scale := size[0], size[1]
		rounded := want.FloatString(scale)
		wantFit := Nearest
		if whole, _, _ := strings.Cut(strings.TrimLeft(rounded, "-0"), "."); len(whole) > precision-scale {
			wantFit = None
		} else if same(rounded) {
			wantFit = Exact
		}
		got, fit := n.Decimal(precision, scale)
		if fit != wantFit || fit != None && rational(string(got.Append(nil, scale))).Cmp(rational(rounded)) != 0 {
			t.Fatalf("Decimal(%s, %d, %d) = %s, %v; want %s, %v", text, precision, scale, got.Append(nil, scale), fit, rounded, wantFit)
		}
		if before, after := n.Digits(); (before <= precision-scale && after <= scale) != (wantFit == Exact) {
			t.Fatalf("Digits(%s) = %d, %d", text, before, after)
		}
	}
}

func FuzzNumber(f *testing.F) {
	for _, text := range []string{
		"0", "-0", "-0.0", "1.0", "1e3", "01", "1.", "-", ".5", "1e", "1e+", "+1", "0.1", "0.10000000000000001", "0.30000000000000004",
		"9223372036854775807", "9223372036854775808", "-9223372036854775808", "-9223372036854775809", "9007199254740993",
		"92233720368547758070e-1", "10000000000000000000", "1e400", "1e-400", "5e-324", "99.995", "0.9995", "0.0004", "1.500000000000000000000000",
		strings.Repeat("9", 38), strings.Repeat("9", 39), "0." + strings.Repeat("1", 40), "0.000000000000000000000000000012", "1e999999999999999999999",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) { checkNumber(t, text) })
}

func TestNumbersConvertAsRationalsDo(t *testing.T) {
	numbers := rapid.OneOf(
		rapid.StringMatching(`-?(0|[1-9][0-9]{0,24})(\.[0-9]{1,24})?([eE][+-]?[0-9]{1,2})?`),
		rapid.Map(rapid.Float64(), func(f float64) string { return strconv.FormatFloat(f, 'g', 17, 64) }),
		rapid.Map(rapid.Float64(), func(f float64) string { return string(AppendFloat(nil, f, 64)) }),
	)
	rapid.Check(t, func(t *rapid.T) {
		for _, text := range rapid.SliceOfN(numbers, 20, 20).Draw(t, "numbers") {
			checkNumber(t, text)
		}
	})
}

func FuzzTime(f *testing.F) {
	for _, text := range []string{
		"2025-02-03T04:05:06Z", "2025-02-03 04:05:06.789012+05:30", "2025-02-03t04:05:06.123456789z", "2025-02-03T04:05:06.9999995-0800",
		"2024-02-29T00:00:00+01", "2025-02-29T00:00:00Z", "2025-12-31T23:59:60Z", "0001-01-01T00:00:00Z", "0001-01-01T00:00:00+01:00", "2025-02-03T04:05:06",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got := ParseTime([]byte(text))
		normal := strings.ToUpper(strings.Replace(text, " ", "T", 1))
		layout := "2006-01-02T15:04:05" + map[Zone]string{RFCZone: "Z07:00", ShortZone: "Z0700"}[got.Zone]
		if got.Zone == ShortZone && strings.ContainsAny(text[len(text)-3:], "+-") {
			normal += "00"
		}
		if want, err := time.Parse(layout, normal); got.Fit != None && (err != nil || got.Micros != min(want.Round(time.Microsecond).UnixMicro(), MaxMicros)) {
			t.Fatalf("ParseTime(%q) = %+v; time.Parse gives %v, %v", text, got, want, err)
		}
	})
}

func TestEveryTimeAndDateReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		micros := rapid.Int64Range(MinMicros, MaxMicros).Draw(t, "micros")
		if got := ParseTime(AppendTime(nil, micros)); got != (Time{micros, 0, RFCZone, Exact}) {
			t.Fatalf("%s reads as %+v", AppendTime(nil, micros), got)
		}
	})
	for days := int64(-40000); days < 50000; days++ {
		if got, ok := ParseDate(AppendDate(nil, days)); !ok || got != days {
			t.Fatalf("%s reads as %d, %v", AppendDate(nil, days), got, ok)
		}
	}
}

func TestTimesSayWhatWasLost(t *testing.T) {
	for text, want := range map[string]Fit{
		"2025-02-03T04:05:06.123456000Z": Exact, "2025-02-03T04:05:06.1234560000001Z": Nearest, "9999-12-31T23:59:59.9999999Z": Nearest,
		"2025-02-30T04:05:06Z": None, "2025-02-03T24:00:00Z": None, "0000-01-01T00:00:00Z": None, "2025-02-03T04:05:06.Z": None,
	} {
		if got := ParseTime([]byte(text)).Fit; got != want {
			t.Errorf("%s has fit %d, want %d", text, got, want)
		}
	}
}

func TestDecimalsOfAnyLength(t *testing.T) {
	minus := func(n int) []byte { return []byte(strings.Repeat("\xff", n) + "\x6a") }
	for _, b := range [][]byte{minus(1), minus(15), minus(30)} {
		if d, ok := DecimalFromBytes(b); !ok || string(d.Append(nil, 2)) != "-1.50" {
			t.Errorf("%x is %s, %v", b, d.Append(nil, 2), ok)
		}
	}
	if _, ok := DecimalFromBytes(append([]byte{0}, minus(15)...)); ok {
		t.Error("a value of 129 bits was taken")
	}
}
