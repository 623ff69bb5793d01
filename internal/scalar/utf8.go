package scalar

import (
	"bytes"
	"encoding/binary"
	"unicode/utf8"
)

// IsUTF8 is utf8.Valid, made fast for short ASCII. It may read text's spare capacity:
// that spares it the branches on length, which would be guessed wrong.
func IsUTF8(text []byte) bool {
	const step, highs = 32, 0x8080808080808080
	for ; len(text) > step; text = text[step:] {
		if (word(text)|word(text[8:])|word(text[16:])|word(text[24:]))&highs != 0 {
			return utf8.Valid(text)
		}
	}
	if cap(text) < step {
		return utf8.Valid(text)
	}
	ahead, mask := (*[step]byte)(text[:step]), (*[step]byte)(highsThenZeros[step-len(text):])
	marks := word(ahead[:])&word(mask[:]) | word(ahead[8:])&word(mask[8:]) | word(ahead[16:])&word(mask[16:]) | word(ahead[24:])&word(mask[24:])
	return marks == 0 || utf8.Valid(text)
}

var highsThenZeros = [64]byte(append(bytes.Repeat([]byte{0x80}, 32), make([]byte, 32)...))

func word(b []byte) uint64 { return binary.LittleEndian.Uint64(b) }
