package plan

import (
	"slices"

	"landfall/internal/batch"
	"landfall/internal/scalar"
	"landfall/internal/schema"
)

// Rules says how a plan treats the values that meet a table's columns.
type Rules struct {
	schema.Limits
	// Grow and Widen say which changes of schema make a row Novel.
	Grow, Widen bool
}

// Columns returns the plan that fills the newest row of b from a record's own fields.
func (r *Row) Columns(b *batch.Batch, rules Rules) *Node {
	return r.node(whole{fields: builder{r, b.Schema, rules}.build(&b.Column, nil, false)})
}

type builder struct {
	row    *Row
	schema *schema.Schema
	Rules
}

// build returns the node of c, whose column names are path.
func (b builder) build(c *batch.Column, path []string, inferred bool) *Node {
	partitions := b.schema.Partitions(path)
	role := &column{
		strict:  inferred,
		widens:  b.Widen && inferred && c.Kind == schema.Long && !partitions,
		noEmpty: b.NoEmptyPartition && partitions && c.Kind == schema.String,
	}
	n := b.row.node(role)
	if n.column = c; !role.noEmpty && c.Kind != schema.Map {
		n.direct = c.Kind
	}
	switch c.Kind {
	case schema.Struct:
		role.other = b.row.node(&unknown{parent: n, grows: b.Grow})
		for _, child := range c.Children {
			if !child.Field.Own {
				n.fields.add(child.Field.Source, b.build(child, append(slices.Clip(path), child.Field.Name), child.Field.Inferred))
			}
		}
		n.fields.index()
	case schema.List, schema.Map:
		role.other = b.row.node(&unknown{parent: n})
		child := c.Children[len(c.Children)-1]
		n.element = b.build(child, append(slices.Clip(path), child.Field.Name), inferred)
	}
	return n
}

// column converts values for a column, and rescues those that it cannot hold exactly.
type column struct {
	ignore
	// strict means that the type came from values: text and numbers then stay apart.
	strict          bool
	widens, noEmpty bool
	other           *Node
	keys            map[string]bool // of the newest map, once it is large
}

func (c *column) put(n *Node, f form, value []byte) {
	if f == null || c.convert(n, f, value) == scalar.Exact {
		return
	}
	var parsed scalar.Number
	if c.widens && f != text && parsed.Parse(value) && !parsed.Whole {
		n.row.Novel = true
	}
	n.row.rescue(n.path(), f, value)
}

func (c *column) convert(n *Node, f form, value []byte) scalar.Fit {
	to := n.column
	lenient := !c.strict || f == loose
	switch {
	case to.Kind == schema.JSON:
		to.AddBytes(n.row.json(f, value))
		return scalar.Exact
	case to.Kind == schema.String:
		if f != text && !lenient || c.noEmpty && len(value) == 0 || f == raw && value[0] == '"' {
			return scalar.None
		}
		to.AddBytes(value)
		return scalar.Exact
	case f == raw || to.Kind.Nested():
		return scalar.None
	case to.Kind == schema.Date || to.Kind == schema.Timestamp || to.Kind == schema.TimestampNTZ:
		return to.AddTime(value)
	case f == text && !lenient, to.Kind == schema.Binary && f != text && f != loose:
		return scalar.None
	}
	var parsed scalar.Number
	if to.Kind != schema.Binary && parsed.Parse(value) {
		return to.AddNumber(&parsed)
	}
	if to.AddText(value) {
		return scalar.Exact
	}
	return scalar.None
}

func (c *column) open(n *Node, kind schema.Kind) *Node {
	if kind != schema.Struct || n.column.Kind != schema.Map {
		return spill(n, kind)
	}
	c.keys = nil
	n.column.AddList()
	return n
}

func (c *column) field(n *Node, name []byte) *Node {
	if n.column.Kind == schema.Map && n.row.countElement() && c.addKey(n.column, name) {
		return n.element
	}
	c.other.name = string(name)
	return c.other
}

// addKey adds an entry to the newest map, unless it has that key or cannot hold it.
func (c *column) addKey(m *batch.Column, name []byte) bool {
	keys, first := m.Children[0], m.Starts[len(m.Starts)-1]
	if m.AddElement(); keys.AddText(name) && !c.repeated(keys, int(first), name) {
		return true
	}
	m.Slots--
	keys.Truncate(int(m.Slots))
	return false
}

// repeated reports whether the newest key stands among those from first on.
func (c *column) repeated(keys *batch.Column, first int, name []byte) bool {
	const small = 16
	last := len(keys.At) - 1
	if keys.Kind == schema.String && last-first < small {
		for i := first; i < last; i++ {
			if string(keys.BytesAt(i)) == string(name) {
				return true
			}
		}
		return false
	}
	if c.keys == nil {
		c.keys = map[string]bool{}
		for i := first; i < last; i++ {
			c.keys[string(keys.AppendText(nil, i))] = true
		}
	}
	key := string(keys.AppendText(nil, last))
	known := c.keys[key]
	c.keys[key] = true
	return known
}

// path returns where in the record the column's newest value is, or would be.
func (n *Node) path() string {
	parent := n.column.Parent()
	if parent == nil {
		return ""
	}
	path, _ := n.column.PathAt(parent.Slots - 1)
	return path
}

// supersede makes room for a field that comes twice: the last value wins, as in
// most readers of JSON, and the earlier one is rescued.
func (n *Node) supersede() {
	last := len(n.column.At) - 1
	n.row.rescue(n.path(), raw, n.column.AppendJSON(nil, last))
	n.column.Truncate(last)
}

// unknown rescues the fields of an object that have no column.
type unknown struct {
	ignore
	parent *Node
	grows  bool
}

func (u *unknown) put(n *Node, f form, value []byte) {
	if f == null && u.parent.column.Kind != schema.Map {
		return
	}
	if empty := f == raw && len(value) == len("{}"); u.grows && !empty {
		n.row.Novel = true
	}
	n.row.rescue(join(u.parent.path(), n.name), f, value)
}

func (u *unknown) open(n *Node, kind schema.Kind) *Node { return spill(n, kind) }
