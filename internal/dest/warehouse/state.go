package warehouse

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"landfall/internal/batch"
	"landfall/internal/dest/stored"
	"landfall/internal/fault"
	"landfall/internal/keyed"
	"landfall/internal/ledger"
	"landfall/internal/record"
	"landfall/internal/schema"
)

const (
	// formatVersion is that of all the control tables.
	formatVersion = 1
	emptyState    = `{"version":1}`
	// partSize keeps a row of the state, and its literal, within Redshift's 65,535 bytes.
	partSize = 30_000
	// recentCommits is how many commit ids a pipeline keeps.
	recentCommits = 32
)

// state is all that moves with the table's rows. It is stored as JSON, cut into rows.
type state struct {
	Version int    `json:"version"`
	ID      string `json:"id,omitempty"`
	// Schema has each column's name in the database as its field's Physical.
	Schema *stored.Schema `json:"schema,omitempty"`
	// Natives holds the type that each column had. It is empty until the table is made, which
	// waits for a column of the records' own, so that those come first.
	Natives  map[string]string `json:"native_types,omitempty"`
	Identity string            `json:"identity,omitempty"`
	HasRows  bool              `json:"has_rows,omitempty"`
	// Witness is the offset of a row that the table has had only since its rows last changed, or nil.
	Witness *ledger.Range `json:"witness,omitempty"`
	// Pending is DDL that must be finished before anything else. AlteredBy is the commit that last asked for some.
	Pending   *pending `json:"pending,omitempty"`
	AlteredBy string   `json:"altered_by,omitempty"`

	Pipelines map[string]pipeline `json:"pipelines,omitempty"`
	// Letters is the id of the last dead letter.
	Letters   int64           `json:"last_letter,omitempty"`
	Truncates keyed.Truncates `json:"truncates,omitempty"`
	// Named lists the fields of columns that the user made in a keyed table, once a record has had them.
	Named batch.Named `json:"named,omitempty"`
	// Remembers says that the table of keys may have rows. Forgot is when the old ones last went.
	Remembers bool      `json:"remembers,omitempty"`
	Forgot    time.Time `json:"forgot,omitzero"`
}

type pipeline struct {
	Ledger    *ledger.Ledger `json:"ledger"`
	Totals    record.Counts  `json:"totals"`
	Commits   []string       `json:"commits"` // the newest ids, oldest first
	Disturbed string         `json:"disturbed,omitempty"`
}

// revision says which state was read, and how many rows held it.
type revision struct{ number, parts int64 }

func stateFields() []schema.Field {
	return []schema.Field{field("part", schema.Long), field("revision", schema.Long), field("body", schema.String)}
}

// lock waits for other commits to end, and keeps them out until this transaction does.
func (s *session) lock() error {
	err := s.change(1, fmt.Sprintf("UPDATE %s SET %s = %[2]s + 1 WHERE %s = 0", s.names.state, s.own("revision"), s.own("part")))
	if errors.Is(err, errMiscount) {
		return s.damaged(errors.New("it does not have one row for part 0"))
	}
	return err
}

func (s *session) damaged(cause error) error {
	if errors.Is(cause, fault.ErrFinal) {
		return cause
	}
	return fault.WithHint(fault.Final("the control table %s is damaged: %w", s.names.state, cause),
		"Put it back from a backup. Or drop it, and then give the table a new ledger with landfall reset.")
}

func (s *session) readState() (st state, at revision, err error) {
	var body []byte
	query := fmt.Sprintf("SELECT %s FROM %s ORDER BY %s", s.target(s.names.state, stateFields()).Names(), s.names.state, s.own("part"))
	for row, err := range s.conn.Query(s.ctx, query) {
		if err != nil {
			return st, at, err
		}
		if string(row[0]) != strconv.FormatInt(at.parts, 10) {
			return st, at, s.damaged(fmt.Errorf("part %d is missing, or another is there twice", at.parts))
		}
		if at.parts++; at.parts == 1 {
			at.number, _ = strconv.ParseInt(string(row[1]), 10, 64) // a wrong one fails the write
		}
		body = append(body, row[2]...)
	}
	var header stored.Header
	if json.Unmarshal(body, &header) == nil && header.Version > formatVersion {
		return st, at, fault.Newer(fmt.Sprint(s.names.state), header.Version, formatVersion)
	}
	if err = json.Unmarshal(body, &st); err == nil {
		err = st.validate()
	}
	if err != nil {
		return st, at, s.damaged(err)
	}
	return st, at, nil
}

func (st *state) validate() error {
	if st.Version != formatVersion {
		return errors.New("it has no format version")
	}
	for name, p := range st.Pipelines {
		if p.Ledger == nil || st.Schema == nil {
			return fmt.Errorf("pipeline %q has no ledger, or the table no schema", name)
		}
	}
	return nil
}

// writeState replaces the state, if it is still the revision that was read.
func (s *session) writeState(st *state, at revision) error {
	body, err := json.Marshal(st)
	if err != nil {
		return fault.Final("encode the ledger: %w", err)
	}
	for part, rest := 0, string(body); rest != "" && err == nil; part++ {
		text := cut(rest, partSize)
		if rest = rest[len(text):]; part > 0 {
			err = s.change(1, fmt.Sprintf("INSERT INTO %s VALUES (%d, 0, %s)", s.names.state, part, s.db.Literal(text)))
			continue
		}
		err = s.change(1, fmt.Sprintf("UPDATE %s SET %s = %s WHERE %s = 0 AND %s = %d",
			s.names.state, s.own("body"), s.db.Literal(text), s.own("part"), s.own("revision"), at.number))
		if errors.Is(err, errMiscount) {
			return errors.New("the ledger that was read is not the newest")
		} else if err == nil && at.parts > 1 {
			err = s.execf("DELETE FROM %s WHERE %s > 0", s.names.state, s.own("part"))
		}
	}
	return err
}
