package schema

import "testing"

func TestNamesThatAReaderFoldsTogetherStayApart(t *testing.T) {
	for first, second := range map[string]string{"İl": "i\u0307l", "İL": "il", "ΟΔΟΣ": "οδος", "\u212a": "k", "ẞ": "ß"} {
		taken := names{}
		if a, b := taken.claim(first), taken.claim(second); a != first || b != second+"_2" {
			t.Errorf("%q and %q get the columns %q and %q", first, second, a, b)
		}
	}
}
