package plan

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"landfall/internal/batch"
	"landfall/internal/expr"
	"landfall/internal/scalar"
	"landfall/internal/schema"
)

// column converts values for a column, and rescues those that it cannot hold exactly.
type column struct {
	ignore
	// strict means that the type came from values: text and numbers then stay apart.
	strict                    bool
	widens, noEmpty, inFolder bool
	declared                  *Declared
	other                     *Node
	// anyCase holds, by its name in lower case, each column that takes a field in any case.
	anyCase map[string]*Node
	keys    map[string]bool // of the newest map, once it is large
	nearest spot            // the last value that only stands in for one which was rescued
}

func (c *column) put(n *Node, f expr.Form, value []byte) {
	if f == expr.Null || c.convert(n, f, value) == scalar.Exact && (!c.inFolder || keepInFolder(n.column)) {
		return
	}
	if f == expr.Loose && len(value) == 0 && n.column.Kind != schema.String {
		n.mark.Mark()
		return // as <count/> and "" say that there is no count
	}
	if c.declared != nil {
		c.declared.refuse(n, f, value)
		return
	}
	var parsed scalar.Number
	if c.widens && f != expr.Text && parsed.Parse(value) && !parsed.Whole {
		n.row.Novel = true
	}
	if n.row.rescue(n.path(), f, value); n.column.Filled() {
		c.nearest = n.newest()
	}
	n.mark.Mark()
}

// spot is one value of a column, in one row.
type spot struct {
	row   uint32
	count int
}

func (n *Node) newest() spot { return spot{n.row.serial, len(n.column.At)} }

// keepInFolder reports whether every reader gets the newest value back from a folder's
// name. One that is too long is taken out again. pyarrow takes Hive's word for null to
// be null even when it is escaped, so that stays, and is rescued too.
func keepInFolder(c *batch.Column) bool {
	last := len(c.At) - 1
	if !schema.FitsFolder(c.BytesAt(last)) {
		c.Truncate(last)
		return false
	}
	return string(c.BytesAt(last)) != schema.NullFolder
}

func (c *column) convert(n *Node, f expr.Form, value []byte) scalar.Fit {
	to := n.column
	lenient := !c.strict || f == expr.Loose
	switch {
	case to.Kind == schema.JSON:
		to.AddBytes(n.row.json(f, value))
		return scalar.Exact
	case to.Kind == schema.String:
		if f != expr.Text && !lenient || c.noEmpty && len(value) == 0 || f == expr.Raw && (value[0] == '"' || pinned(to)) {
			return scalar.None
		}
		to.AddBytes(value)
		return scalar.Exact
	case to.Kind == schema.Decimal && c.declared != nil && lenient && c.declared.addUnscaled(n, f, value):
		return scalar.Exact // or else the row has failed
	case f == expr.Raw || to.Kind.Nested():
		return scalar.None
	case to.Kind.Time():
		if fit := to.AddTime(value); fit != scalar.None || c.declared == nil {
			return fit
		}
		return c.declared.addTime(to, value)
	case f == expr.Text && !lenient, to.Kind.Encoded() && f != expr.Text && f != expr.Loose:
		return scalar.None
	}
	var parsed scalar.Number
	if !to.Kind.Encoded() && parsed.Parse(value) {
		return to.AddNumber(&parsed)
	}
	if to.AddText(value) {
		return scalar.Exact
	}
	// Text of no stated type is a padded number only where the user says that it is a number.
	if f == expr.Loose && c.declared != nil && !c.strict && !to.Kind.Encoded() {
		if n.row.text = scalar.AppendUnpadded(n.row.text[:0], bytes.TrimSpace(value)); parsed.Parse(n.row.text) {
			return to.AddNumber(&parsed)
		}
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
	if c.anyCase != nil && len(n.fields.byName) < 4*schema.MaxColumns {
		if field := c.anyCase[strings.ToLower(string(name))]; field != nil {
			n.fields.add(string(name), field)
			return n.Field(name)
		}
	}
	return c.other.named(name, -1)
}

func (c *column) single(n *Node) *Node {
	if n.direct == schema.List {
		return n.List().Element()
	}
	return n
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
	if len(keys.Ints) > 0 && last-first < small {
		return slices.Contains(keys.Ints[first:last], keys.Ints[last])
	}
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
	if n.staticPath != "" || n.column == nil || n.column.Parent() == nil {
		return n.staticPath
	}
	path, _ := n.column.PathAt(n.column.Parent().Slots - 1)
	return path
}

// supersede makes room for a field that comes twice: the last value wins, as in
// most readers of JSON, and the earlier one is rescued.
func (n *Node) supersede() {
	last := len(n.column.At) - 1
	if c, plain := n.role.(*column); plain && c.nearest == n.newest() {
		c.nearest = spot{}
	} else {
		n.row.rescue(n.path(), expr.Raw, n.column.AppendSource(nil, last))
	}
	n.column.Truncate(last)
}

// unknown rescues the fields of an object that have no column.
type unknown struct {
	ignore
	parent *Node
	grows  bool
	name   []byte
	index  int // in place of a name, if not negative
}

// named readies n, an unknown node, for a field.
func (n *Node) named(name []byte, index int) *Node {
	if u, ok := n.role.(*unknown); ok {
		u.name, u.index = append(u.name[:0], name...), index
	}
	return n
}

func (u *unknown) put(n *Node, f expr.Form, value []byte) {
	if inMap := u.parent.column != nil && u.parent.column.Kind == schema.Map; f == expr.Null && !inMap {
		return
	}
	if empty := f == expr.Raw && len(value) == len("{}"); u.grows && !empty {
		n.row.Novel = true
	}
	switch {
	case n.row.Rehearsing:
	case u.index < 0:
		n.row.rescue(join(u.parent.path(), string(u.name)), f, value)
	default:
		n.row.rescue(u.parent.path()+"["+strconv.Itoa(u.index)+"]", f, value)
	}
}

func (u *unknown) open(n *Node, kind schema.Kind) *Node { return spill(n, kind) }
