package decode

import (
	"landfall/internal/batch"
	"landfall/internal/decode/cdc"
	"landfall/internal/scalar"
	"landfall/internal/schema"
)

// historyColumns fills the columns that say what each change event did.
type historyColumns struct{ operations, times, events *batch.Column }

func newHistoryColumns(b *batch.Batch) *historyColumns {
	return &historyColumns{ownColumn(b, schema.OperationColumn), ownColumn(b, schema.ChangedColumn), ownColumn(b, schema.EventColumn)}
}

func (h *historyColumns) fill(r *cdc.Reader) {
	h.operations.AddBytes([]byte(r.Op))
	if r.Millis > 0 && r.Millis <= scalar.MaxMicros/1000 {
		h.times.AddInt(r.Millis * 1000)
	}
	h.events.AddBytes(r.Rest())
}
