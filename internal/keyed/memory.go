package keyed

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"landfall/internal/batch"
	"landfall/internal/fault"
	"landfall/internal/schema"
)

// Memory is how long a table remembers a change at least. See [Reach] for when it is longer.
const Memory = 7 * 24 * time.Hour

// Reach says how high some remembered changes rank. They are kept while a live dead letter may rank lower.
type Reach struct {
	// Highest is the latest of their times in Kafka.
	Highest int64 `json:"highest"`
	// Ordered says that one has order_by or a position. A letter's are not known until it is replayed.
	Ordered bool `json:"ordered,omitempty"`
}

// Add takes in a remembered change.
func (r *Reach) Add(remembered Rank) {
	var s stamp
	s.read(remembered)
	r.Join(Reach{(&cursor{data: s.arrival}).number(), len(s.order)+len(s.position) > 0})
}

// Join takes in the changes of other.
func (r *Reach) Join(other Reach) {
	r.Highest, r.Ordered = max(r.Highest, other.Highest), r.Ordered || other.Ordered
}

// Holds reports whether a dead letter with the given Highest may rank below one of the changes.
func (r Reach) Holds(letter int64) bool { return r.Ordered || letter <= r.Highest }

// earlier says where the table has a change's values: as savedValues, or else in the key's row.
type earlier struct {
	saved []byte
	// waiting says that they are not in the row as well.
	waiting bool
}

var inOldRow = &earlier{}

// savedValues is a row that is remembered. It has its own types, as the table's may widen.
type savedValues struct {
	Columns []savedColumn   `json:"columns"`
	Row     json.RawMessage `json:"row"`
}

type savedColumn struct {
	Name      string        `json:"n"`
	Source    string        `json:"from,omitempty"`
	Kind      schema.Kind   `json:"k"`
	Precision int           `json:"p,omitempty"`
	Scale     int           `json:"s,omitempty"`
	Fields    []savedColumn `json:"of,omitempty"`
}

func saveColumns(fields []schema.Field) (columns []savedColumn) {
	for _, f := range fields {
		c := savedColumn{f.Name, f.Source, f.Type.Kind, f.Type.Precision, f.Type.Scale, saveColumns(f.Type.Fields)}
		if c.Source == c.Name {
			c.Source = ""
		}
		columns = append(columns, c)
	}
	return columns
}

func loadColumns(columns []savedColumn) (fields []schema.Field) {
	for _, c := range columns {
		t := schema.Type{Kind: c.Kind, Precision: c.Precision, Scale: c.Scale, Fields: loadColumns(c.Fields)}
		fields = append(fields, schema.Field{Name: c.Name, Source: cmp.Or(c.Source, c.Name), Type: t})
	}
	return fields
}

// Spare returns what is to be remembered of one of an outcome's spares. If the outcome reads the
// key's row, that is a row of base.
func (b *Builder) Spare(base *batch.Batch, row int32, spare Event) (Rank, error) {
	from, err := b.valuesOf(spare, base, row)
	if err != nil {
		return nil, err
	}
	var fields []schema.Field
	var values []value
	for i, f := range b.Rows.Schema.Fields {
		if v := from.child(i); v.column != nil && (f.Own && f.Name != schema.RankColumn || !f.Own && spare.Op != SoftDelete || f.Key > 0) {
			fields, values = append(fields, f), append(values, v)
		}
	}
	rows := batch.New(&schema.Schema{Fields: fields})
	rows.AddRow()
	for i, v := range values {
		v.addTo(rows.Children[i])
	}
	text, err := json.Marshal(savedValues{saveColumns(fields), rows.AppendJSON(nil, 0)})
	return append(slices.Clip(spare.Rank), text...), err
}

// AddKeyOf adds a row that has the key and rank for a [Revisit] of a remembered change
// that a truncate touches. It adds none if that change came before the key had columns.
func (b *Builder) AddKeyOf(remembered Rank) error {
	var s stamp
	from, err := b.valuesOf(Event{earlier: &earlier{saved: s.read(remembered)}}, nil, 0)
	if key := b.Rows.Schema.Key(); err != nil || len(key) == 0 || len(from.column.Child(key[0].Name).At) == 0 {
		return err
	}
	b.apply(b.Rows, value{}, from, Event{}, s.rank)
	return nil
}

func (b *Builder) valuesOf(e Event, base *batch.Batch, row int32) (value, error) {
	switch e.earlier {
	case nil:
		return value{&e.Rows.Column, int(e.Row)}, nil
	case inOldRow:
		return value{&base.Column, int(row)}, nil
	}
	var saved savedValues
	err := json.Unmarshal(e.earlier.saved, &saved)
	rows := batch.New(&schema.Schema{Fields: loadColumns(saved.Columns)})
	if err == nil {
		err = rows.AddJSON(saved.Row)
	}
	if err == nil {
		rows, err = batch.Convert(rows, b.Rows.Schema)
	}
	if err != nil {
		return value{}, fault.Final("read a remembered change: %w", err)
	}
	return value{&rows.Column, 0}, nil
}
