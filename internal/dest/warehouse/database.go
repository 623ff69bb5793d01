// Package warehouse meets the contract of package dest once, for every SQL database that has
// transactions. A database adds a [Dialect], which only builds SQL, a [Conn], and a way to load rows.
//
// Beside each table stand control tables: its state (schema and ledgers), its dead letters and,
// if it is keyed, what it remembers of keys. Every commit is one transaction that first updates
// the state, so commits to a table are serial, and rows, letters and ledger land together. Where
// DDL would end that transaction, the change is first recorded in the state. That fences all
// writers, and whoever finds it there finishes it.
package warehouse

import (
	"context"
	"errors"
	"iter"

	"landfall/internal/batch"
	"landfall/internal/schema"
)

// Database is one kind of database, with its settings. It is also a [Streamer] or a [Stager].
type Database interface {
	Dialect
	// Connect returns a session for one call's use, so it should come from a pool that sends
	// nothing while it is idle. Several may be in use at once.
	Connect(ctx context.Context) (Conn, error)
	// Resolve fills in the parts of a name that are left to the connection's defaults.
	// It leaves Database empty if statements are not to name one.
	Resolve(ctx context.Context, c Conn, n Name) (Name, error)
	// Describe returns nil if there is no such table. It runs inside transactions, and
	// sees what they have done.
	Describe(ctx context.Context, c Conn, n Name) (*Description, error)
	// Check names a privilege that is missing, in a final error. It leaves nothing behind.
	Check(ctx context.Context, c Conn, needs Needs) error
	// Secrets lists the texts that must not appear in a dry run or an error.
	Secrets() []string
	Close() error
}

// Conn is one session. Statements have no parameters. An error that no retry mends
// matches fault.ErrFinal; a missing table or column is not such an error.
type Conn interface {
	// Exec returns the number of rows that the statement changed.
	Exec(ctx context.Context, sql string) (rows int64, err error)
	// Query yields each row as text, with nil for null. A row is valid until the next.
	Query(ctx context.Context, sql string) iter.Seq2[[][]byte, error]
	// Release gives the session back. If broken is set it may be in a transaction, and is closed.
	Release(broken bool)
}

// ErrLocked is matched by the error of a statement that gave up waiting for a lock.
var ErrLocked = errors.New("another session holds a lock")

// Streamer is a database that takes rows over the connection.
type Streamer interface {
	// Stream adds rows, whose columns are those of into in order, and returns the database's count.
	Stream(ctx context.Context, c Conn, into Target, rows iter.Seq2[*batch.Batch, error]) (int64, error)
	// StreamSQL returns the statement that Stream sends, for a dry run.
	StreamSQL(into Target) string
}

// Selector is a database whose [Dialect.AsText] loses part of some values, which it reads another way.
type Selector interface {
	// Select is [Conn.Query], with every value whole.
	Select(ctx context.Context, c Conn, q Select) iter.Seq2[[][]byte, error]
}

// Stager is a database that loads files.
type Stager interface {
	// NewFile does no I/O. The schema has no nested column, and its names are c1, c2 and so on.
	// Nested values come as JSON text, in columns of the kind schema.JSON.
	NewFile(s *schema.Schema) File
	// Copy loads files of one schema, whose columns are those of into in order, inside the
	// transaction that c is in, and returns the database's count. The same files may be loaded
	// again after a rollback. With dry, they were not uploaded, c only prints, and Copy writes nothing.
	Copy(ctx context.Context, c Conn, into Target, files []File, dry bool) (int64, error)
	// Sweep removes what crashed runs staged long ago. It is called once in a while, after a commit.
	Sweep(ctx context.Context) error
}

// File is rows on their way to a stage. Several may be uploaded or removed at once, and beside a transaction.
type File interface {
	// Add keeps no reference to rows. Calls may run at once, and beside Size.
	Add(rows *batch.Batch)
	// Size returns the bytes of memory held.
	Size() int64
	// Encoded returns how many of those are rows, and not dictionaries. It may run beside Add.
	Encoded() int64
	// Upload stages the file, once adding has ended. It may be repeated.
	Upload(ctx context.Context) error
	// Close frees the memory. What was uploaded stays.
	Close()
	// Rows reads an uploaded file back, which is needed only if a column was widened since.
	Rows(ctx context.Context) iter.Seq2[*batch.Batch, error]
	// Remove deletes the upload, unless the settings say to keep it.
	Remove(ctx context.Context) error
}

// Target is some columns of a table.
type Target struct {
	Table   Name
	Columns []Column
}

// Column is a column as the database has it.
type Column struct {
	Name string
	// Native is the database's own name for the type, with any length or precision.
	Native string
	// Type is what it holds: schema.JSON if it is semi-structured, or zero if Landfall cannot
	// write it, as with a computed column.
	Type    schema.Type
	NotNull bool
	// Default is the SQL of its default, as the catalog prints it. An Identity has none.
	Default  string
	Identity bool
	// Derived means that its default is computed from earlier columns.
	Derived bool
	// Frozen means that no UPDATE can give it a value.
	Frozen bool
	// Pinned means that a key or constraint keeps it from being retyped or dropped.
	Pinned bool
	// Spelling is set if the type takes some different texts for the same value.
	Spelling schema.Spelling
	// Detail is the Database's own.
	Detail any
}

// Description is a table as the database has it.
type Description struct {
	// Identity differs after the table is dropped and made again. It is empty if the database cannot tell.
	Identity string
	Columns  []Column
	// Size is about the bytes of its rows.
	Size int64
	// Keys holds the columns of each unique index.
	Keys [][]string
	// Partitioned means that a unique index must hold the columns that it is split by.
	Partitioned bool
	// Borrowed means that another role owns it, so that it cannot be altered.
	Borrowed bool
	// Fixed means that no column's type can be changed, as when a view depends on the table.
	Fixed bool
	// Watched means that triggers or foreign keys can tell an update from a delete and an insert.
	Watched bool
}

// Needs is what loading will do.
type Needs struct {
	// Table is read and inserted into, or created if Exists is not set.
	Table  Name
	Exists bool
	// Changes means that its rows are updated and deleted, and Replaces that it is dropped and made anew.
	Changes, Replaces bool
	// Merges means that it is keyed, which takes temporary tables. Alters means that its columns are known to change.
	Merges, Alters bool
	// Control lists the control tables that exist, which are read, inserted into, updated and
	// deleted from. CreateIn, if set, is one that has yet to be created.
	Control  []Name
	CreateIn *Name
}
