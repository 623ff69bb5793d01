package decode

import (
	"context"
	"fmt"
	"slices"

	"landfall/internal/batch"
	"landfall/internal/decode/cdc"
	"landfall/internal/decode/plan"
	"landfall/internal/expr"
	"landfall/internal/fault"
	"landfall/internal/keyed"
	"landfall/internal/schema"
)

// keyedTarget is the part of a target that only a keyed table has.
type keyedTarget struct {
	// key is empty, and order has no column, until records have given their types.
	key            []pinned
	order          *pinned
	ranks, deleted *batch.Column
	// keyPlans fill the key alone, and pinPlans order_by too.
	keyPlans, pinPlans []*plan.Node
	declared           []plan.Declared
}

// pinned is a pin with its column.
type pinned struct {
	pin
	column *batch.Column
	cell   *plan.Node
}

func newKeyedTarget(d *Decoder, rows *batch.Batch, row *plan.Row) keyedTarget {
	t := keyedTarget{ranks: ownColumn(rows, schema.RankColumn), deleted: ownColumn(rows, schema.DeletedColumn), declared: d.declaredIn(rows.Schema)}
	rules := plan.Rules{Limits: d.config.Limits, Others: plan.Drop}
	for _, p := range d.pinsOf(rows.Schema) {
		held := pinned{pin: p}
		if f, ok := p.column(rows.Schema); ok {
			rules.Declared = append(rules.Declared, d.declaration(p, f.Name))
			held.column, held.cell = rows.Child(f.Name), row.Cell(rows, rules.Limits, d.declaration(p, f.Name))
		}
		if p.field.Orders {
			t.order = &held
		} else if held.column != nil {
			t.key = append(t.key, held)
		}
	}
	t.pinPlans = row.Columns(rows, rules)
	rules.Declared = rules.Declared[:len(t.key)]
	t.keyPlans = row.Columns(rows, rules)
	return t
}

// changer is the part of a worker that says what each row does to a keyed table.
type changer struct {
	*Worker
	shape *plan.Shape // of the current record

	lead     *plan.Lead
	renderer *plan.Node
	found    expr.Value
	place    keyed.Place
	rank     []byte
	// order and untyped are the newest row's order_by, and its key if that has no columns. text is scratch.
	order, untyped, text []byte
}

func newChanger(w *Worker) *changer {
	c := &changer{Worker: w, lead: w.row.Lead()}
	c.renderer = w.row.Renderer(&c.found)
	return c
}

// decode adds the changes of the value just started.
func (c *changer) decode(ctx context.Context, at place, contents plan.Contents) error {
	if contents.Rows == 0 {
		return nil
	}
	if err := c.keys.read(ctx, at.Record); err != nil {
		return err
	}
	c.shape = contents.Shape
	if c.event.Op == cdc.Truncate {
		return c.remove(at, keyed.Truncate, nil)
	}
	if err := c.checkKafkaKey(at); err != nil {
		return err
	}
	switch {
	case c.event.Op == cdc.Delete && len(c.target.key) == 0:
		return c.learnKey(at, 0)
	case c.event.Op == cdc.Delete:
		return c.delete(at)
	case c.event.Unusable != nil:
		return c.event.Unusable
	}
	return c.decodeRows(ctx, at, contents)
}

// checkKafkaKey stops at an event whose Kafka key, where that gives the table's, has other fields.
func (c *changer) checkKafkaKey(at place) error {
	key := c.target.key
	if !c.decoder.config.keyFromKafka() || c.event.Document || len(key) == 0 || c.keys.hasOnly(key) {
		return nil
	}
	names := c.keys.names()
	if len(names) == 0 {
		return errKeyless(at)
	}
	// A delete has no document to show that it is MongoDB's, whose _id Debezium's keys call id.
	if c.event.Op == cdc.Delete && len(key) == 1 && key[0].field.Source == cdc.DocumentKey && slices.Equal(names, []string{"id"}) {
		return nil
	}
	return fault.WithHint(fault.Final("the Kafka key of %s has the fields %q, but the table's key is %s", at, names, describe(c.target.rows.Schema.Key())),
		"If the table's key still identifies a row, name it in primary_key. Otherwise %s.", loadAnew)
}

func (c *changer) deletion() keyed.Op {
	if c.decoder.config.CDC.Soft() {
		return keyed.SoftDelete
	}
	return keyed.Delete
}

// delete adds a delete event, with the old row's order_by if it tells one that can be ranked.
func (c *changer) delete(at place) error {
	first := c.target.rows.Rows()
	err := c.startBare(0, c.deletion(), c.target.pinPlans)
	if err == nil {
		err = c.readOrder(0)
	}
	if err == nil {
		c.finishRemoval(at, c.deletion())
	}
	if err == nil || halts(err) || c.target.order == nil {
		return err
	}
	c.target.rows.Truncate(first)
	return c.remove(at, c.deletion(), c.target.keyPlans)
}

// remove adds a change that takes rows away.
func (c *changer) remove(at place, op keyed.Op, plans []*plan.Node) error {
	if err := c.startBare(0, op, plans); err != nil {
		return err
	}
	if len(c.target.key) == 0 && op != keyed.Truncate {
		if err := c.readUntypedKey(); err != nil {
			return err
		}
	}
	c.finishRemoval(at, op)
	return nil
}

func (c *changer) finishRemoval(at place, op keyed.Op) {
	c.loaded = true
	c.target.own.fill(at, 0, &c.keys, &c.row.Rescue)
	c.add(at, 0, keyed.Change{Op: op})
}

// evict removes the row of a key whose newest version fails where.
func (c *changer) evict(at place, row int) error {
	first := c.target.rows.Rows()
	var err error
	if len(c.target.key) == 0 {
		err = c.learnKey(at, row)
	} else if err = c.startBare(row, keyed.Delete, c.target.pinPlans); err == nil {
		err = c.readOrder(row)
	}
	switch {
	case err == nil:
		c.add(at, row, keyed.Change{Op: keyed.Delete})
	case halts(err):
		return err
	case c.target.rows.Rows() > first && !slices.ContainsFunc(c.target.key, func(p pinned) bool { return !p.column.Filled() }):
		return err // its row may be in the table, and would stay there unseen
	default:
		c.target.rows.Truncate(first)
	}
	return nil
}

// markGap follows an event that became a dead letter, if its key can be told.
func (c *changer) markGap(ctx context.Context, at place) {
	if c.events == nil || len(c.target.key) == 0 || at.Value == nil || c.keys.read(ctx, at.Record) != nil {
		return
	}
	first, plans := c.target.rows.Rows(), c.target.keyPlans
	if c.event.Op == "" {
		plans = nil
	}
	if c.startBare(0, keyed.Gap, plans) == nil {
		c.add(at, 0, keyed.Change{Op: keyed.Gap})
	} else {
		c.target.rows.Truncate(first)
	}
}

// startBare starts a row that holds only what plans fill, and the key.
func (c *changer) startBare(row int, op keyed.Op, plans []*plan.Node) error {
	c.order, c.untyped = c.order[:0], c.untyped[:0]
	if err := c.walkRow(row, plans); err != nil || op == keyed.Truncate {
		return err
	}
	return c.fillKey()
}

// upsert completes a row that was walked whole.
func (c *changer) upsert(at place, row int) (err error) {
	c.untyped, c.patch = c.untyped[:0], nil
	if len(c.target.key) == 0 {
		return c.learnKey(at, row)
	}
	for _, p := range c.target.key {
		if !p.column.Filled() {
			if v, err := c.find(p.pin, row); err != nil {
				return err
			} else if v.Form != expr.Missing {
				return lacksKey(p.pin, v.Form)
			}
		}
	}
	if err := c.fillKey(); err != nil {
		return err
	}
	if err := c.readOrder(row); err != nil {
		return err
	}
	change := keyed.Change{}
	if c.event.Incomplete() {
		if c.patch, err = c.partial(at); err != nil {
			return err
		}
		change = keyed.Change{Op: keyed.Patch, Partial: c.patch}
	}
	c.add(at, row, change)
	return nil
}

// find returns what a row of the current value holds for a pin.
func (c *changer) find(p pin, row int) (*expr.Value, error) {
	c.found.Form = expr.Missing
	return &c.found, c.scanner.Walk(row, c.lead.To(p.from, c.renderer))
}

// fillKey takes from the Kafka key what the newest row lacks of its own.
func (c *changer) fillKey() error {
	for _, p := range c.target.key {
		if p.column.Filled() {
			continue
		}
		form := c.keys.fill(p, len(c.target.key) == 1)
		if c.row.Err != nil {
			return fmt.Errorf("in the Kafka key, %w", c.row.Err)
		}
		if !p.column.Filled() {
			return lacksKey(p.pin, form)
		}
	}
	return c.target.guard.checkKey()
}

func lacksKey(p pin, form expr.Form) error {
	problem := "is in the primary key, and is null"
	if form == expr.Missing {
		problem = "is in the primary key, and neither the value nor the Kafka key has it"
	}
	return &plan.Misfit{Path: p.from.String(), Problem: problem}
}

// add ranks the newest row, and notes what it does.
func (c *changer) add(at place, row int, change keyed.Change) {
	t, p := c.target, &c.place
	p.OrderBy, p.Position, p.Start, p.Key = c.order, c.event.Position, c.event.Phase, c.untyped
	p.Captured, p.Made, p.AtLeast = c.events != nil, c.event.Millis, c.event.Op == cdc.Delete
	p.Highest, p.Partition, p.Incarnation, p.Offset, p.Row = c.highest, at.Partition, at.Incarnation, at.Offset, row
	c.rank = keyed.AppendRank(c.rank[:0], p)
	t.ranks.AddBytes(c.rank)
	if t.deleted != nil {
		t.deleted.AddBool(change.Op == keyed.SoftDelete)
	}
	c.result.Changes = append(c.result.Changes[:t.rows.Rows()-1], change)
}
