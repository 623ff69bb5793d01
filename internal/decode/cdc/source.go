package cdc

import (
	"bytes"

	"landfall/internal/decode/plan"
	"landfall/internal/keyed"
)

// The fields of Debezium's source block that matter here.
const (
	database = iota
	schemaName
	table
	collection
	millis
	sequence
	lsn
	file
	filePosition
	fileRow
	commitLSN
	changeLSN
	serialNumber
	ordinal
	sourceFields
)

var sourceNames = map[string]int{
	"db": database, "schema": schemaName, "table": table, "collection": collection, "ts_ms": millis,
	"sequence": sequence, "lsn": lsn, // PostgreSQL
	"file": file, "pos": filePosition, "row": fileRow, // MySQL and MariaDB
	"commit_lsn": commitLSN, "change_lsn": changeLSN, "event_serial_no": serialNumber, // SQL Server
	"ord": ordinal, // MongoDB
}

// source says where a Debezium event comes from.
type source struct {
	whole  slot
	fields [sourceFields]slot
}

func (s *source) init(row *plan.Row) {
	for i := range s.fields {
		s.fields[i].node = row.Renderer(&s.fields[i].Value)
	}
	s.whole.node = row.Switch(&s.whole.Value, func(name []byte) *plan.Node {
		if i, ok := sourceNames[string(name)]; ok {
			return s.fields[i].node
		}
		return nil
	})
}

func (s *source) clear() {
	s.whole.clear()
	for i := range s.fields {
		s.fields[i].clear()
	}
}

func (s *source) within(wanted Source) bool {
	name := &s.fields[table]
	if !name.given() {
		name = &s.fields[collection]
	}
	return wanted.admits(s.fields[database].Text, s.fields[schemaName].Text, name.Text)
}

// appendPosition appends the event's place in its database's log. Tables store it, so its
// form may not change.
func (s *source) appendPosition(to []byte) []byte {
	f := &s.fields
	switch {
	case f[commitLSN].given():
		to = appendCounter(appendCounter(to, f[commitLSN].Text), f[changeLSN].Text)
		return keyed.AppendInt(to, integer(f[serialNumber].Text))
	case f[file].given():
		number := f[file].Text[bytes.LastIndexByte(f[file].Text, '.')+1:]
		return keyed.AppendInt(keyed.AppendInt(appendCounter(to, number), integer(f[filePosition].Text)), integer(f[fileRow].Text))
	case f[ordinal].given():
		return keyed.AppendInt(keyed.AppendInt(to, integer(f[millis].Text)), integer(f[ordinal].Text))
	}
	return s.appendWALPosition(to)
}

// start marks PostgreSQL's events from before the first commit that the connector saw.
func (s *source) start(op Op) keyed.Start {
	switch {
	case !bytes.HasPrefix(s.fields[sequence].Text, []byte("[null")):
		return 0
	case op == Snapshot:
		return keyed.InSnapshot
	}
	return keyed.AfterSnapshot
}

// appendCounter appends digits of any base so that more of them rank higher.
func appendCounter(to, digits []byte) []byte {
	return keyed.AppendText(keyed.AppendInt(to, int64(len(digits))), digits)
}

// appendWALPosition appends PostgreSQL's place. Transactions come in the order of their
// commits, which their changes' own places do not follow, so the last commit goes first.
func (s *source) appendWALPosition(to []byte) []byte {
	const punctuation = `[]" `
	first, second, _ := bytes.Cut(s.fields[sequence].Text, []byte(","))
	committed, change := integer(bytes.Trim(first, punctuation)), integer(bytes.Trim(second, punctuation))
	if change == 0 {
		change = integer(s.fields[lsn].Text)
	}
	if committed == 0 {
		committed = change
	}
	if committed == 0 {
		return to
	}
	return keyed.AppendInt(keyed.AppendInt(to, committed), change)
}
