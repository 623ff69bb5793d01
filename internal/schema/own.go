package schema

import "slices"

// The columns that Landfall adds.
const (
	TopicColumn       = "_kafka_topic"
	PartitionColumn   = "_kafka_partition"
	OffsetColumn      = "_kafka_offset"
	TimestampColumn   = "_kafka_timestamp"
	KeyColumn         = "_kafka_key"
	IncarnationColumn = "_kafka_incarnation"
	HeadersColumn     = "_kafka_headers"
	RescuedColumn     = "_rescued"
	RowColumn         = "_kafka_row"
)

// OwnFields returns every column that Landfall adds, in their order.
func OwnFields() []Field {
	header := StructOf(NewField("key", Type{Kind: String}), NewField("value", Type{Kind: Binary}))
	return []Field{
		own(TopicColumn, Type{Kind: String}),
		own(PartitionColumn, Type{Kind: Int}),
		own(OffsetColumn, Type{Kind: Long}),
		own(TimestampColumn, Type{Kind: Timestamp}),
		own(KeyColumn, Type{Kind: String}),
		own(IncarnationColumn, Type{Kind: Int}),
		own(RowColumn, Type{Kind: Int}),
		own(HeadersColumn, ListOf(header)),
		own(RescuedColumn, Type{Kind: String}),
	}
}

// RawFields returns the columns in which an archive differs: they hold any bytes as they are.
func RawFields() []Field {
	bytes := Type{Kind: Binary}
	return []Field{
		own(KeyColumn, bytes),
		own(HeadersColumn, ListOf(StructOf(NewField("key", bytes), NewField("value", bytes)))),
	}
}

// The columns that Landfall adds to a table with a primary key.
const (
	RankColumn    = "_landfall_rank"
	DeletedColumn = "_deleted"
)

// KeyedFields returns those columns: the rank, which each such table has from its first
// commit, and then the mark of soft deletes.
func KeyedFields() []Field {
	return []Field{
		own(RankColumn, Type{Kind: Binary}),
		own(DeletedColumn, Type{Kind: Bool}),
	}
}

// The columns that Landfall adds to a history of change events.
const (
	OperationColumn = "_cdc_operation"
	ChangedColumn   = "_cdc_timestamp"
	EventColumn     = "_cdc_event"
)

// HistoryFields returns those columns.
func HistoryFields() []Field {
	return []Field{own(OperationColumn, Type{Kind: String}), own(ChangedColumn, Type{Kind: Timestamp}), own(EventColumn, Type{Kind: String})}
}

// NullsColumn tells a null from an absent field, where a database treats them differently. It is
// an Unlisted struct with a mark for each such column, which is set if the record has the field
// and the column is null all the same, or holds empty text.
const NullsColumn = "_landfall_nulls"

// WithNulls returns s with a mark in [NullsColumn] for each column that pick picks.
func (s *Schema) WithNulls(pick func(name string) bool) (*Schema, error) {
	nulls, at := own(NullsColumn, StructOf()), s.Type().Index(NullsColumn)
	if nulls.Unlisted = true; at >= 0 {
		nulls.Type.Fields = slices.Clip(s.Fields[at].Type.Fields)
	}
	known := len(nulls.Type.Fields)
	for _, f := range s.Fields {
		if !f.Own && f.Key == 0 && pick(f.Name) && nulls.Type.Index(f.Name) < 0 {
			nulls.Type.Fields = append(nulls.Type.Fields, NewField(f.Name, Type{Kind: Bool}))
		}
	}
	if len(nulls.Type.Fields) == known {
		return s, nil
	}
	others := slices.DeleteFunc(slices.Clone(s.Fields), func(f Field) bool { return f.Own && f.Name == NullsColumn })
	return (&Schema{others, s.PartitionBy}).WithOwn([]Field{nulls})
}

func own(name string, t Type) Field { return Field{Name: name, Source: name, Type: t, Own: true} }
