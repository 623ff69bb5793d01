package parts

import (
	"encoding/binary"
	"math"
	"strings"

	"landfall/internal/batch"
	"landfall/internal/fault"
	"landfall/internal/schema"
)

// ValueType returns the type of a level's values in a table of schema s.
func ValueType(s *schema.Schema, level schema.Partition) (schema.Type, error) {
	how, err := transformOf(s, level)
	return how.result, err
}

func transformOf(s *schema.Schema, level schema.Partition) (transform, error) {
	t := s.Type()
	for _, name := range level.Column {
		i := t.Index(name)
		if t.Kind != schema.Struct || i < 0 {
			return transform{}, fault.Final("cannot partition by %s: there is no such column", level.Column)
		}
		t = t.Fields[i].Type
	}
	how, ok := newTransform(level.Transform, t)
	if !ok {
		return how, fault.Final("cannot partition by %s: the column's type is %s", schema.PartitionSpec{Field: level.Column, Transform: level.Transform}, t)
	}
	return how, nil
}

// group is the rows of a batch that share their partition values.
type group struct {
	key  string
	rows []int32
	size int // of rows, while they are counted
}

// splitter reads the partition values of one batch's rows.
type splitter struct {
	batch      *batch.Batch
	columns    []*batch.Column
	transforms []transform
}

func newSplitter(rows *batch.Batch) (*splitter, error) {
	s := &splitter{batch: rows}
	for _, level := range rows.Schema.PartitionBy {
		how, err := transformOf(rows.Schema, level)
		if err != nil {
			return nil, err
		}
		s.columns, s.transforms = append(s.columns, rows.Lookup(level.Column)), append(s.transforms, how)
	}
	return s, nil
}

func (s *splitter) groups(expected int) []group {
	var key []byte
	groups, index, at := make([]group, 0, expected), make(map[string]int32, expected), int32(-1)
	groupOf := make([]int32, s.batch.Slots)
	for row := range s.batch.Slots {
		key = s.appendKey(key[:0], row)
		// Neighbours mostly share their values, and then need no look-up.
		if at < 0 || groups[at].key != string(key) {
			var known bool
			if at, known = index[string(key)]; !known {
				at, groups = int32(len(groups)), append(groups, group{key: string(key)})
				index[groups[at].key] = at
			}
		}
		groupOf[row] = at
		groups[at].size++
	}
	room := make([]int32, len(groupOf))
	for i, g := range groups {
		groups[i].rows, room = room[:0:g.size], room[g.size:]
	}
	for row, at := range groupOf {
		groups[at].rows = append(groups[at].rows, int32(row))
	}
	return groups
}

// appendKey appends bytes that are equal just when rows' partition values are.
func (s *splitter) appendKey(key []byte, row int32) []byte {
	for level, c := range s.columns {
		i, ok := c.FindRow(row)
		switch how := &s.transforms[level]; {
		case !ok:
			key = append(key, 0)
		case how.toInt != nil:
			key = binary.LittleEndian.AppendUint64(append(key, 1), uint64(how.toInt(c, i)))
		case len(c.Ints) > 0:
			key = binary.LittleEndian.AppendUint64(append(key, 1), uint64(c.Ints[i]))
		case len(c.Floats) > 0:
			key = binary.LittleEndian.AppendUint64(append(key, 1), math.Float64bits(c.Floats[i]))
		default:
			value := c.BytesAt(i)
			if how.toText != nil {
				value = how.toText(value)
			}
			key = append(binary.AppendUvarint(append(key, 1), uint64(len(value))), value...)
		}
	}
	return key
}

// values returns a row's partition values as text.
func (s *splitter) values(row int32) []*string {
	values := make([]*string, len(s.columns))
	for level, c := range s.columns {
		i, ok := c.FindRow(row)
		switch how := s.transforms[level]; {
		case !ok:
		case how.toText != nil:
			values[level] = new(string(how.toText(c.BytesAt(i))))
		case how.toInt != nil:
			result := batch.Column{Kind: how.result.Kind, Field: schema.Field{Type: how.result}, Ints: []int64{how.toInt(c, i)}}
			values[level] = new(string(result.AppendText(nil, 0)))
		default:
			values[level] = new(string(c.AppendText(nil, i)))
		}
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
