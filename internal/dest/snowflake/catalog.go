package snowflake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"
	sf "github.com/snowflakedb/gosnowflake/v2"

	"landfall/internal/dest/warehouse"
	"landfall/internal/fault"
	"landfall/internal/schema"
)

func (*database) Resolve(ctx context.Context, c warehouse.Conn, n warehouse.Name) (warehouse.Name, error) {
	if n.Database != "" && n.Schema != "" {
		return n, nil
	}
	for row, err := range c.Query(ctx, "SELECT CURRENT_DATABASE(), CURRENT_SCHEMA()") {
		if err != nil {
			return n, err
		}
		n.Database, n.Schema = cmp.Or(n.Database, string(row[0])), cmp.Or(n.Schema, string(row[1]))
	}
	if n.Database == "" || n.Schema == "" {
		return n, fault.WithHint(fault.Usage("the user has no default database and schema that its role may use"), "Set destination.database and destination.schema.")
	}
	return n, nil
}

// describe reads the information schema, which unlike DESCRIBE is surely no DDL.
const describe = `SELECT DATE_PART(EPOCH_MILLISECOND, t.CREATED), t.BYTES, t.TABLE_TYPE, t.CLUSTERING_KEY, c.COLUMN_NAME, c.DATA_TYPE, ` +
	`c.CHARACTER_MAXIMUM_LENGTH, c.NUMERIC_PRECISION, c.NUMERIC_SCALE, c.DATETIME_PRECISION, c.IS_NULLABLE, c.IS_IDENTITY, c.COLUMN_DEFAULT, c.COLLATION_NAME ` +
	`FROM %[1]s.INFORMATION_SCHEMA.TABLES t CROSS JOIN %[1]s.INFORMATION_SCHEMA.COLUMNS c ` +
	`WHERE t.TABLE_SCHEMA = %[2]s AND t.TABLE_NAME = %[3]s AND c.TABLE_SCHEMA = %[2]s AND c.TABLE_NAME = %[3]s ORDER BY c.ORDINAL_POSITION`

func (d *database) Describe(ctx context.Context, c warehouse.Conn, n warehouse.Name) (table *warehouse.Description, err error) {
	for row, err := range c.Query(ctx, fmt.Sprintf(describe, warehouse.Quote(n.Database), d.Literal(n.Schema), d.Literal(n.Table))) {
		if err != nil {
			return nil, err
		}
		if kind := string(row[2]); kind != "BASE TABLE" {
			return nil, fault.Final("%s is a %s, which cannot be loaded", n, strings.ToLower(kind))
		}
		if table == nil {
			table = &warehouse.Description{Identity: string(row[0]), Size: int64(number(row[1]))}
		}
		column := describeColumn(row[4:])
		column.Pinned = mentions(string(row[3]), column.Name)
		column.Derived = slices.ContainsFunc(table.Columns, func(earlier warehouse.Column) bool { return mentions(column.Default, earlier.Name) })
		table.Columns = append(table.Columns, column)
	}
	return table, nil
}

var identifier = regexp.MustCompile(`"([^"]|"")+"|[\w$]+`)

// mentions reports whether an expression, such as a clustering key, may use a column.
func mentions(expression, column string) bool {
	return slices.ContainsFunc(identifier.FindAllString(expression, -1), func(name string) bool {
		return name == warehouse.Quote(column) || strings.EqualFold(name, column)
	})
}

func number(cell []byte) int {
	n, _ := strconv.Atoi(string(cell)) // null is 0
	return n
}

var kinds = map[string]schema.Kind{
	"BOOLEAN": schema.Bool, "NUMBER": schema.Decimal, "FLOAT": schema.Double, "DATE": schema.Date, "TEXT": schema.String, "BINARY": schema.Binary,
	"TIMESTAMP_LTZ": schema.Timestamp, "TIMESTAMP_TZ": schema.Timestamp, "TIMESTAMP_NTZ": schema.TimestampNTZ,
	"VARIANT": schema.JSON, "OBJECT": schema.JSON, "ARRAY": schema.JSON,
}

func describeColumn(row [][]byte) warehouse.Column {
	about := detail{length: number(row[2]), digits: number(row[5]), collated: len(row[9]) > 0}
	c := warehouse.Column{
		Name: string(row[0]), Native: string(row[1]), Type: schema.Type{Kind: kinds[string(row[1])]},
		NotNull: string(row[6]) == "NO", Identity: string(row[7]) == "YES", Default: string(row[8]), Detail: about,
	}
	switch c.Type.Kind {
	case schema.Decimal:
		c.Type.Precision, c.Type.Scale = number(row[3]), number(row[4])
		c.Native = fmt.Sprintf("NUMBER(%d,%d)", c.Type.Precision, c.Type.Scale)
	case schema.String:
		c.Native = "VARCHAR"
	case schema.Timestamp, schema.TimestampNTZ:
		c.Native = fmt.Sprintf("%s(%d)", c.Native, about.digits)
	}
	return c
}

// trial is a statement that changes nothing, and the privilege that it needs.
type trial struct{ privilege, statement string }

// Check tries what a commit does, since grants come through so many roles that no listing tells.
func (d *database) Check(ctx context.Context, c warehouse.Conn, needs warehouse.Needs) (err error) {
	trials, err := d.trials(ctx, c, needs)
	if err != nil {
		return err
	}
	defer func() {
		_, failure := c.Exec(ctx, "ROLLBACK")
		err = cmp.Or(err, failure)
	}()
	for _, t := range trials {
		_, err := c.Exec(ctx, t.statement)
		if e, ok := errors.AsType[*sf.SnowflakeError](err); ok && (e.SQLState == "42501" || e.Number == notFound) {
			return fault.WithHint(fault.Final("the role lacks %s: %w", t.privilege, err), "GRANT %s TO ROLE %s", t.privilege, cmp.Or(d.options.Role, "..."))
		} else if err != nil {
			return err
		}
	}
	return d.Area.Check(ctx, c, d)
}

func (d *database) trials(ctx context.Context, c warehouse.Conn, needs warehouse.Needs) (trials []trial, err error) {
	var ddl []trial
	tables := slices.Clone(needs.Control)
	if needs.Exists {
		tables = append(tables, needs.Table)
	}
	for _, n := range tables {
		table, err := d.Describe(ctx, c, n)
		if err != nil || table == nil {
			return nil, cmp.Or(err, fmt.Errorf("%s has just been dropped", n))
		}
		on, first := " ON TABLE "+n.String(), warehouse.Quote(table.Columns[0].Name)
		trials = append(trials,
			trial{"SELECT" + on, fmt.Sprintf("SELECT %s FROM %s WHERE FALSE", first, n)},
			trial{"INSERT" + on, fmt.Sprintf("INSERT INTO %s (%s) SELECT %[2]s FROM %[1]s WHERE FALSE", n, first)})
		if n != needs.Table || needs.Changes {
			trials = append(trials,
				trial{"UPDATE" + on, fmt.Sprintf("UPDATE %s SET %s = %[2]s WHERE FALSE", n, first)},
				trial{"DELETE" + on, fmt.Sprintf("DELETE FROM %s WHERE FALSE", n)})
		}
		if n == needs.Table && (needs.Replaces || needs.Alters) {
			ddl = append(ddl, trial{"OWNERSHIP" + on, fmt.Sprintf("ALTER TABLE %s ADD COLUMN IF NOT EXISTS %s %s", n, first, table.Columns[0].Native)})
		}
	}
	trials = slices.Concat(trials, []trial{{statement: "ROLLBACK"}}, ddl)
	if !needs.Exists || needs.Replaces {
		trials = append(trials, creation(needs.Table)...)
	}
	if needs.CreateIn != nil {
		trials = append(trials, creation(*needs.CreateIn)...)
	}
	for _, statement := range d.makeStage() {
		trials = append(trials, trial{"CREATE STAGE ON the schema, or USAGE ON INTEGRATION " + string(d.options.Stage.Integration), statement})
	}
	return trials, nil
}

// creation makes and drops a table beside n. A temporary one would need no privilege.
func creation(n warehouse.Name) []trial {
	n.Table = ""
	privilege := "CREATE TABLE ON SCHEMA " + n.String()
	n.Table = "_LANDFALL_CHECK_" + strings.ToUpper(uuid.NewString()[:8])
	return []trial{{privilege, fmt.Sprintf("CREATE TABLE %s (N BOOLEAN)", n)}, {privilege, "DROP TABLE " + n.String()}}
}
