package expr

import (
	"strings"
	"testing"
)

var record = map[string]Value{
	"n": {Number, []byte("10")}, "big": {Number, []byte("9007199254740993")}, "s": {Text, []byte("it's 50%")}, "digits": {Text, []byte("10")},
	"yes": {Bool, []byte("true")}, "nothing": {Null, nil}, "o": {Raw, nil}, "o.`a b`[1]": {Number, []byte("-0.5")}, "cell": {Loose, []byte("9")},
	"at": {Text, []byte("2025-02-03T04:05:06.0000005+01:00")},
}

func evaluate(condition string) (truth, error) {
	var w Where
	if err := w.UnmarshalText([]byte(condition)); err != nil {
		return unknown, err
	}
	var values []*Value
	for _, field := range w.Fields() {
		v := record[field.String()]
		values = append(values, &v)
	}
	return w.test(values), nil
}

func TestConditions(t *testing.T) {
	for want, conditions := range map[truth][]string{
		yes: {
			"n = 10", "WHERE n == 1e1", "n > +9.", "n<>010.5", "big > 9007199254740992", "o.`a b`[1] = -.5", "digits = 10", "digits < '9'", "cell < n", "cell > '10'",
			"yes", "not yes = false", "yes IS TRUE", "nothing IS NOT TRUE", "s = 'it''s 50%'", "s like 'it_s%'", "s ILIKE 'IT%!%' ESCAPE '!'", "s NOT LIKE 'it'",
			"n IN (1, NULL, 10)", "n BETWEEN 10 AND 11 AND yes", "absent IS NULL", "nothing IS NULL", "absent IS MISSING", "nothing IS NOT MISSING", "o IS NOT NULL",
			"absent = 1 OR yes", "n = 1 AND n = 2 OR n = 10", "at > TIMESTAMP '2025-02-03 03:05:06'", "at < '2025-02-03T03:05:06.000001Z'", "at >= DATE '2025-02-03'",
		},
		no:      {"n = 1 AND (n = 2 OR n = 10)", "absent = 1 AND NOT yes", "n NOT BETWEEN 1 AND 10", "s LIKE 'IT%'", "N IS NOT MISSING"},
		unknown: {"absent = 1", "NOT nothing > 1", "n NOT IN (1, NULL)", "s > 1", "o = 1", "n = true", "absent LIKE '%'", "absent OR NOT yes"},
	} {
		for _, condition := range conditions {
			if got, err := evaluate(condition); got != want || err != nil {
				t.Errorf("%s is %d, %v; want %d", condition, got, err, want)
			}
		}
	}
}

func TestMistakesHaveAPosition(t *testing.T) {
	for condition, want := range map[string]string{
		"":                           "at position 1: expected a field or a value, but the condition ends",
		"é = 1 AND":                  "at position 10: expected a field or a value, but the condition ends",
		`s = "paid"`:                 "at position 5: put text in plain single quotes",
		"s = 'paid":                  "at position 5: this ' is not closed",
		"(n = 1":                     "at position 7: expected ), but the condition ends",
		"n = 1 && yes":               `at position 7: expected AND, OR or the end, but found "&"`,
		"n = NULL":                   "at position 3: nothing compares with NULL",
		"lower(s) = 'a'":             "at position 1: lower() is not known",
		"n IS 1":                     "at position 6: expected NULL, MISSING, TRUE or FALSE",
		"at > DATE '3/2/2025'":       `at position 6: "3/2/2025" is not a date`,
		"s LIKE 'a!' ESCAPE '!'":     "at position 8: the pattern ends in its escape character",
		"'paid'":                     "at position 7: expected a comparison",
		strings.Repeat("(", 100_000): "at position 101: the condition nests deeper than 100 levels",
	} {
		if _, err := evaluate(condition); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%.30s gave %v; want %s", condition, err, want)
		}
	}
}

func FuzzWhere(f *testing.F) {
	f.Add("n IN (1, 'a') AND NOT (s LIKE 'a%' OR o.`a b`[1] BETWEEN .5 AND at) OR x IS NOT MISSING")
	f.Fuzz(func(t *testing.T, condition string) {
		got, err := evaluate(condition)
		if opposite, negatedErr := evaluate("NOT (" + condition + ")"); err == nil && negatedErr == nil && opposite != -got {
			t.Fatalf("%q is %d, and its negation %d", condition, got, opposite)
		}
	})
}
