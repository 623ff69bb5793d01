package batch

import (
	"slices"

	"landfall/internal/schema"
)

// Named lists the columns that the user made in a keyed table, once a record has had their fields.
// Until then such a column is the user's, and updates leave it alone.
type Named []string

// Lacks reports whether f's column is still the user's.
func (n Named) Lacks(f schema.Field) bool {
	return f.AnyCase && f.Key == 0 && !f.Own && !slices.Contains(n, f.Name)
}

// With returns n and the columns that the rows of source name. It reads them only if s has a column to name.
func (n Named) With(s *schema.Schema, source Seq) (Named, error) {
	if !s.Keyed() || !slices.ContainsFunc(s.Fields, n.Lacks) {
		return n, nil
	}
	for rows, err := range source {
		if err != nil {
			return n, err
		}
		marks := rows.Marks()
		for _, c := range rows.Children {
			if c.given(marks[c.Field.Name]) && n.Lacks(c.Field) {
				n = append(slices.Clip(n), c.Field.Name)
			}
		}
	}
	return n, nil
}

// given reports whether any record had c's field. Empty text with no mark is a blank for an absent one.
func (c *Column) given(mark *Column) bool {
	if mark == nil {
		return len(c.At) > 0
	}
	return len(mark.At) > 0 || len(c.At) > 0 && (c.Kind != schema.String || c.BytesFrom(0) > 0)
}
