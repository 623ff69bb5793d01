package warehouse

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"strconv"

	"landfall/internal/batch"
	"landfall/internal/fault"
	"landfall/internal/schema"
)

// AddRow adds a row whose cells, one for each column, are as [Dialect.AsText] gives them.
// A part of a nested value that its field cannot hold is added to _rescued.
func AddRow(to *batch.Batch, cells [][]byte) error {
	to.AddRow()
	var misfits []misfit
	for i, cell := range cells {
		switch c := to.Children[i]; {
		case cell == nil:
		case c.Kind.Nested() && len(bytes.TrimSpace(cell)) > 0:
			addNested(c, bytes.TrimSpace(cell), func(at *batch.Column, value []byte) {
				path, _ := at.PathAt(at.Parent().Slots - 1)
				misfits = append(misfits, misfit{path, compact(value)})
			})
		case !addCell(c, cell):
			return fault.Final("column %q holds %s, which Landfall cannot read as a %s", c.Field.Name, fmt.Sprintf("%.60q", cell), c.Field.Type)
		}
	}
	if len(misfits) > 0 {
		rescue(to, misfits)
	}
	return nil
}

type misfit struct {
	path  string
	value []byte
}

func rescue(rows *batch.Batch, misfits []misfit) {
	c := rows.Child(schema.RescuedColumn)
	if c == nil || !c.Field.Own {
		return
	}
	var r batch.Rescue
	r.Reopen(c)
	for _, m := range misfits {
		r.Add(m.path, m.value)
	}
	c.AddBytes(r.JSON())
}

func addCell(c *batch.Column, cell []byte) bool {
	switch c.Kind {
	case schema.Binary:
		value, err := hex.AppendDecode(nil, cell)
		c.AddBytes(value)
		return err == nil
	case schema.JSON:
		c.AddBytes(compact(cell))
		return true
	case schema.Date, schema.Timestamp, schema.TimestampNTZ:
		if since1970, err := strconv.ParseInt(string(cell), 10, 64); err == nil {
			c.AddInt(since1970)
			return true
		}
	}
	return addScalar(c, cell)
}

// addScalar is AddText, for floats with any number of digits.
func addScalar(c *batch.Column, text []byte) bool {
	switch c.Kind {
	case schema.Float, schema.Double:
		size := 64
		if c.Kind == schema.Float {
			size = 32
		}
		v, err := strconv.ParseFloat(string(text), size)
		if err == nil {
			c.AddFloat(v)
		}
		return err == nil
	case schema.Numeral:
		c.AddBytes(text)
		return true
	}
	return c.AddText(text)
}
