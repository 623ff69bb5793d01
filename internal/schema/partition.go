package schema

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"landfall/internal/expr"
)

// Transform turns a column's value into a partition value.
type Transform string

// The transforms. Days and hours are those of UTC.
const (
	Identity Transform = ""
	Day      Transform = "day"
	Hour     Transform = "hour"
)

// Partition is one level of a table's partitioning.
type Partition struct {
	// Column holds the column names that lead through structs to a scalar.
	Column    expr.Path
	Transform Transform
	// Name is the partition column's. Unless the partition is a top-level column as it
	// stands, the name is in no Field, and the destination derives the column.
	Name string
}

// Derived reports whether the partition has a column of its own.
func (p Partition) Derived() bool { return p.Transform != Identity || len(p.Column) > 1 }

func (p Partition) equal(q Partition) bool {
	return p.Name == q.Name && p.Transform == q.Transform && slices.Equal(p.Column, q.Column)
}

// PartitionSpec is an entry of partition_by, such as day(at). It names a record's
// field, or one of Landfall's own columns.
type PartitionSpec struct {
	Field     expr.Path
	Transform Transform
}

var call = regexp.MustCompile(`^\s*(\w+)\s*\((.*)\)\s*$`)

// UnmarshalText reads field, day(field) or hour(field).
func (s *PartitionSpec) UnmarshalText(text []byte) (err error) {
	field := string(text)
	*s = PartitionSpec{}
	if m := call.FindStringSubmatch(field); m != nil {
		s.Transform, field = Transform(strings.ToLower(m[1])), m[2]
		if s.Transform != Day && s.Transform != Hour {
			return fmt.Errorf("unknown function in %q: use day(field), hour(field) or a field alone", text)
		}
	}
	s.Field, err = expr.ParsePath(field)
	return err
}

func (s PartitionSpec) String() string {
	if s.Transform == Identity {
		return s.Field.String()
	}
	return fmt.Sprintf("%s(%s)", s.Transform, s.Field)
}
