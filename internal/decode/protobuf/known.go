package protobuf

import (
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"landfall/internal/decode/logical"
	"landfall/internal/decode/plan"
	"landfall/internal/schema"
)

// known is a well-known message that stands for something simpler than its fields.
type known uint8

const (
	unknown known = iota
	knownWrapper
	knownTimestamp
	knownDate
	knownTimeOfDay
	knownDecimal
	knownCollection // Struct and ListValue
	knownValue
)

var knownColumns = map[known]schema.Kind{
	knownTimestamp: schema.Timestamp, knownDate: schema.Date, knownTimeOfDay: schema.String, knownDecimal: schema.Numeral,
	knownCollection: schema.JSON, knownValue: schema.JSON,
}

// knownMessages gives the kinds of each one's fields, since a schema may bring its own under the name.
var knownMessages = map[protoreflect.FullName]struct {
	known
	kinds []string
}{
	"google.protobuf.BoolValue":   {knownWrapper, []string{"bool"}},
	"google.protobuf.Int32Value":  {knownWrapper, []string{"int32"}},
	"google.protobuf.Int64Value":  {knownWrapper, []string{"int64"}},
	"google.protobuf.UInt32Value": {knownWrapper, []string{"uint32"}},
	"google.protobuf.UInt64Value": {knownWrapper, []string{"uint64"}},
	"google.protobuf.FloatValue":  {knownWrapper, []string{"float"}},
	"google.protobuf.DoubleValue": {knownWrapper, []string{"double"}},
	"google.protobuf.StringValue": {knownWrapper, []string{"string"}},
	"google.protobuf.BytesValue":  {knownWrapper, []string{"bytes"}},
	"google.protobuf.Timestamp":   {knownTimestamp, []string{"int64", "int32"}},
	"google.protobuf.Struct":      {knownCollection, []string{"message"}},
	"google.protobuf.ListValue":   {knownCollection, []string{"message"}},
	"google.protobuf.Value":       {knownValue, []string{"enum", "double", "string", "bool", "message", "message"}},
	"google.type.Date":            {knownDate, []string{"int32", "int32", "int32"}},
	"google.type.TimeOfDay":       {knownTimeOfDay, []string{"int32", "int32", "int32", "int32"}},
	"confluent.type.Decimal":      {knownDecimal, []string{"bytes", "uint32", "int32"}},
}

func knownAs(d protoreflect.MessageDescriptor) known {
	candidate := knownMessages[d.FullName()]
	if d.Fields().Len() != len(candidate.kinds) {
		return unknown
	}
	for i, kind := range candidate.kinds {
		f := d.Fields().Get(i)
		if int(f.Number()) != i+1 || f.Kind().String() != kind || (f.Cardinality() == protoreflect.Repeated) != (candidate.known == knownCollection) {
			return unknown
		}
	}
	return candidate.known
}

// simple tells n what a well-known message stands for. It takes nothing and returns
// false for one that stands for nothing, such as a date with no year.
func (s *scanner) simple(m *message, at frame, n *plan.Node, depth int) bool {
	number := func(i int) int64 { return int64(int32(s.last(at, i).value)) }
	switch m.known {
	case knownWrapper:
		s.scalar(&m.fields[0], s.last(at, 0), n)
	case knownCollection:
		s.repeated(&m.fields[0], s.slots[at].first, n, depth)
	case knownValue:
		if i := slices.IndexFunc(s.slots[at+1:int(at)+len(m.fields)], func(s slot) bool { return s.first != none }); i >= 0 {
			s.single(&m.fields[i+1], s.slots[int(at)+i+1], n, depth)
		} else {
			n.Null()
		}
	case knownDecimal:
		n.Decimal(s.bytes(s.last(at, 0)), int(number(2)))
	case knownTimestamp:
		nanos := number(1)
		return nanos >= 0 && nanos < 1e9 && n.Instant(int64(s.last(at, 0).value), nanos, schema.Timestamp)
	case knownDate:
		year, month, day := int(number(0)), time.Month(number(1)), int(number(2))
		date := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
		if y, m, d := date.Date(); year < 1 || year > 9999 || y != year || m != month || d != day {
			return false
		}
		n.Date(date.Unix() / (24 * 60 * 60))
	case knownTimeOfDay:
		var nanos int64
		for i, limit := range [...]int64{24, 60, 60, 1e9} {
			if number(i) < 0 || number(i) >= limit {
				return false
			}
			nanos = nanos*limit + number(i)
		}
		logical.Count{Kind: schema.String, Unit: time.Nanosecond}.Put(n, nanos, &s.scratch)
	}
	return true
}

// parametersOf returns the params of a field's option confluent.field_meta. It goes by the
// option's bytes, which are the same whether the schema came as text or as a descriptor.
func parametersOf(d protoreflect.FieldDescriptor) map[string]string {
	const fieldMeta, params, key, value = 1088, 2, 1, 2
	options, _ := proto.Marshal(d.Options())
	parameters := map[string]string{}
	for _, entry := range within(slices.Concat(within(options, fieldMeta)...), params) {
		parameters[string(slices.Concat(within(entry, key)...))] = string(slices.Concat(within(entry, value)...))
	}
	return parameters
}

// within returns the length-delimited values of a message's field.
func within(message []byte, wanted protowire.Number) (values [][]byte) {
	for {
		number, wire, size := protowire.ConsumeField(message)
		if size < 0 {
			return values
		}
		if number == wanted && wire == protowire.BytesType {
			_, _, tag := protowire.ConsumeTag(message)
			value, _ := protowire.ConsumeBytes(message[tag:])
			values = append(values, value)
		}
		message = message[size:]
	}
}
