package decode

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"landfall/internal/decode/cdc"
	"landfall/internal/decode/plan"
	"landfall/internal/expr"
	"landfall/internal/option"
	"landfall/internal/schema"
)

// Column is an entry of columns.
type Column struct {
	SourcePath expr.Selector `yaml:"source_path" example:"items[0].sku" doc:"Where the value is in the record. Backticks quote an odd name. Left out, it is the column's name."`
	Column     string        `yaml:"column" doc:"The column's name. Left out, it is the last name in source_path."`
	Type       schema.Type   `yaml:"type" required:"true" example:"decimal(10,2)" doc:"string, int, long, float, double, decimal(p,s), bool, date, timestamp, timestamp_ntz, binary, json, array<T>, map<T> or struct<name:T,...>. A value that does not convert exactly makes a dead letter."`
	Unit       string        `yaml:"unit" enum:"days,s,ms,us,ns" doc:"What a number counts since 1970, in a column of dates or times."`
	Encoding   string        `yaml:"encoding" enum:"digits,base64" doc:"How text spells a decimal: in digits, or as Kafka Connect's base64 with the type's scale. Left out, it is digits; under cdc: debezium, whichever the text can be."`

	// AnyList makes Type give way to that of a list column that the table has.
	AnyList bool `yaml:"-"`
}

var units = map[string]time.Duration{"days": plan.Day, "s": time.Second, "ms": time.Millisecond, "us": time.Microsecond, "ns": time.Nanosecond}

// Validate checks one entry.
func (c Column) Validate() error {
	switch leaf := c.leaf(); {
	case c.Column == "" && len(c.SourcePath) == 0:
		return errors.New("give source_path, column or both")
	case c.Name() == "":
		return option.Invalid("source_path", "%s gives no name: add column", c.SourcePath)
	case c.Unit != "" && !leaf.Kind.Time():
		return option.Invalid("unit", "a unit is for dates and times, not for %s", c.Type)
	case c.Encoding != "" && leaf.Kind != schema.Decimal:
		return option.Invalid("encoding", "an encoding is for decimals, not for %s", c.Type)
	}
	return nil
}

// leaf returns the type of the column's innermost values.
func (c Column) leaf() schema.Type {
	leaf := c.Type
	for leaf.Kind.Nested() {
		leaf = leaf.Fields[len(leaf.Fields)-1].Type
	}
	return leaf
}

// declaration says how c, under the given name, is filled. Debezium's dates and decimals
// need no more than their type.
func (o Options) declaration(c Column, name string) plan.Declared {
	d := plan.Declared{From: c.Source(), Column: name, Unit: units[c.Unit], Encoding: plan.Encoding(c.Encoding)}
	if o.CDC != nil && o.CDC.Type == cdc.Debezium {
		if d.Encoding = cmp.Or(d.Encoding, plan.Either); c.leaf().Kind == schema.Date {
			d.Unit = cmp.Or(d.Unit, plan.Day)
		}
	}
	return d
}

// Source returns where the value is in the record.
func (c Column) Source() expr.Selector {
	if len(c.SourcePath) == 0 {
		return expr.Selector{{Name: c.Column}}
	}
	return c.SourcePath
}

// Name returns the column's name.
func (c Column) Name() string {
	if c.Column != "" {
		return c.Column
	}
	return c.SourcePath[len(c.SourcePath)-1].Name
}

// field returns the column as a table holds it. One that is filled from a top-level
// field stays so if the entry is removed.
func (c Column) field() schema.Field {
	f := schema.Field{Name: c.Name(), Source: c.Source().String(), Type: c.Type}
	if len(c.Source()) == 1 {
		f.Source = c.Source()[0].Name
	}
	return f
}

func validateColumns(columns []Column) error {
	seen := map[string]bool{}
	for _, c := range columns {
		if c.Validate() != nil {
			continue
		}
		if seen[strings.ToLower(c.Name())] {
			return fmt.Errorf("two columns are named %q", c.Name())
		}
		seen[strings.ToLower(c.Name())] = true
	}
	return nil
}

// declare adds the declared columns to s, and notes how each is filled.
func (d *Decoder) declare(s *schema.Schema) (*schema.Schema, error) {
	for _, c := range d.config.Columns {
		for _, f := range s.Fields {
			if c.AnyList && f.Type.Kind == schema.List && strings.EqualFold(f.Name, c.Name()) {
				c.Type = f.Type
			}
		}
		next, name, err := s.Declare(c.field(), !d.config.Limits.NoRewrite)
		if err != nil {
			return nil, err
		}
		s, d.declared = next, append(d.declared, d.config.declaration(c, name))
		if len(c.Source()) == 1 {
			d.taken = append(d.taken, c.Source()[0].Name)
		}
	}
	return s, nil
}

// undeclared returns the fields of a record's type that no declared column takes.
func (d *Decoder) undeclared(t schema.Type) schema.Type {
	if t.Kind != schema.Struct {
		t = schema.StructOf(schema.NewField(plan.ValueField, t))
	}
	t.Fields = slices.DeleteFunc(slices.Clone(t.Fields), func(f schema.Field) bool { return slices.Contains(d.taken, f.Name) })
	return t
}

// partitionBy returns partition_by, with the sources of declared columns as those columns.
func (d *Decoder) partitionBy() []schema.PartitionSpec {
	specs := slices.Clone(d.config.PartitionBy)
	for i, spec := range specs {
		if j := slices.IndexFunc(d.declared, func(c plan.Declared) bool { return slices.Equal(c.From, spec.Field.Selector()) }); j >= 0 {
			specs[i].Field = expr.Path{d.declared[j].Column}
		}
	}
	return specs
}
