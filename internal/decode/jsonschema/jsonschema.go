// Package jsonschema reads JSON that a JSON Schema validates and gives its types.
//
// The library has the last word on a record. A compiled check passes the valid records
// of common schemas without it, and is never the one that refuses a record.
package jsonschema

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	library "github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"landfall/internal/decode/connect"
	"landfall/internal/decode/json"
	"landfall/internal/decode/plan"
	"landfall/internal/expr"
	"landfall/internal/record"
	"landfall/internal/registry"
)

type format struct {
	json.Format
	name    string
	schema  *library.Schema
	rule    *rule
	records connect.Type
	shape   *plan.Shape
}

// Compile returns the format of records under a schema. It uses no network.
func Compile(doc registry.Document) (plan.Format, error) {
	docs := &documents{Document: doc, read: map[string]json.Value{}}
	schema, err := docs.compile()
	if err != nil {
		return nil, err
	}
	records := newTyper(docs).typeOf([]*library.Schema{schema})
	return &format{name: doc.Name, schema: schema, rule: rules{docs, map[*library.Schema]*rule{}}.of(schema), records: records, shape: records.Shape(doc.Name)}, nil
}

func (f *format) NewScanner() plan.Scanner { return &scanner{format: f} }

type scanner struct {
	*format
	tape    json.Tape
	checker checker
	walker  connect.Walker
	value   json.Value
}

func (s *scanner) Start(_ context.Context, value []byte, _ []record.Header) (_ plan.Contents, err error) {
	if s.value, err = s.tape.Read(value); err == nil && s.checker.record(s.rule, s.value) != valid {
		if err = s.checkEffort(); err == nil {
			err = s.validate()
		}
	}
	return plan.Contents{Rows: 1, Shape: s.shape}, err
}

func (s *scanner) Walk(_ int, into *plan.Node) error {
	s.walker.Walk(&s.records, s.value, into)
	return nil
}

// checkEffort spares the library a record that it would never finish. It follows every
// branch of a union to the end, so under one that recurs its work doubles with each level.
func (s *scanner) checkEffort() error {
	limit := plan.MaxValues(len(s.value.Raw()))
	if left := limit; !spend(&left, s.rule, s.value, nil) {
		return fmt.Errorf("validating it under %s would take more than %d steps, which is the limit", s.name, limit)
	}
	return nil
}

// spend takes a step off left for each rule that the library may hold v and its contents
// to, and reports whether there were enough. applied holds the rules that led to r for v.
func spend(left *int, r *rule, v json.Value, applied []*rule) bool {
	if r == nil || r.simple || r.kinds&v.Kind() == 0 || slices.Contains(applied, r) {
		return *left >= 0
	}
	if *left--; *left < 0 {
		return false
	}
	for element := range v.Elements() {
		spend(left, r.items, element, nil)
	}
	for name, value := range v.Fields() {
		inner := r.others
		if i, known := r.index[string(name.Text())]; known {
			inner = r.properties[i].rule
		}
		spend(left, inner, value, nil)
	}
	if r.combine {
		applied = append(applied, r)
		for _, part := range slices.Concat(r.all, r.any, r.one, r.ifs[:], []*rule{r.not}) {
			spend(left, part, v, applied)
		}
	}
	return *left >= 0
}

func (s *scanner) validate() error {
	if err := checkNumbers(s.value); err != nil {
		return err
	}
	instance, err := library.UnmarshalJSON(bytes.NewReader(s.value.Raw()))
	if err == nil {
		err = s.schema.Validate(instance)
	}
	if failure, ok := errors.AsType[*library.ValidationError](err); ok {
		return fmt.Errorf("not valid under %s: %s", s.name, explain(failure, s.value))
	}
	return err
}

// maxDigits bounds the numbers that the library sees. It writes them out in full, and
// panics on one that is too large for that.
const maxDigits = 1000

func checkNumbers(record json.Value) error {
	for v := range record.All() {
		if v.Kind() == json.Number && !modest(v.Raw()) {
			return fmt.Errorf("the number %.40s has more than %d digits, which is the limit for validation", v.Raw(), maxDigits)
		}
	}
	return nil
}

func modest(number []byte) bool {
	exponent := 0
	if e := bytes.IndexAny(number, "eE"); e >= 0 {
		exponent, _ = strconv.Atoi(string(number[e+1:])) // the nearest int, if it is beyond one
	}
	return len(number) <= maxDigits && exponent >= -maxDigits && exponent <= maxDigits
}

var english = message.NewPrinter(language.English)

// explain gives the first few causes of a failure on one line, each with its path.
func explain(failure *library.ValidationError, record json.Value) string {
	const mostCauses, longest = 3, 200
	causes := leaves(nil, failure)
	// The library finds them in no fixed order. Under a union, the deepest say most.
	slices.SortStableFunc(causes, func(a, b *library.ValidationError) int {
		return cmp.Or(len(b.InstanceLocation)-len(a.InstanceLocation), slices.Compare(a.InstanceLocation, b.InstanceLocation))
	})
	var said []string
	for _, cause := range causes[:min(len(causes), mostCauses)] {
		if extra, ok := cause.ErrorKind.(*kind.AdditionalProperties); ok {
			slices.Sort(extra.Properties)
		}
		what := cause.ErrorKind.LocalizedString(english)
		if len(what) > longest {
			what = strings.ToValidUTF8(what[:longest/2]+"..."+what[len(what)-longest/2:], "")
		}
		said = append(said, pathTo(record, cause.InstanceLocation)+": "+what)
	}
	if len(causes) > mostCauses {
		said = append(said, fmt.Sprintf("and %d more", len(causes)-mostCauses))
	}
	return strings.Join(said, "; ")
}

func leaves(found []*library.ValidationError, e *library.ValidationError) []*library.ValidationError {
	if len(e.Causes) == 0 {
		return append(found, e)
	}
	for _, cause := range e.Causes {
		found = leaves(found, cause)
	}
	return found
}

// pathTo writes the steps of a JSON pointer as Landfall writes paths.
func pathTo(v json.Value, steps []string) string {
	if len(steps) == 0 {
		return "the record"
	}
	var path expr.Selector
	for _, step := range steps {
		if index, _ := strconv.Atoi(step); v.Kind() == json.List {
			path = append(path, expr.Step{InList: true, Index: index})
		} else {
			path = append(path, expr.Step{Name: step})
		}
		v = child(v, step)
	}
	return path.String()
}

// child takes one step of a JSON pointer.
func child(v json.Value, step string) json.Value {
	if index, err := strconv.Atoi(step); err == nil && v.Kind() == json.List {
		return v.Element(index)
	}
	return v.Field(step)
}
