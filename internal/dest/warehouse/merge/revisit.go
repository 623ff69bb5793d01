package merge

import (
	"landfall/internal/batch"
	"landfall/internal/keyed"
)

// RevisitRows adds the keys of those rows that the truncates undo in part. In a Truncated
// flush, it is given the key and rank of each of the table's rows before the Past is filled in.
func (m *Merge) RevisitRows(rows *batch.Batch) error {
	var touched []int32
	columns := keyed.ColumnsOf(rows)
	for row := range rows.Slots {
		if m.folder.Truncates.Touches(columns.Rank(row)) {
			touched = append(touched, row)
		}
	}
	picked := batch.New(rows.Schema)
	picked.Append(rows, touched)
	picked, err := batch.Convert(picked, m.schema)
	if err != nil {
		return err
	}
	return m.revisit(picked)
}

// RevisitRemembered is RevisitRows for the ranks that the table remembers, which may come back into it.
func (m *Merge) RevisitRemembered(ranks *batch.Column) error {
	b := keyed.NewBuilder(m.schema)
	for i := range ranks.At {
		if rank := ranks.BytesAt(i); m.folder.Truncates.Touches(rank) {
			if err := b.AddKeyOf(rank); err != nil {
				return err
			}
		}
	}
	return m.revisit(b.Rows)
}

func (m *Merge) revisit(rows *batch.Batch) error {
	if rows.Rows() == 0 {
		return nil
	}
	events, err := m.events(rows, nil)
	for i := range events {
		events[i].Op = keyed.Revisit
	}
	m.keys, _ = keyed.ByKey(append(m.keys, events)...)
	m.Past = make([]keyed.Past, len(m.keys))
	return err
}
