// Package decode turns records into rows, and lets them change the schema.
//
// A chunk of records is decoded under one schema, and what fits no column is
// rescued. Only records that became rows are sampled; if the sample changes the
// schema, the chunk is decoded again.
package decode

import (
	"fmt"
	"sync"
	"sync/atomic"

	"landfall/internal/decode/plan"
	"landfall/internal/fault"
	"landfall/internal/schema"
)

// MaxRecordSize is the largest value that is decoded. A larger one is a dead letter.
const MaxRecordSize = 32 << 20

// Decoder holds the schema that the workers of one table share.
type Decoder struct {
	config   Config
	schema   atomic.Pointer[schema.Schema]
	tooLarge atomic.Bool
	evolving sync.Mutex
}

// New returns a decoder for a table of the given size and schema, which is nil if it has none.
func New(config Config, base *schema.Schema, tableSize int64) (*Decoder, error) {
	s, err := base.WithOwn(config.ownFields())
	if err != nil {
		return nil, err
	}
	if len(config.PartitionBy) > 0 && (len(s.PartitionBy) > 0 || tableSize > 0) && !s.PartitionedBy(config.PartitionBy) {
		return nil, fault.WithHint(
			fault.Usage("partition_by is %s, but the table is partitioned by %s", config.PartitionBy, s.Specs()),
			"Leave partition_by out to keep the table's, or load it anew with strategy: replace.")
	}
	d := &Decoder{config: config}
	d.schema.Store(s)
	d.SetTableSize(tableSize)
	return d, nil
}

// Schema returns the newest schema, which holds all rows decoded so far.
func (d *Decoder) Schema() *schema.Schema { return d.schema.Load() }

// SetTableSize tells d the bytes that widening a column would rewrite.
func (d *Decoder) SetTableSize(size int64) { d.tooLarge.Store(size > d.config.widenLimit()) }

func (d *Decoder) rules(s *schema.Schema) plan.Rules {
	changes := d.config.SchemaChanges != "rescue" || !s.HasData()
	return plan.Rules{
		Limits: d.config.Limits,
		Grow:   changes && !s.Full(),
		Widen:  changes && d.mayWiden(),
	}
}

func (d *Decoder) mayWiden() bool { return !d.tooLarge.Load() && !d.config.Limits.NoRewrite }

// awaitsPartitioning reports whether the next rows are the ones that partition the table.
func (d *Decoder) awaitsPartitioning(s *schema.Schema) bool {
	return len(d.config.PartitionBy) > 0 && len(s.PartitionBy) == 0
}

// refuseChange returns an error if the sample would change a schema that must not.
func (d *Decoder) refuseChange(s *schema.Schema, sample *schema.Sample, where fmt.Stringer) error {
	_, changes := s.Evolve(sample, d.mayWiden())
	if len(changes) == 0 {
		return nil
	}
	return fault.WithHint(fault.Final("%s has %s, and schema_changes is stop", where, changes[0]),
		"Set schema_changes to evolve or rescue, or change the table.")
}

// evolve takes in a sample of rows decoded under s, unless another worker has moved on from s.
func (d *Decoder) evolve(s *schema.Schema, sample *schema.Sample) (err error) {
	d.evolving.Lock()
	defer d.evolving.Unlock()
	if d.Schema() != s {
		return nil
	}
	next := s
	if d.config.SchemaChanges == "rescue" && s.HasData() {
		sample = &schema.Sample{}
	}
	if d.awaitsPartitioning(s) {
		if next, err = s.Partitioned(d.config.PartitionBy, sample); err != nil {
			return err
		}
	}
	next, _ = next.Evolve(sample, d.mayWiden())
	d.schema.Store(next)
	return nil
}
