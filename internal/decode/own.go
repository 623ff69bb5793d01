package decode

import (
	"fmt"
	"strconv"

	"landfall/internal/batch"
	"landfall/internal/record"
	"landfall/internal/scalar"
	"landfall/internal/schema"
)

// ownColumns fills the _kafka_ columns that a table has.
type ownColumns struct {
	topic []byte

	topics, partitions, offsets, timestamps, keys, incarnations, rows, headers *batch.Column
}

func ownColumn(b *batch.Batch, name string) *batch.Column {
	if c := b.Child(name); c != nil && c.Field.Own {
		return c
	}
	return nil
}

func newOwnColumns(b *batch.Batch, headers bool) ownColumns {
	o := ownColumns{
		topics:       ownColumn(b, schema.TopicColumn),
		partitions:   ownColumn(b, schema.PartitionColumn),
		offsets:      ownColumn(b, schema.OffsetColumn),
		timestamps:   ownColumn(b, schema.TimestampColumn),
		keys:         ownColumn(b, schema.KeyColumn),
		incarnations: ownColumn(b, schema.IncarnationColumn),
		rows:         ownColumn(b, schema.RowColumn),
	}
	if headers {
		o.headers = ownColumn(b, schema.HeadersColumn)
	}
	return o
}

func (o *ownColumns) fill(at place, row int, key *keyReader, rescue *batch.Rescue) {
	if o.topics != nil {
		o.topics.AddBytes(o.topic)
	}
	if o.partitions != nil {
		o.partitions.AddInt(int64(at.Partition.Index))
	}
	if o.offsets != nil {
		o.offsets.AddInt(at.Offset)
	}
	if o.incarnations != nil {
		o.incarnations.AddInt(int64(at.Incarnation))
	}
	if ms := at.Timestamp; o.timestamps != nil && ms != record.NoTimestamp {
		// A producer that sends microseconds makes times that no engine can show.
		if ms >= scalar.MinMicros/1000 && ms <= scalar.MaxMicros/1000 {
			o.timestamps.AddInt(ms * 1000)
		} else {
			rescue.Add(schema.TimestampColumn, strconv.AppendInt(nil, ms, 10))
		}
	}
	switch {
	case o.keys == nil || key.text == nil:
	case o.keys.Kind == schema.Binary:
		o.keys.AddBytes(at.Key)
	default:
		if o.keys.AddBytes(key.text); key.encoded {
			rescue.Add(schema.KeyColumn, base64Note)
		}
	}
	if o.rows != nil {
		o.rows.AddInt(int64(row))
	}
	if o.headers != nil {
		o.fillHeaders(at.Headers, rescue)
	}
}

func (o *ownColumns) fillHeaders(headers []record.Header, rescue *batch.Rescue) {
	o.headers.AddList()
	header := o.headers.Children[0]
	for i, h := range headers {
		o.headers.AddElement()
		header.AddStruct()
		name, encoded := []byte(h.Key), false
		if header.Children[0].Kind != schema.Binary {
			name, encoded = textOrBase64(name)
		}
		if header.Children[0].AddBytes(name); encoded {
			rescue.Add(fmt.Sprintf("%s[%d].key", schema.HeadersColumn, i), base64Note)
		}
		if h.Value != nil {
			header.Children[1].AddBytes(h.Value)
		}
	}
}

var base64Note = []byte(`{"encoding":"base64"}`)
