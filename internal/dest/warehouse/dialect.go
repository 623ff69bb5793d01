package warehouse

import (
	"fmt"
	"slices"
	"strings"

	"landfall/internal/schema"
)

// Dialect builds the SQL in which databases differ. Embed [Standard] for the common forms.
// The rest is plain SELECT, INSERT, UPDATE ... FROM, DELETE ... USING and ALTER TABLE.
type Dialect interface {
	Traits() Traits
	// Literal quotes text, which has no NUL.
	Literal(text string) string
	// Type returns the type of a new column. Nested values and JSON get the semi-structured one.
	Type(f schema.Field) string
	// Rule returns that of a column, which need not exist yet.
	Rule(c Column) schema.Rule
	// AsText returns an expression for a column's value as text: binary in hexadecimal, a
	// date or time in ISO 8601 or as days or microseconds since 1970, a float with all its
	// digits, and a nested value as JSON.
	AsText(expression string, c Column) string
	// Same returns the condition that two values of a key's column are exactly the same.
	Same(a, b string, c Column) string

	// Begin starts a transaction. If it is to write, it is given the table of the state, which it updates next.
	Begin(state *Name) []string
	// Evict ends sessions that hold a lock on the state and have gone silent. It follows [ErrLocked].
	Evict(state Name) []string
	// CreateState makes a table with the columns of d and one row, whose values are given, so
	// that of racing callers only one adds it. Its failure is ignored if the table then exists.
	CreateState(d Definition, values []string) []string
	// CreateTable makes a table. A temporary one replaces any of its name.
	CreateTable(d Definition) []string
	// Loaded follows the loading of a temporary table that is about to be joined.
	Loaded(temporary Name) []string
	// AddKey gives a table the index that CreateTable would have, where that makes a difference.
	AddKey(table Name, has *Description, key []string) []string
	// Retype changes a column's type in place. If it returns nothing, the column is swapped for a new one.
	Retype(table Name, c Column) []string
	// Replace makes the table with take the place of table, which may not exist. Without
	// TransactionalDDL it must be harmless to repeat while with exists, and end by dropping that.
	Replace(table, with Name) []string
}

// Traits are facts about a database.
type Traits struct {
	// Fold returns a name as the database keeps it when it is written without quotes.
	Fold func(name string) string
	// MaxName is the bytes in a name, and Reserved lists those that no column can have, in lower case.
	MaxName  int
	Reserved []string
	// TransactionalDDL means that CREATE, ALTER and DROP can be part of a transaction.
	TransactionalDDL bool
	// Returning means that it has savepoints and DELETE ... RETURNING, and takes two statements as one query.
	Returning bool
	// MaxBinary is the bytes in a binary value. Larger dead letters take several rows.
	MaxBinary int
	// MaxNested is the bytes in a nested value as JSON, or 0.
	MaxNested int
	// MaxKey is the bytes in the values of a primary key, or 0.
	MaxKey int
	// MaxBytes is the bytes in all of a row's values, or 0.
	MaxBytes int
	// MaxRow, if not 0, is the most that the Width of a row's values may add up to.
	MaxRow int
	Width  func(schema.Value) int
}

// Role says what a table is for.
type Role int

// The roles.
const (
	// Data is the user's table, or one that will replace it. Its Key is unique.
	Data Role = iota
	// Control tables are looked up by their Key, which is not unique.
	Control
	// Temporary tables have a name with no schema, and are used by one transaction.
	Temporary
)

// Definition is a table to be made. Its columns all take null.
type Definition struct {
	Target
	Role Role
	Key  []string
}

// Standard is the parts of a [Dialect] that most databases share.
type Standard struct{}

// Literal implements [Dialect] where a backslash is an escape.
func (Standard) Literal(text string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace(text) + "'"
}

// Same implements [Dialect].
func (Standard) Same(a, b string, _ Column) string { return a + " = " + b }

// Evict implements [Dialect] for a database that does so itself.
func (Standard) Evict(Name) []string { return nil }

// Loaded implements [Dialect].
func (Standard) Loaded(Name) []string { return nil }

// AddKey implements [Dialect] for a database with no indexes.
func (Standard) AddKey(Name, *Description, []string) []string { return nil }

// Retype implements [Dialect] for a database that cannot.
func (Standard) Retype(Name, Column) []string { return nil }

// Replace implements [Dialect] for a database with TransactionalDDL.
func (Standard) Replace(table, with Name) []string {
	return []string{"DROP TABLE IF EXISTS " + table.String(), fmt.Sprintf("ALTER TABLE %s RENAME TO %s", with, Quote(table.Table))}
}

// Names returns the quoted names of the columns, with commas.
func (t Target) Names() string {
	return list(t.Columns, func(c Column) string { return Quote(c.Name) })
}

// Declarations returns the quoted names and types of the columns, with commas.
func (t Target) Declarations() string {
	return list(t.Columns, func(c Column) string { return fmt.Sprintf("%s %s", Quote(c.Name), c.Native) })
}

func list[T any](items []T, text func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return strings.Join(texts, ", ")
}

// Column returns the column of exactly that name. d may be nil.
func (d *Description) Column(name string) (Column, bool) {
	if d != nil {
		if i := slices.IndexFunc(d.Columns, func(c Column) bool { return c.Name == name }); i >= 0 {
			return d.Columns[i], true
		}
	}
	return Column{}, false
}
