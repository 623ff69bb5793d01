package cdc

import (
	"errors"
	"fmt"
	"slices"

	"landfall/internal/decode/plan"
	"landfall/internal/expr"
)

var after, before = expr.Selector{{Name: "after"}}, expr.Selector{{Name: "before"}}

var operations = map[string]Op{"r": Snapshot, "c": Create, "u": Update, "d": Delete, "t": Truncate, "m": ""}

// slot is a field of an envelope, and the node that fills it.
type slot struct {
	expr.Value
	node *plan.Node
}

func (s *slot) clear() { s.Form, s.Text = expr.Missing, s.Text[:0] }

// given is false of empty text too, which is how Protobuf says null.
func (s *slot) given() bool { return len(s.Text) > 0 }

func (s *slot) object() bool { return s.Form == expr.Raw && len(s.Text) == 0 }

// debezium takes in one envelope with one walk.
type debezium struct {
	whole, op, after, before, update slot
	source                           source
	placeholders                     placeholders
	// notice and others say what else was there, for records that have no op.
	notice, others, repeated bool

	lead   *plan.Lead
	sieve  slot
	omit   []expr.Path
	into   *plan.Node
	shapes map[*plan.Shape]*plan.Shape
}

func (d *debezium) init(row *plan.Row, placeholder string) {
	d.source.init(row)
	d.placeholders.init(row, placeholder)
	d.whole.node = row.Switch(&d.whole.Value, d.pick)
	d.op.node, d.update.node = row.Renderer(&d.op.Value), row.Renderer(&d.update.Value)
	d.after.node = row.Switch(&d.after.Value, d.placeholders.pick)
	d.before.node = row.Switch(&d.before.Value, func([]byte) *plan.Node { return nil })
	d.lead, d.sieve.node = row.Lead(), row.Switch(&d.sieve.Value, d.sift)
}

func (d *debezium) pick(name []byte) *plan.Node {
	var s *slot
	switch string(name) {
	case "op":
		s = &d.op
	case "after":
		s = &d.after
	case "before":
		s = &d.before
	case "source":
		s = &d.source.whole
	case "updateDescription":
		s = &d.update
	case "ts_ms", "ts_us", "ts_ns":
		return nil
	case "data_collections", "tableChanges":
		d.notice = true
		return nil
	default:
		d.others = true
		return nil
	}
	d.repeated = d.repeated || s.Form != expr.Missing
	return s.node
}

func (d *debezium) read(values plan.Scanner) error {
	for _, s := range [...]*slot{&d.whole, &d.op, &d.after, &d.before, &d.update} {
		s.clear()
	}
	d.source.clear()
	d.placeholders.clear()
	d.notice, d.others, d.repeated = false, false, false
	return values.Walk(0, d.whole.node)
}

// aside reports whether a record with no op is a heartbeat, or tells of a transaction or
// a change of schema.
func (d *debezium) aside() bool {
	return d.whole.object() && d.after.Form == expr.Missing && d.before.Form == expr.Missing && (d.notice || !d.others && d.source.whole.Form == expr.Missing)
}

var (
	errNotDebezium = errors.New("it is not a Debezium change event, as it has no op; if the connector flattens events, leave cdc out and set primary_key")
	errNoRow       = errors.New("the change event has no row in after")
	errRekeyed     = errors.New("a new row holds the placeholder of an unchanged value, as when an update changes its key; with REPLICA IDENTITY FULL the source sends the value")
)

func (r *Reader) readDebezium() error {
	d := &r.debezium
	if err := d.read(r.values); err != nil {
		return err
	}
	op, known := operations[string(d.op.Text)]
	switch {
	case !d.op.given() && d.aside():
		return nil
	case !d.op.given():
		return errNotDebezium
	case !known:
		return fmt.Errorf("the change event has the unknown op %.20q", d.op.Text)
	case d.repeated:
		return errors.New("the change event has one of its fields twice")
	case op == "" || !d.source.within(r.options.Source):
		return nil
	}
	r.Op, r.Position, r.Millis = op, d.source.appendPosition(r.Position), integer(d.source.fields[millis].Text)
	r.Phase = d.source.start(op)
	r.Document = d.source.fields[collection].given() || d.after.Form == expr.Text || d.update.given()
	row := &d.after
	switch r.rowField = after; op {
	case Truncate:
		r.rowField = nil
		return nil
	case Delete:
		r.rowField, row = before, &d.before
	}
	switch {
	case r.Document && row.given():
		return r.document.readWhole(row.Text)
	case r.Document && op == Update && d.update.given():
		return r.document.readDescription(d.update.Text, &r.Event)
	case row.object() && !r.Document:
	case op == Delete:
		r.rowField = nil
	default:
		return errNoRow
	}
	// A snapshot reads every value, so there the text is the row's own.
	if op == Update || op == Create {
		r.Unchanged = d.placeholders.appendFound(r.Unchanged)
	}
	if op == Create && len(r.Unchanged) > 0 {
		r.Unusable = errRekeyed
	}
	return nil
}

// without returns a plan that tells into all fields but the omitted.
func (d *debezium) without(omit []expr.Path, into *plan.Node) *plan.Node {
	if len(omit) == 0 {
		return into
	}
	d.omit, d.into = omit, into.Object()
	return d.sieve.node
}

func (d *debezium) sift(name []byte) *plan.Node {
	if slices.ContainsFunc(d.omit, func(field expr.Path) bool { return field[0] == string(name) }) {
		return nil
	}
	return d.into.Field(name)
}

// rowShape narrows an envelope's declared type to its row's.
func (d *debezium) rowShape(envelope *plan.Shape) *plan.Shape {
	const mostShapes = 1024
	if envelope == nil {
		return nil
	}
	row, known := d.shapes[envelope]
	if known {
		return row
	}
	if i := envelope.Type.Index(after[0].Name); i >= 0 {
		row = &plan.Shape{Name: envelope.Name, Type: envelope.Type.Fields[i].Type}
	}
	if d.shapes == nil || len(d.shapes) == mostShapes {
		d.shapes = map[*plan.Shape]*plan.Shape{}
	}
	d.shapes[envelope] = row
	return row
}
