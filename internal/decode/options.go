package decode

import (
	"cmp"
	"fmt"

	"landfall/internal/decode/plan"
	"landfall/internal/expr"
	"landfall/internal/option"
	"landfall/internal/schema"
)

// Format is one way of writing records.
type Format = plan.Format

// Options are the settings that turn records into rows. The zero value is the defaults.
type Options struct {
	Where         *expr.Where `yaml:"where" example:"\"status = 'paid' AND total > 0\"" doc:"A condition in SQL over the record's own fields. Rows of which it is not true are filtered."`
	Columns       []Column    `yaml:"columns" doc:"Columns with a declared name, source and type."`
	OtherColumns  string      `yaml:"other_columns" enum:"keep,drop,rescue" doc:"What becomes of fields that no declared column takes: columns of their own, nothing, or _rescued. Left out, it is keep, or drop with mappings_file."`
	Tombstones    string      `yaml:"tombstones" default:"row" enum:"row,skip" doc:"What a record with a null value becomes: a row of nulls with its key, or nothing."`
	SchemaChanges string      `yaml:"schema_changes" default:"evolve" enum:"evolve,rescue,stop" doc:"What a new field, or a fraction in a whole-number column, does once the table has columns: change the schema, go to _rescued, or stop the run."`
	WidenLimit    option.Size `yaml:"widen_limit" default:"10GiB" doc:"The largest table that is rewritten to widen a whole-number column. In a larger one the fraction is rescued."`
	KafkaColumns  *bool       `yaml:"kafka_columns" default:"true" doc:"Add the _kafka_ columns and _rescued to the table. Without _rescued, a value that fits no column makes a dead letter."`
	BlankNulls    bool        `yaml:"blank_nulls" doc:"Write empty text in place of null in text columns."`
}

// Formats says how records are written.
type Formats struct {
	// Name is the format of values, for the ledger.
	Name  string
	Value Format
	// Key, if set, reads keys. With KeyOptional, a key that it refuses is no dead
	// letter, but text or base64, as all keys are without it.
	Key         Format
	KeyOptional bool
}

// Config is all that a decoder needs to know.
type Config struct {
	Options
	Formats     Formats
	Headers     bool
	PartitionBy []schema.PartitionSpec
	Limits      schema.Limits
}

// Settings names all that decides whether a record becomes rows, for the ledger.
func (c Config) Settings() string {
	settings := fmt.Sprintf("format=%s tombstones=%s", c.Formats.Name, cmp.Or(c.Tombstones, "row"))
	if c.Where != nil {
		settings += " where=" + c.Where.String()
	}
	return settings
}

// Validate checks the settings against one another.
func (o Options) Validate() error {
	if err := validateColumns(o.Columns); err != nil {
		return option.Invalid("columns", "%v", err)
	}
	return nil
}

func (o Options) others() plan.Others { return cmp.Or(plan.Others(o.OtherColumns), plan.Keep) }

func (o Options) widenLimit() int64 { return int64(cmp.Or(o.WidenLimit, 10<<30)) }

// ownFields returns the columns that Landfall adds under c.
func (c Config) ownFields() (fields []schema.Field) {
	if c.KafkaColumns != nil && !*c.KafkaColumns {
		return nil
	}
	for _, f := range schema.OwnFields() {
		if (f.Name != schema.HeadersColumn || c.Headers) && (f.Name != schema.RowColumn || c.Formats.Value.Traits().ManyRows) {
			fields = append(fields, f)
		}
	}
	return fields
}
