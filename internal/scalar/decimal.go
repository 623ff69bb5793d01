package scalar

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/big"
	"math/bits"
	"strconv"
	"strings"
)

// Decimal is an unscaled decimal: 128 bits of two's complement, big-endian.
type Decimal [16]byte

// DecimalOf returns v as an unscaled decimal.
func DecimalOf(v int64) Decimal { return makeDecimal(uint64(v>>63), uint64(v)) }

func makeDecimal(high, low uint64) (d Decimal) {
	binary.BigEndian.PutUint64(d[:], high)
	binary.BigEndian.PutUint64(d[8:], low)
	return d
}

// DecimalFromBytes reads big-endian two's complement of any length, if 128 bits hold it.
func DecimalFromBytes(b []byte) (d Decimal, ok bool) {
	if len(b) > 0 && b[0] >= 0x80 {
		d = DecimalOf(-1)
	}
	sign := d[0]
	for len(b) > len(d) && b[0] == sign {
		b = b[1:]
	}
	if len(b) > len(d) {
		return d, false
	}
	copy(d[len(d)-len(b):], b)
	return d, d[0]>>7 == sign>>7
}

// Int returns the low 64 bits, and whether they are the whole value.
func (d Decimal) Int() (int64, bool) {
	v := int64(binary.BigEndian.Uint64(d[8:]))
	return v, d == DecimalOf(v)
}

// Fits reports whether d has at most precision digits.
func (d Decimal) Fits(precision int) bool {
	return CompareDecimals(d[:], decimalLimits[precision][0][:]) >= 0 && CompareDecimals(d[:], decimalLimits[precision][1][:]) <= 0
}

// decimalLimits holds the least and greatest value of each precision.
var decimalLimits = func() (limits [39][2]Decimal) {
	for precision := range limits {
		for i, sign := range []string{"-", ""} {
			var n Number
			n.Scan([]byte(sign + cmp.Or(strings.Repeat("9", precision), "0")))
			limits[precision][i], _ = n.Decimal(precision, 0)
		}
	}
	return limits
}()

// CompareDecimals orders the bytes of two Decimals.
func CompareDecimals(a, b []byte) int {
	if a[0] != b[0] {
		return int(int8(a[0])) - int(int8(b[0]))
	}
	return bytes.Compare(a, b)
}

// Append appends d with scale digits after the point.
func (d Decimal) Append(dst []byte, scale int) []byte {
	var buffer [48]byte
	var digits []byte
	if v, small := d.Int(); small {
		digits = strconv.AppendInt(buffer[:0], v, 10)
	} else {
		v := big.NewInt(int64(binary.BigEndian.Uint64(d[:])))
		v.Lsh(v, 64).Add(v, new(big.Int).SetUint64(binary.BigEndian.Uint64(d[8:])))
		digits = v.Append(buffer[:0], 10)
	}
	if digits[0] == '-' {
		dst, digits = append(dst, '-'), digits[1:]
	}
	if scale == 0 {
		return append(dst, digits...)
	}
	point := len(digits) - scale
	if point > 0 {
		return append(append(append(dst, digits[:point]...), '.'), digits[point:]...)
	}
	dst = append(dst, "0."...)
	for range -point {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}

// significant appends the digits from the first to the last that is not 0, and returns
// how many of them stand before the point, which may be more than there are, or negative.
func (n *Number) significant(dst []byte) (digits []byte, point int) {
	if n.mantissa == 0 {
		return dst, 0
	}
	for _, c := range n.Text {
		if c|0x20 == 'e' {
			break
		}
		if c > '0' || c == '0' && len(dst) > 0 {
			dst = append(dst, c)
		}
	}
	for m := n.mantissa; m > 0; m /= 10 {
		point++
	}
	return bytes.TrimRight(dst, "0"), point + n.exponent
}

// Digits returns how many digits a decimal needs before and after its point.
func (n *Number) Digits() (before, after int) {
	var buffer [48]byte
	digits, point := n.significant(buffer[:0])
	return max(point, 0), max(len(digits)-point, 0)
}

// Decimal returns the nearest decimal(precision,scale), rounding halves away from zero.
func (n *Number) Decimal(precision, scale int) (Decimal, Fit) {
	var buffer [48]byte
	digits, point := n.significant(buffer[:0])
	kept, fit := point+scale, Exact
	if len(digits) == 0 {
		return Decimal{}, Exact
	}
	if kept > precision {
		return Decimal{}, None
	}
	var high, low, carry uint64
	for i := range kept {
		digit := uint64(0)
		if i < len(digits) {
			digit = uint64(digits[i] - '0')
		}
		carry, low = bits.Mul64(low, 10)
		high = high*10 + carry
		low, carry = bits.Add64(low, digit, 0)
		high += carry
	}
	if len(digits) > kept {
		fit = Nearest
		if kept >= 0 && digits[kept] >= '5' {
			if kept == precision && len(bytes.TrimLeft(digits[:kept], "9")) == 0 {
				return Decimal{}, None
			}
			low, carry = bits.Add64(low, 1, 0)
			high += carry
		}
	}
	if n.negative {
		low, carry = bits.Sub64(0, low, 0)
		high, _ = bits.Sub64(0, high, carry)
	}
	return makeDecimal(high, low), fit
}

// Compare orders two numbers exactly.
func (n *Number) Compare(other *Number) int {
	sign := n.sign()
	if order := cmp.Compare(sign, other.sign()); order != 0 {
		return order
	}
	var buffer, otherBuffer [48]byte
	digits, point := n.significant(buffer[:0])
	otherDigits, otherPoint := other.significant(otherBuffer[:0])
	return sign * cmp.Or(cmp.Compare(point, otherPoint), bytes.Compare(digits, otherDigits))
}

func (n *Number) sign() int {
	switch {
	case n.mantissa == 0:
		return 0
	case n.negative:
		return -1
	default:
		return 1
	}
}
