package parts

import (
	"encoding/binary"
	"math"
	"strings"

	"landfall/internal/batch"
	"landfall/internal/fault"
	"landfall/internal/scalar"
	"landfall/internal/schema"
)

const microsPerHour = scalar.MicrosPerDay / 24

// ValueType returns the type of a level's values in a table of schema s.
func ValueType(s *schema.Schema, level schema.Partition) (schema.Type, error) {
	t := s.Type()
	for _, name := range level.Column {
		i := t.Index(name)
		if t.Kind != schema.Struct || i < 0 {
			return t, fault.Final("cannot partition by %s: there is no such column", level.Column)
		}
		t = t.Fields[i].Type
	}
	clock := t.Kind == schema.Timestamp || t.Kind == schema.TimestampNTZ
	switch {
	case level.Transform == schema.Day && (clock || t.Kind == schema.Date):
		return schema.Type{Kind: schema.Date}, nil
	case level.Transform == schema.Hour && clock,
		level.Transform == schema.Identity && !t.Kind.Nested() && t.Kind != schema.Binary:
		return t, nil
	}
	return t, fault.Final("cannot partition by %s: the column's type is %s", schema.PartitionSpec{Field: level.Column, Transform: level.Transform}, t)
}

// group is the rows of a batch that share their partition values.
type group struct {
	key  string
	rows []int32
}

// splitter reads the partition values of one batch's rows.
type splitter struct {
	batch   *batch.Batch
	levels  []schema.Partition
	columns []*batch.Column
	types   []schema.Type
}

func newSplitter(rows *batch.Batch) (*splitter, error) {
	s := &splitter{batch: rows, levels: rows.Schema.PartitionBy}
	for _, level := range s.levels {
		t, err := ValueType(rows.Schema, level)
		if err != nil {
			return nil, err
		}
		s.columns, s.types = append(s.columns, rows.Lookup(level.Column)), append(s.types, t)
	}
	return s, nil
}

func (s *splitter) groups() []group {
	var groups []group
	var key []byte
	index, at := map[string]int{}, -1
	for row := range s.batch.Slots {
		key = s.appendKey(key[:0], row)
		// Neighbours mostly share their values, and then need no look-up.
		if at < 0 || groups[at].key != string(key) {
			var known bool
			if at, known = index[string(key)]; !known {
				at, groups = len(groups), append(groups, group{key: string(key)})
				index[groups[at].key] = at
			}
		}
		groups[at].rows = append(groups[at].rows, row)
	}
	return groups
}

// appendKey appends bytes that are equal just when rows' partition values are.
func (s *splitter) appendKey(key []byte, row int32) []byte {
	for level, c := range s.columns {
		i, ok := c.FindRow(row)
		switch {
		case !ok:
			key = append(key, 0)
		case len(c.Ints) > 0:
			key = binary.LittleEndian.AppendUint64(append(key, 1), uint64(s.transform(level, c.Ints[i])))
		case len(c.Floats) > 0:
			key = binary.LittleEndian.AppendUint64(append(key, 1), math.Float64bits(c.Floats[i]))
		default:
			value := c.BytesAt(i)
			key = append(binary.AppendUvarint(append(key, 1), uint64(len(value))), value...)
		}
	}
	return key
}

func (s *splitter) transform(level int, v int64) int64 {
	transform := s.levels[level].Transform
	if transform == schema.Identity || s.columns[level].Kind == schema.Date {
		return v
	}
	if transform == schema.Day {
		return floorDiv(v, scalar.MicrosPerDay)
	}
	return floorDiv(v, microsPerHour) * microsPerHour
}

func floorDiv(v, unit int64) int64 {
	if v%unit < 0 {
		return v/unit - 1
	}
	return v / unit
}

// values returns a row's partition values as text.
func (s *splitter) values(row int32) []*string {
	values := make([]*string, len(s.levels))
	for level, c := range s.columns {
		i, ok := c.FindRow(row)
		if !ok {
			continue
		}
		if s.levels[level].Transform != schema.Identity {
			t := s.types[level]
			c, i = &batch.Column{Kind: t.Kind, Field: schema.Field{Type: t}, Ints: []int64{s.transform(level, c.Ints[i])}}, 0
		}
		values[level] = new(string(c.AppendText(nil, i)))
	}
	return values
}

// Folder returns the folders of the part's partition values, each followed by a slash.
// A value that fails [schema.FitsFolder] is cut.
func (p *Part[E]) Folder() string {
	var path strings.Builder
	for i, level := range p.Schema.PartitionBy {
		path.WriteString(level.Folder(p.Values[i]) + "/")
	}
	return path.String()
}
