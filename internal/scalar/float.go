package scalar

import (
	"bytes"
	"math"
	"math/bits"
	"strconv"
	"unsafe"
)

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22}

// Double returns the nearest float64. It is exact if the number survives it: a whole
// number digit for digit, and any other in the double's shortest or 17-digit form.
func (n *Number) Double() (float64, Fit) {
	var f float64
	switch {
	case n.exponent > 0 || -n.exponent >= len(powersOfTen):
		return n.float(64, 17)
	case n.mantissa < 1e15:
		// Up to 15 digits always survive, and one division of exact operands rounds correctly.
		f = float64(int64(n.mantissa)) / powersOfTen[-n.exponent]
	default:
		if f = printedDouble(n.mantissa, -n.exponent); f == 0 {
			return n.float(64, 17)
		}
	}
	if n.negative {
		f = -f
	}
	return f, Exact
}

var powersOfFive = func() (powers [len(powersOfTen)]uint64) {
	for i, power := 0, uint64(1); i < len(powers); i, power = i+1, 5*power {
		powers[i] = power
	}
	return powers
}()

// printedDouble returns the double that prints as 16 or 17 digits with so many after the point,
// or 0 if it cannot tell. One exact division spares parsing the text and printing the result.
func printedDouble(digits uint64, decimals int) float64 {
	divisor := powersOfFive[decimals]
	shift := 52 + bits.Len64(divisor) - bits.Len64(digits)
	if digits >= 1e17 || decimals == 0 || shift < 0 {
		return 0
	}
	// The quotient is a bit short of 53 if the digits, with their highest bits aligned, are less than the divisor.
	_, short := bits.Sub64(digits<<bits.LeadingZeros64(digits), divisor<<bits.LeadingZeros64(divisor), 0)
	shift += int(short)
	significand, rest := bits.Div64(digits>>(64-shift), digits<<shift, divisor)
	// In these units, doubles lie a step apart, and the text is off by so much.
	step, lastDigit, off := int64(divisor), int64(1)<<shift, int64(rest)
	up := (step - 2*off) >> 63 // all ones to round up, which is too even a chance for a branch
	significand, off = significand-uint64(up), off-step&up
	if 2*max(off, -off) >= lastDigit { // other digits are nearer
		return 0
	}
	below := off - int64(digits%10)*lastDigit
	if digits < 1e16 && (-2*below <= step || 2*(below+10*lastDigit) <= step) { // 15 digits may do
		return 0
	}
	return float64(int64(significand)) * math.Float64frombits(uint64(1023-shift-decimals)<<52)
}

// Float is [Number.Double] for a float32, whose long form has 9 digits.
func (n *Number) Float() (float64, Fit) { return n.float(32, 9) }

func (n *Number) float(size, longForm int) (float64, Fit) {
	f, err := strconv.ParseFloat(unsafe.String(&n.Text[0], len(n.Text)), size)
	var buffer [40]byte
	switch {
	case err != nil:
		return 0, None
	case n.Whole:
		if bytes.Equal(strconv.AppendFloat(buffer[:0], f, 'f', 0, 64), n.Text) {
			return f, Exact
		}
	case n.equals(strconv.AppendFloat(buffer[:0], f, 'e', -1, size)),
		n.equals(strconv.AppendFloat(buffer[:0], f, 'e', longForm-1, size)):
		return f, Exact
	}
	return f, Nearest
}

// equals compares n with a number in strconv's 'e' form.
func (n *Number) equals(text []byte) bool {
	var other Number
	text = bytes.TrimPrefix(text, []byte("-"))
	i, _ := other.scanDigits(text, 0)
	if text[i] == '.' {
		i, _ = other.scanDigits(text, i+1)
		other.exponent = 2 - i
	}
	other.scanExponent(text, i+1)
	m, e := n.reduced()
	otherM, otherE := other.reduced()
	return !n.cut && m == otherM && e == otherE
}
