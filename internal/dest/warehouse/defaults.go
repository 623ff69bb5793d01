package warehouse

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"landfall/internal/batch"
	"landfall/internal/dest/warehouse/held"
	"landfall/internal/schema"
)

// Not every column of a table is the records'. One with a default gets that where a record lacks its
// field. One that the user made stays theirs, and out of keyed updates, until a record has its field.

// filled reports whether the database gives c a value where a row leaves it out.
func (c Column) filled() bool {
	value, _, _ := strings.Cut(c.Default, "::")
	return c.Identity || value != "" && !strings.EqualFold(value, "NULL")
}

// unnamed reports whether f's column is still the user's.
func (st *state) unnamed(f schema.Field) bool { return st.Named.Lacks(f) }

// noteNamed looks at all of a keyed commit's rows, so that it does not matter which of them win.
func (x *commit) noteNamed() (err error) {
	for _, note := range x.c.Staged {
		if x.Named, err = x.Named.With(x.to, note.(*staged).rows.Batches(x.to)); err != nil {
			return err
		}
	}
	return nil
}

// These match literals as a catalog prints them, with any casts. Others may not survive a batch: NaN, a padded text, the bounds of an array.
const casts = `(::[\w ]+(\([\d,]+\))?(\[])?)*$`

var (
	plainLiteral = regexp.MustCompile(`(?i)^\(?'?(-?[\d.]+|true|false|\{}|\[])'?\)?` + casts)
	textLiteral  = regexp.MustCompile(`^'(([^']|'')*([^' ]|''))?'` + casts)
)

// constant is the value of a column's default.
type constant struct {
	value   *batch.Column
	notNull bool
}

// readConstants returns the defaults that are literals, by field. Filling those in here saves a load for each set of omissions.
func (x *commit) readConstants() (map[string]constant, error) {
	var fields []schema.Field
	var cells []string
	for _, f := range x.to.Fields {
		if c, _ := x.shape.Column(f.Physical); plainLiteral.MatchString(c.Default) || f.Type.Kind == schema.String && textLiteral.MatchString(c.Default) {
			fields, cells = append(fields, f), append(cells, x.db.AsText(fmt.Sprintf("CAST(%s AS %s)", c.Default, c.Native), c))
		}
	}
	if fields == nil {
		return nil, nil
	}
	found := map[string]constant{}
	for row, err := range x.out.Query(x.ctx, "SELECT "+strings.Join(cells, ", ")) {
		if err != nil {
			return nil, err
		}
		for i, f := range fields {
			if one := batch.New(&schema.Schema{Fields: fields[i : i+1]}); AddRow(one, row[i:i+1]) == nil && one.Children[0].Filled() {
				c, _ := x.shape.Column(f.Physical)
				found[f.Name] = constant{one.Children[0], c.NotNull}
			}
		}
	}
	return found, nil
}

func withConstants(source batch.Seq, constants map[string]constant) batch.Seq {
	return batch.Map(source, func(rows *batch.Batch) (*batch.Batch, error) {
		filled, marks := *rows, rows.Marks()
		filled.Children = slices.Clone(rows.Children)
		for i, c := range rows.Children {
			fallback, has := constants[c.Field.Name]
			if !has || len(c.At) == rows.Rows() {
				continue
			}
			one := batch.New(&schema.Schema{Fields: []schema.Field{c.Field}})
			filled.Children[i] = one.Children[0]
			for row := range rows.Slots {
				one.AddRow()
				if at, has := c.Find(row); has {
					one.Children[0].AddFrom(c, at)
				} else if omits(c, marks[c.Field.Name], row, fallback.notNull) {
					one.Children[0].AddFrom(fallback.value, 0)
				}
			}
		}
		return &filled, nil
	})
}

// omissions has a byte for each listed column, which is 1 if it is to get its default.
type omissions string

func (o omissions) has(column int) bool { return o[column] == 1 }

// byOmissions gives write the rows of source in sets that have the same omissions, with their listed columns.
func (x *commit) byOmissions(source batch.Seq, write func(batch.Seq, omissions) error) (err error) {
	listed := x.to.Listed()
	columns := targetOf(x.into, x.shape, listed.Fields).Columns
	if !slices.ContainsFunc(columns, Column.filled) {
		return write(project(source, listed), omissions(make([]byte, len(columns))))
	}
	if x.constants == nil {
		if x.constants, err = x.readConstants(); err != nil {
			return err
		}
	}
	groups, err := groupByOmissions(withConstants(source, x.constants), columns, x.to)
	for _, omitted := range slices.Sorted(maps.Keys(groups)) {
		if err == nil {
			err = write(project(groups[omitted].Batches(x.to), listed), omitted)
		}
		groups[omitted].Close()
	}
	return err
}

func groupByOmissions(source batch.Seq, columns []Column, s *schema.Schema) (map[omissions]*held.Rows, error) {
	groups, omitted, some := map[omissions]*held.Rows{}, make([]byte, len(columns)), batch.New(s)
	var filled []int
	for i, c := range columns {
		if c.filled() {
			filled = append(filled, i)
		}
	}
	for rows, err := range source {
		if err != nil {
			return groups, err
		}
		members, marks := map[omissions][]int32{}, rows.Marks()
		values := rows.Listed().Children
		for row := range rows.Slots {
			for _, i := range filled {
				if omitted[i] = 0; omits(values[i], marks[values[i].Field.Name], row, columns[i].NotNull) {
					omitted[i] = 1
				}
			}
			members[omissions(omitted)] = append(members[omissions(omitted)], row)
		}
		for key, picked := range members {
			some.Truncate(0)
			some.Append(rows, picked)
			groups[key] = cmp.Or(groups[key], &held.Rows{})
			if err := groups[key].Spill(some); err != nil {
				return groups, err
			}
		}
	}
	return groups, nil
}

// omits reports whether a row's record lacked the field of c. There is no mark to tell
// if the default is newer than the rows, and then null stays null where it can.
func omits(c, mark *batch.Column, row int32, notNull bool) bool {
	_, has := c.Find(row)
	return !has && (notNull || mark != nil && !mark.Marked(row))
}
