package cdc

import (
	"crypto/md5"
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"landfall/internal/decode/plan"
	"landfall/internal/expr"
	"landfall/internal/scalar"
)

// placeholders finds the fields of a row that stand for large values which did not change.
type placeholders struct {
	forms    []string
	shortest int
	// name and value are the last field's. It is judged when the next begins.
	name  []byte
	value slot
	found []expr.Path
}

func (p *placeholders) init(row *plan.Row, placeholder string) {
	p.forms, p.value.node = placeholderForms(placeholder), row.Renderer(&p.value.Value)
	p.shortest = len(slices.MinFunc(p.forms, func(a, b string) int { return len(a) - len(b) }))
}

// placeholderForms returns the placeholder as Debezium writes it for each type of column.
func placeholderForms(setting string) []string {
	binary := []byte(setting)
	if digits, ok := strings.CutPrefix(setting, "hex:"); ok {
		if decoded, err := hex.DecodeString(digits); err == nil && len(decoded) > 0 {
			binary = decoded
		}
	}
	numbers := make([]string, len(binary))
	for i, b := range binary {
		numbers[i] = strconv.Itoa(int(int8(b)))
	}
	id := uuid.UUID(md5.Sum(binary)) // as Java's UUID.nameUUIDFromBytes
	id[6], id[8] = id[6]&0x0f|0x30, id[8]&0x3f|0x80

	quoted := string(scalar.AppendQuoted(nil, strings.ToValidUTF8(string(binary), "\uFFFD")))
	forms := []string{"[" + strings.Join(numbers, ",") + "]", `["` + id.String() + `"]`, "{" + quoted + ":" + quoted + "}"}
	for _, text := range []string{string(binary), base64.StdEncoding.EncodeToString(binary), base64.URLEncoding.EncodeToString(binary), hex.EncodeToString(binary)} {
		forms = append(forms, text, "["+string(scalar.AppendQuoted(nil, text))+"]")
	}
	return forms
}

func (p *placeholders) clear() {
	p.value.clear()
	p.found = p.found[:0]
}

func (p *placeholders) pick(name []byte) *plan.Node {
	p.judge()
	p.name = append(p.name[:0], name...)
	return p.value.node
}

func (p *placeholders) judge() {
	// A row with more of them than a table has columns is no row of a database.
	const most = 4096
	if text := p.value.Text; len(text) >= p.shortest && p.value.Form != expr.Number && len(p.found) < most &&
		slices.ContainsFunc(p.forms, func(form string) bool { return form == string(text) }) {
		p.found = append(p.found, expr.Path{string(p.name)})
	}
	p.value.clear()
}

func (p *placeholders) appendFound(to []expr.Path) []expr.Path {
	p.judge()
	return append(to, p.found...)
}
