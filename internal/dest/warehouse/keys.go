package warehouse

import (
	"fmt"
	"slices"
	"strings"

	"landfall/internal/batch"
	"landfall/internal/decode"
	"landfall/internal/dest/warehouse/held"
	"landfall/internal/dest/warehouse/merge"
	"landfall/internal/fault"
	"landfall/internal/keyed"
	"landfall/internal/schema"
)

// merging is a keyed commit. For each flush it sends the database the keys, and reads the
// ranks that it has for them. Package merge says what wins, and only that is written.
type merging struct {
	*commit
	*merge.Merge
	// keys and updates are temporary tables. The second is used only to update in place.
	keys, updates Target
	// loadedKeys says that keys has rows.
	loadedKeys bool
	// taken says that the rows of all the flush's keys were deleted as their ranks were read.
	taken bool
}

func (x *commit) newMerging() *merging {
	m := &merging{commit: x}
	key := x.to.Key()
	m.keys = x.target(Name{Table: x.traits.Fold(ownPrefix + "batch_keys")}, merge.KeySchema(x.to).Fields)
	copy(m.keys.Columns, targetOf(x.into, x.shape, key).Columns)
	// A delete and an insert would lose the values that are not ours, and set off triggers and foreign keys.
	if x.shape.Watched || len(x.shape.Columns) > len(x.to.Listed().Fields) || slices.ContainsFunc(x.to.Fields, x.unnamed) {
		m.updates = targetOf(Name{Table: x.traits.Fold(ownPrefix + "batch_rows")}, x.shape, x.to.Listed().Fields)
	}
	return m
}

// prepareMerge makes the temporary tables of a keyed commit.
func (x *commit) prepareMerge() error {
	if !x.to.Keyed() || x.shape == nil || !slices.ContainsFunc(x.c.Staged, hasRows) {
		return nil
	}
	m := x.newMerging()
	statements := x.db.CreateTable(Definition{Target: m.keys, Role: Temporary})
	if m.updates.Columns != nil {
		statements = append(statements, x.db.CreateTable(Definition{Target: m.updates, Role: Temporary})...)
	}
	if !x.traits.TransactionalDDL {
		x.prepared = statements
	}
	return x.prepare(statements)
}

func (x *commit) mergeAll() (err error) {
	m, truncated := x.newMerging(), false
	if x.Truncates == nil {
		x.Truncates = keyed.Truncates{}
	}
	for _, note := range x.c.Staged {
		if !hasRows(note) {
			continue
		}
		st := note.(*staged)
		flush := st.byKey.As(x.to, m.spellings()...)
		if st.byKey = nil; flush == nil {
			if flush, err = merge.Read(st.rows, x.to, m.spellings()...); err != nil {
				return err
			}
		}
		m.Merge = merge.New(flush, x.Truncates)
		m.Scale = decode.Scale(x.Limits())
		if err := m.apply(); err != nil {
			return err
		}
		truncated = truncated || m.Truncated
	}
	if truncated && x.HasRows {
		if err := m.truncate(); err != nil {
			return err
		}
	}
	return x.forgetOld()
}

// spellings returns that of each of the key's columns.
func (m *merging) spellings() (all []schema.Spelling) {
	for _, c := range m.keys.Columns[:len(m.to.Key())] {
		all = append(all, c.Spelling)
	}
	return all
}

// apply folds one flush into the table.
func (m *merging) apply() error {
	if err := m.revisit(); err != nil || len(m.Past) == 0 {
		return err
	}
	if err := m.recall(); err != nil {
		return err
	}
	if err := m.Decide(); err != nil {
		return err
	}
	if err := m.giveBack(); err != nil {
		return err
	}
	built := &held.Rows{}
	defer built.Close()
	if err := m.build(built); err != nil {
		return err
	}
	m.baseless = append(m.baseless, m.Baseless...)
	if err := m.remember(); err != nil {
		return err
	}
	if m.Count(m.Removes) > 0 {
		m.Witness = nil
	}
	if m.updates.Columns == nil {
		return m.rewrite(m.Removes, m.Writes, built)
	}
	return m.changeInPlace(built)
}

// changeInPlace deletes after updating, so that no row refers to one that goes. But where the table
// has another unique index, a row that goes must first free its value for one that is updated.
func (m *merging) changeInPlace(built *held.Rows) error {
	none := func(int) bool { return false }
	early, late := none, func(n int) bool { return m.Removes(n) && !m.Writes(n) }
	if len(m.shape.Keys) > 1 {
		early, late = late, early
	}
	if err := m.rewrite(early, none, &held.Rows{}); err != nil {
		return err
	}
	if err := m.update(func(n int) bool { return m.Removes(n) && m.Writes(n) }, built); err != nil {
		return err
	}
	return m.rewrite(late, func(n int) bool { return m.Writes(n) && !m.Removes(n) }, &held.Rows{})
}

// sendKeys makes the temporary table hold these keys alone.
func (m *merging) sendKeys(keys batch.Seq) error {
	if m.loadedKeys {
		if err := m.execf("DELETE FROM %s", m.keys.Table); err != nil {
			return err
		}
	}
	m.loadedKeys = true
	if err := m.load(m.keys, merge.KeySchema(m.to), keys); err != nil {
		return err
	}
	return m.exec(m.db.Loaded(m.keys.Table)...)
}

// sameKey returns the condition that a row of the table, by the given name, has the key of a row of other.
func (m *merging) sameKey(table, other string) string {
	var tests []string
	for _, c := range m.keys.Columns[:len(m.to.Key())] {
		tests = append(tests, m.db.Same(table+"."+Quote(c.Name), other+"."+Quote(c.Name), c))
	}
	return strings.Join(tests, " AND ")
}

// listsRanks reports whether the table has a column for its rows' ranks. If not, they are kept with what is remembered.
func (x *commit) listsRanks() bool { return x.to.Listed().Keyed() }

// recall reads what the table holds of each key.
func (m *merging) recall() error {
	m.taken = false
	if !m.HasRows && !m.Remembers {
		return nil
	}
	if err := m.sendKeys(m.Keys(merge.All)); err != nil {
		return err
	}
	if m.HasRows {
		rank := "NULL"
		if m.listsRanks() {
			column, _ := m.shape.Column(m.to.Fields[m.to.Type().Index(schema.RankColumn)].Physical)
			rank = m.cells("t", column)[0].Text
		}
		query := fmt.Sprintf("SELECT k.%s, %s FROM %s k JOIN %s t ON %s", m.own(merge.NumberColumn), rank, m.keys.Table, m.into, m.sameKey("t", "k"))
		if m.taken = m.traits.Returning && !m.spares && m.updates.Columns == nil; m.taken {
			query = fmt.Sprintf("SAVEPOINT taking; DELETE FROM %s t USING %s k WHERE %s RETURNING k.%s, %s", m.into, m.keys.Table, m.sameKey("t", "k"), m.own(merge.NumberColumn), rank)
		}
		if err := m.eachRank(query, func(p *keyed.Past, rank []byte, _ bool) { p.HasRow, p.Row = true, rank }); err != nil {
			return err
		}
	}
	return m.recallRemembered()
}

// giveBack undoes the taking of rows, if any of them stays or is built on. In most tables every
// change wins, and taking them saves a second look-up. The next flush is expected to be like this one.
func (m *merging) giveBack() error {
	m.spares = m.Count(func(n int) bool { return m.Past[n].HasRow && !m.Removes(n) || m.Based(n) }) > 0
	if !m.taken {
		return nil
	}
	if m.taken = !m.spares; m.taken {
		return m.exec("RELEASE taking")
	}
	return m.exec("ROLLBACK TO taking; RELEASE taking")
}

// eachRank runs a query for a key's number, a rank, and perhaps the time since which that is remembered.
func (m *merging) eachRank(query string, visit func(p *keyed.Past, rank []byte, dated bool)) error {
	of := &schema.Schema{Fields: []schema.Field{field("number", schema.Long), field("rank", schema.Binary), field("since", schema.Long)}}
	for rows, err := range gather(m.out.Query(m.ctx, query), of) {
		if err != nil {
			return err
		}
		rows = rows.Clone() // the ranks point into it
		for row, n := range rows.Children[0].Ints {
			_, dated := rows.Children[2].Find(int32(row))
			visit(&m.Past[n], cellBytes(rows, 1, int32(row)), dated)
		}
	}
	return nil
}

// build makes the rows that keep values of the old ones, which must be read before they go.
func (m *merging) build(built *held.Rows) error {
	if m.Count(m.Based) == 0 {
		return nil
	}
	if m.Unforeseen {
		if err := m.sendKeys(m.Keys(merge.All)); err != nil {
			return err
		}
	}
	var cells []Cell
	for _, f := range m.to.Fields {
		if c, listed := m.shape.Column(f.Physical); listed && !m.unnamed(f) {
			cells = append(cells, m.cells("t", c)...)
		} else {
			cells = append(cells, Cell{Text: "NULL"})
		}
	}
	query := Select{
		Cells: append(cells, Cell{Text: "k." + m.own(merge.NumberColumn)}),
		From:  fmt.Sprintf("%s k JOIN %s t ON %s WHERE k.%s", m.keys.Table, m.into, m.sameKey("t", "k"), m.own(merge.BasedColumn)),
	}
	for rows, err := range m.Build(m.query(m.out, query, merge.BaseSchema(m.to))) {
		if err == nil {
			err = built.Spill(rows)
		}
		if err != nil {
			return err
		}
	}
	return checkCount(Target{Table: m.into}, built.Count(), m.Count(m.Builds), nil)
}

// rewrite deletes the rows of some keys, and then adds those of some keys and the ones that were built.
func (m *merging) rewrite(removes, adds func(n int) bool, built *held.Rows) error {
	removed, added := m.Count(removes), m.Count(adds)
	if removed > 0 && !m.taken {
		if m.Count(func(n int) bool { return m.Past[n].HasRow && !removes(n) }) > 0 {
			if err := m.sendKeys(m.Keys(removes)); err != nil {
				return err
			}
		}
		if err := m.deleteKeys(removed); err != nil {
			return err
		}
	}
	if added > 0 {
		m.HasRows = true
		return m.insert(m.witnessed(batch.Chain(m.Rows(adds), built.Batches(m.to))))
	} else if removed > 0 {
		return m.lookForRows()
	}
	return nil
}

func (m *merging) lookForRows() (err error) {
	m.HasRows, err = m.any(m.out, m.into.String())
	return err
}

// deleteKeys deletes the rows of the keys in the temporary table, which are so many.
func (m *merging) deleteKeys(count int64) error {
	// Redshift gives the table of a DELETE no alias, and any alias for the other might be its name.
	return m.change(count, fmt.Sprintf("DELETE FROM %s USING %s WHERE %s", m.into, m.keys.Table, m.sameKey(Quote(m.into.Table), m.keys.Table.String())))
}

// update gives the rows of some keys their new values in place, and the rows that were built too.
func (m *merging) update(pick func(n int) bool, built *held.Rows) error {
	if m.Count(pick) == 0 {
		return nil
	}
	return m.byOmissions(m.witnessed(batch.Chain(m.Rows(pick), built.Batches(m.to))), func(rows batch.Seq, omitted omissions) error {
		var count int64
		err := m.load(m.updates, m.to.Listed(), counted(rows, &count))
		if err == nil {
			err = m.exec(m.db.Loaded(m.updates.Table)...)
		}
		if err == nil {
			err = m.updateLoaded(count, omitted)
		}
		if err != nil {
			return err
		}
		return m.execf("DELETE FROM %s", m.updates.Table)
	})
}

// updateLoaded copies the rows of the temporary table, which are so many, over those of their keys.
func (m *merging) updateLoaded(count int64, omitted omissions) error {
	var sets, derived []string
	table, from := Quote(m.into.Table), m.updates.Table.String()
	for i, f := range m.to.Listed().Fields {
		switch c, name := m.updates.Columns[i], Quote(f.Physical); {
		case m.unnamed(f), c.Identity && (f.Key > 0 || omitted.has(i)):
		case omitted.has(i) && c.Derived:
			derived = append(derived, name+" = "+c.Default)
		case omitted.has(i):
			sets = append(sets, name+" = "+c.Default)
		case !c.Frozen:
			sets = append(sets, fmt.Sprintf("%s = %s.%[1]s", name, from))
		default:
			changes, err := m.any(m.out, fmt.Sprintf("%s, %s WHERE %s AND %s.%s <> %[2]s.%[5]s", m.into, from, m.sameKey(table, from), table, name))
			if changes {
				return fault.WithHint(fault.Final("a record changes %s in %s, where it is GENERATED ALWAYS", name, m.into),
					"ALTER TABLE %s ALTER COLUMN %s SET GENERATED BY DEFAULT;", m.into, name)
			} else if err != nil {
				return err
			}
		}
	}
	var statements []string
	if sets != nil {
		statements = append(statements, fmt.Sprintf("UPDATE %s SET %s FROM %s WHERE %s", m.into, strings.Join(sets, ", "), from, m.sameKey(table, from)))
	}
	// Each of these must see the new values, and no other table's columns.
	for _, set := range derived {
		statements = append(statements, fmt.Sprintf("UPDATE %s SET %s WHERE EXISTS (SELECT 1 FROM %s WHERE %s)", m.into, set, from, m.sameKey(table, from)))
	}
	for _, statement := range statements {
		if err := m.change(count, statement); err != nil {
			return err
		}
	}
	return nil
}
