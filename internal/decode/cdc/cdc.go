// Package cdc unwraps change events: Debezium's, and those of MongoDB's own connector.
//
// A [Reader] stands between a format's scanner and the decoder. It looks at envelopes
// only through plan nodes, so each format serves, and it hands on the changed row as if
// that were the whole record.
package cdc

import (
	"context"
	"errors"
	"fmt"

	"landfall/internal/decode/json"
	"landfall/internal/decode/plan"
	"landfall/internal/expr"
	"landfall/internal/keyed"
	"landfall/internal/record"
	"landfall/internal/scalar"
)

// Op is what happened at the source, as history mode spells it.
type Op string

// The operations. An event with none, such as a heartbeat, has no row.
const (
	Snapshot Op = "snapshot"
	Create   Op = "create"
	Update   Op = "update"
	Delete   Op = "delete"
	Truncate Op = "truncate"
)

// Event is what an envelope says of its row. It is valid until the next Start.
type Event struct {
	Op Op
	// Position compares as the source's log does, and is empty if the event gives none.
	Position []byte
	Phase    keyed.Start
	// Millis is when the change was made, or 0.
	Millis int64
	// Document means that the row is MongoDB's, whose key is _id.
	Document bool
	// Unchanged lists the fields that the row lacks because they kept their values.
	Unchanged []expr.Path
	// Partial means that the row holds only what changed, which Changed lists. A field
	// that is listed and not in the row was removed.
	Partial bool
	Changed []expr.Path
	// Unusable, if set, is why the event cannot be applied to a row, though it can be kept.
	Unusable error
}

// Incomplete reports whether the row needs values from the one before it.
func (e *Event) Incomplete() bool { return e.Partial || len(e.Unchanged) > 0 }

// Reader is a [plan.Scanner] of change events' rows.
type Reader struct {
	Event
	options *Options
	values  plan.Scanner

	// rendered is the whole envelope as JSON, where that is needed.
	renderer *plan.Node
	rendered expr.Value
	tape     json.Tape
	envelope json.Value
	// rowField is the envelope's field that holds the row, if any does.
	rowField expr.Selector
	rest     []byte

	debezium debezium
	document document
}

// NewReader returns a reader of the events that values scans.
func (o *Options) NewReader(values plan.Scanner) *Reader {
	r, row := &Reader{options: o, values: values}, plan.NewRow()
	r.renderer = row.Renderer(&r.rendered)
	r.debezium.init(row, o.placeholder())
	return r
}

// Forget clears the event, for a record that is not started.
func (r *Reader) Forget() {
	r.Event, r.rowField = Event{Position: r.Position[:0], Unchanged: r.Unchanged[:0], Changed: r.Changed[:0]}, nil
	r.document.reset()
}

// Start implements [plan.Scanner]. An event that is filtered has no rows.
func (r *Reader) Start(ctx context.Context, value []byte, headers []record.Header) (plan.Contents, error) {
	r.Forget()
	contents, err := r.values.Start(ctx, value, headers)
	switch {
	case err != nil || contents.Tombstone:
		return contents, err
	case contents.Rows != 1:
		return plan.Contents{}, fmt.Errorf("the value holds %d rows, and a change event is one", contents.Rows)
	case r.options.Type == MongoDB:
		err = r.readChangeStream()
	default:
		err = r.readDebezium()
	}
	if err == nil && r.Op != "" && r.options.History() {
		err = r.keepRest()
	}
	if err != nil || r.Op == "" {
		r.Op = ""
		return plan.Contents{}, err
	}
	if r.Document || r.rowField == nil {
		return plan.Contents{Rows: 1}, nil
	}
	return plan.Contents{Rows: 1, Shape: r.debezium.rowShape(contents.Shape)}, nil
}

// Walk implements [plan.Scanner]. A delete's row is what the event tells of the old one.
func (r *Reader) Walk(_ int, into *plan.Node) error {
	switch {
	case r.Document:
		r.document.walk(into)
	case r.rowField != nil:
		return r.values.Walk(0, r.debezium.lead.To(r.rowField, r.debezium.without(r.Unchanged, into)))
	}
	return nil
}

// Rest returns, in history mode, all that the envelope holds beside the row, as JSON.
func (r *Reader) Rest() []byte { return r.rest }

// render puts the envelope on the tape. It may be an object, or text that holds one.
func (r *Reader) render() (err error) {
	if err = r.values.Walk(0, r.renderer); err != nil {
		return err
	}
	if r.envelope, err = r.tape.Read(r.rendered.Text); err != nil || r.envelope.Kind() != json.Object {
		return errors.New("it is not a change event, which is an object")
	}
	return nil
}

func (r *Reader) keepRest() error {
	if r.options.Type == Debezium {
		if err := r.render(); err != nil {
			return err
		}
	}
	r.rest = append(r.rest[:0], '{')
	for name, value := range r.envelope.Fields() {
		if value.Kind() != json.Null && (r.rowField == nil || string(name.Text()) != r.rowField[0].Name) {
			r.rest = append(append(append(append(r.rest, name.Raw()...), ':'), value.Raw()...), ',')
		}
	}
	if len(r.Unchanged) > 0 {
		r.rest = append(r.rest, `"unchanged":[`...)
		for _, field := range r.Unchanged {
			r.rest = append(scalar.AppendQuoted(r.rest, field[0]), ',')
		}
		r.rest = append(r.rest[:len(r.rest)-1], "],"...)
	}
	r.rest[len(r.rest)-1] = '}' // the operation is always there
	return nil
}

// integer returns the whole number that text spells, or 0.
func integer(text []byte) int64 {
	var n scalar.Number
	if !n.Parse(text) {
		return 0
	}
	v, _ := n.Int()
	return v
}
