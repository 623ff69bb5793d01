package schema

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// typeNames holds the names of scalar types, and what SQL and Spark call them.
var typeNames = map[string]Kind{
	"string": String, "text": String, "varchar": String, "int": Int, "integer": Int, "long": Long, "bigint": Long,
	"short": Short, "smallint": Short, "byte": Byte, "tinyint": Byte, "float": Float, "double": Double,
	"bool": Bool, "boolean": Bool, "date": Date, "timestamp": Timestamp, "timestamp_ntz": TimestampNTZ,
	"binary": Binary, "json": JSON, "numeral": Numeral,
}

var (
	decimalType = regexp.MustCompile(`^(?:decimal|numeric)\((\d{1,2})(?:,(\d{1,2}))?\)$`)
	nestedType  = regexp.MustCompile(`^(array<|map<(?:string,)?)(.*)>$`)
)

// UnmarshalText reads a type as columns names it, such as array<decimal(10,2)>.
func (t *Type) UnmarshalText(text []byte) (err error) {
	*t, err = parseType(strings.ToLower(strings.Join(strings.Fields(string(text)), "")), 0)
	return err
}

func parseType(text string, depth int) (Type, error) {
	if kind, ok := typeNames[text]; ok {
		return Type{Kind: kind}, nil
	}
	if m := decimalType.FindStringSubmatch(text); m != nil {
		precision, _ := strconv.Atoi(m[1])
		scale, _ := strconv.Atoi("0" + m[2])
		if precision < 1 || precision > MaxPrecision || scale > precision {
			return Type{}, fmt.Errorf("%s: a decimal has 1 to %d digits, and no more than that after the point", text, MaxPrecision)
		}
		return Type{Kind: Decimal, Precision: precision, Scale: scale}, nil
	}
	m := nestedType.FindStringSubmatch(text)
	if m == nil {
		return Type{}, fmt.Errorf("unknown type %q: use string, int, long, float, double, decimal(p,s), bool, date, timestamp, timestamp_ntz, binary, json, array<T> or map<T>", text)
	}
	if depth == MaxDepth {
		return Type{}, fmt.Errorf("a type nests at most %d deep", MaxDepth)
	}
	element, err := parseType(m[2], depth+1)
	if m[1] == "array<" {
		return ListOf(element), err
	}
	return MapOf(Type{Kind: String}, element), err
}
