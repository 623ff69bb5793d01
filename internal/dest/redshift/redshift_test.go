package redshift

import (
	"context"
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"landfall/internal/dest/warehouse"
	"landfall/internal/fault"
	"landfall/internal/option"
	"landfall/internal/scalar"
	"landfall/internal/schema"
)

func TestURLsAsPeopleWriteThem(t *testing.T) {
	for typed, want := range map[option.Secret]string{
		"redshift://me:p%40ss@host/dev?sslmode=require": "postgres://me:p%40ss@host:5439/dev?sslmode=require",
		" jdbc:redshift://host:5440/dev\n":              "postgres://host:5440/dev",
		"PostgreSQL://me@[::1]":                         "postgres://me@[::1]:5439",
		"host=h port=1":                                 "host=h port=1",
	} {
		if got := (&Options{URL: typed}).postgresURL(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestMistakes(t *testing.T) {
	elsewhere := Options{}
	elsewhere.Stage.Store.Location = "gs://b/tmp"
	for key, o := range map[string]Options{
		"iam_role": {IAMRole: "copy' --"}, "stage": elsewhere, "sort_key": {SortKey: option.List{"a", "A"}}, "dist_key": {DistKey: "a.b"},
		"url": {URL: "jdbc:redshift:iam://cluster:eu-west-1/dev?DbUser=me"},
	} {
		if mistake, ok := errors.AsType[*option.Mistake](o.Validate()); !ok || mistake.Key != key {
			t.Errorf("%s: got %v", key, o.Validate())
		}
	}
	chain := Options{IAMRole: "arn:aws:iam::123456789012:role/a, arn:aws-cn:iam::210987654321:role/team/b"}
	if err := chain.Validate(); err != nil {
		t.Error(err)
	}
}

func TestColumnsTakeOnlyWhatTheyKeep(t *testing.T) {
	text := func(kind schema.Kind, s string) schema.Value { return schema.Value{Kind: kind, Bytes: []byte(s)} }
	decimal := func(n int64) schema.Value {
		d := scalar.DecimalOf(n)
		return schema.Value{Kind: schema.Decimal, Bytes: d[:]}
	}
	full := strings.Repeat("x", maxText)
	for i, c := range []struct {
		native       string
		held, unheld schema.Value
	}{
		{"character varying(3)", text(schema.String, "é "), text(schema.String, "éé")},
		{"character varying(3)", text(schema.String, ""), text(schema.String, "abc ")},
		{"character varying(3)", decimal(0), text(schema.String, "\x00")},
		{"character(3)", text(schema.String, " a"), text(schema.String, "a ")},
		{"character(3)", text(schema.String, "abc"), text(schema.String, "é")},
		{"binary varying(2)", text(schema.Binary, "\x00\x00"), text(schema.Binary, "abc")},
		{"numeric(19,2)", decimal(math.MaxInt64), decimal(math.MinInt64)},
		{"super", text(schema.String, full), text(schema.String, full+"x")},
		{"super", text(schema.Binary, full[:49149]), text(schema.Binary, full[:49150])},
		{"super", text(schema.JSON, `["`+full+`",1]`), text(schema.JSON, `{"\u0000":1}`)},
	} {
		rule := new(database).Rule(describeColumn([][]byte{nil, []byte(c.native), nil, nil, nil, nil})).Test
		if rule(c.held) != "" || rule(c.unheld) == "" {
			t.Errorf("case %d, %s: got %q and %q", i, c.native, rule(c.held), rule(c.unheld))
		}
	}
}

// failing is a connection on which every statement fails.
type failing struct {
	warehouse.Conn
	err error
}

func (f failing) Exec(context.Context, string) (int64, error) { return 0, f.err }

func TestInternalErrorsAreToldApart(t *testing.T) {
	for detail, final := range map[string]bool{
		"Serializable isolation violation on table - 1, transactions forming the cycle are: 2, 3": false,
		"\n  -------\n  error:  S3ServiceException:Please reduce your request rate.,Status 503":   false,
		"\n  -------\n  error:  S3ServiceException:Access Denied,Status 403":                      true,
		"error: S3ServiceException:The bucket,Status 301,Error PermanentRedirect":                 true,
	} {
		_, err := session{Conn: failing{err: &pgconn.PgError{Code: internal, Message: "1023", Detail: detail}}}.Exec(t.Context(), "COPY")
		if errors.Is(err, fault.ErrFinal) != final || (fault.Hint(err) != "") != final || strings.Contains(err.Error(), "\n") {
			t.Errorf("%q gave %v", detail, err)
		}
	}
}
