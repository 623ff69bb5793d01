package decode

import (
	"cmp"
	"fmt"

	"landfall/internal/decode/plan"
	"landfall/internal/option"
	"landfall/internal/schema"
)

// Format is one way of writing records.
type Format = plan.Format

// Options are the settings that turn records into rows. The zero value is the defaults.
type Options struct {
	Formats       FormatOptions `yaml:"format" doc:"How records are written."`
	Tombstones    string        `yaml:"tombstones" default:"row" enum:"row,skip" doc:"What a record with a null value becomes: a row of nulls with its key, or nothing."`
	SchemaChanges string        `yaml:"schema_changes" default:"evolve" enum:"evolve,rescue,stop" doc:"What a new field, or a fraction in a whole-number column, does once the table has columns: change the schema, go to _rescued, or stop the run."`
	WidenLimit    option.Size   `yaml:"widen_limit" default:"10GiB" doc:"The largest table that is rewritten to widen a whole-number column. In a larger one the fraction is rescued."`
	KafkaColumns  *bool         `yaml:"kafka_columns" default:"true" doc:"Add the _kafka_ columns and _rescued to the table. Without _rescued, a value that fits no column makes a dead letter."`
	BlankNulls    bool          `yaml:"blank_nulls" doc:"Write empty text in place of null in text columns."`
}

// FormatOptions names the formats of values and keys.
type FormatOptions struct {
	Value string `yaml:"value" default:"json" enum:"json" doc:"The format of values."`
	Key   string `yaml:"key" default:"auto" enum:"auto" doc:"The format of keys. auto is text, or else base64, noted in _rescued."`
}

// Config is all that a decoder needs to know.
type Config struct {
	Options
	Format      Format
	Headers     bool
	PartitionBy []schema.PartitionSpec
	Limits      schema.Limits
}

// Settings names all that decides whether a record becomes rows, for the ledger.
func (c Config) Settings() string {
	return fmt.Sprintf("format=%s tombstones=%s", cmp.Or(c.Formats.Value, "json"), cmp.Or(c.Tombstones, "row"))
}

func (o Options) widenLimit() int64 { return int64(cmp.Or(o.WidenLimit, 10<<30)) }

// ownFields returns the columns that Landfall adds under c.
func (c Config) ownFields() (fields []schema.Field) {
	if c.KafkaColumns != nil && !*c.KafkaColumns {
		return nil
	}
	for _, f := range schema.OwnFields() {
		if (f.Name != schema.HeadersColumn || c.Headers) && f.Name != schema.RowColumn {
			fields = append(fields, f)
		}
	}
	return fields
}
