package scalar

import (
	"encoding/binary"
	"math/bits"
	"strconv"
)

// Short is the longest text that [AppendShort] is fast for, given as much capacity.
const Short = 48

// AppendShort is append, made fast for short text. It copies a fixed length, spare capacity
// too, which takes no call and no guess at the length.
func AppendShort(dst, text []byte) []byte {
	if len(text) > Short || cap(text) < Short || cap(dst)-len(dst) < Short {
		return append(dst, text...)
	}
	to, from := (*[Short]byte)(dst[len(dst):cap(dst)]), (*[Short]byte)(text[:Short])
	// In one assignment, the parts would go by way of the stack.
	*(*[16]byte)(to[:]) = [16]byte(from[:])
	*(*[16]byte)(to[16:]) = [16]byte(from[16:])
	*(*[16]byte)(to[32:]) = [16]byte(from[32:])
	return dst[:len(dst)+len(text)]
}

// AppendInt is strconv.AppendInt in base 10, with no loop for up to eight digits.
func AppendInt(dst []byte, n int64) []byte {
	if uint64(n) >= 1e8 {
		return strconv.AppendInt(dst, n, 10)
	}
	digits := eightDigits(uint32(n))
	zeros := bits.TrailingZeros64(digits|1<<56) / 8
	return binary.LittleEndian.AppendUint64(dst, (digits|asciiZeros)>>(8*zeros&63))[:len(dst)+8-zeros]
}

const asciiZeros = 0x3030303030303030

// eightDigits returns n's digits, a byte each and the first lowest. Each step halves every
// group of digits at once, dividing by a multiplication and a shift.
func eightDigits(n uint32) uint64 {
	fours := uint64(n/1e4) | uint64(n%1e4)<<32
	hundreds := fours * 10486 >> 20 & 0x7F0000007F
	twos := (fours-100*hundreds)<<16 | hundreds
	tens := twos * 103 >> 10 & 0x000F000F000F000F
	return (twos-10*tens)<<8 | tens
}
