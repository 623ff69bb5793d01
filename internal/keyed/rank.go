package keyed

import (
	"bytes"
	"math"
	"math/bits"

	"landfall/internal/batch"
	"landfall/internal/record"
)

// Rank is a change's place in the order of all changes: bytes compare as ranks do. It holds
// order_by, the source's position, the record's place in Kafka, and last a byte of marks.
type Rank []byte

// Place is what a rank is made of, weightiest first.
type Place struct {
	// OrderBy and Position are built with [AppendInt], [AppendText] and [AppendValue].
	// Empty ranks lowest, except in a delete, which takes it from the row that it follows.
	OrderBy, Position []byte
	Start             Start
	// AtLeast has a delete take the OrderBy of the row that it follows, if that is higher:
	// a database that logs only a deleted row's key fills the other fields with zeros.
	AtLeast bool
	// Highest is the partition's highest Kafka timestamp up to and including the record.
	Highest     int64
	Partition   record.Partition
	Incarnation int32
	Offset      int64
	Row         int
}

// AppendRank appends the rank of a change at p.
func AppendRank(to []byte, p *Place) []byte {
	to = AppendInt(AppendText(AppendText(to, p.OrderBy), p.Position), p.Highest)
	to = AppendInt(AppendText(to, p.Partition.Topic), int64(p.Partition.Index))
	to = AppendInt(AppendInt(AppendInt(to, int64(p.Incarnation)), p.Offset), int64(p.Row))
	if p.AtLeast {
		return append(to, byte(p.Start)|byte(lacksOrder))
	}
	return append(to, byte(p.Start))
}

// The first byte of a whole number is the number itself, from zeroTag up to longTag, or
// else says by its distance from those how many bytes follow.
const zeroTag, longTag = 0x10, 0xf0

// AppendInt appends v in a short form that compares as numbers do.
func AppendInt(to []byte, v int64) []byte {
	var size int
	switch {
	case v < 0:
		size = max(1, (bits.Len64(uint64(^v))+7)/8)
		to = append(to, byte(zeroTag-size))
	case v <= longTag-zeroTag:
		return append(to, byte(zeroTag+v))
	default:
		size = (bits.Len64(uint64(v)) + 7) / 8
		to = append(to, byte(longTag+size))
	}
	for size--; size >= 0; size-- {
		to = append(to, byte(v>>(8*size)))
	}
	return to
}

// AppendText appends text so that it compares as before, whatever follows. Its only zero byte ends it.
func AppendText[T ~string | ~[]byte](to []byte, text T) []byte {
	for i := range len(text) {
		if c := text[i]; c > 1 {
			to = append(to, c)
		} else {
			to = append(to, 1, c+1)
		}
	}
	return append(to, 0)
}

// AppendValue appends value i of a scalar column, in a form that compares as the values do.
// A Numeral compares as text.
func AppendValue(to []byte, c *batch.Column, i int) []byte {
	switch {
	case len(c.Ints) > 0:
		return AppendInt(to, c.Ints[i])
	case len(c.Floats) > 0:
		v := int64(math.Float64bits(math.Abs(c.Floats[i])))
		if c.Floats[i] < 0 {
			v = -v
		}
		return AppendInt(to, v)
	case c.Field.Type.Precision > 0:
		decimal := c.BytesAt(i)
		return append(append(to, decimal[0]^0x80), decimal[1:]...)
	}
	return AppendText(to, c.BytesAt(i))
}

// parts returns order_by and the source's position, each with its end, and the place in Kafka.
func (r Rank) parts() (order, position, arrival []byte) {
	i := bytes.IndexByte(r, 0) + 1
	j := i + bytes.IndexByte(r[i:], 0) + 1
	return r[:i], r[i:j], r[j:max(j, len(r)-1)]
}

// Topic returns the topic that the change came from.
func (r Rank) Topic() []byte {
	_, _, arrival := r.parts()
	if len(arrival) == 0 {
		return nil
	}
	tag := int(arrival[0])
	topic, _, _ := bytes.Cut(arrival[min(len(arrival), 1+max(0, zeroTag-tag, tag-longTag)):], []byte{0})
	return topic
}
