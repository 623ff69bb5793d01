// Package sample makes up order events for the demo, tests and benchmarks.
//
// An event is a JSON object of about 480 bytes with 14 fields, among them a
// UUID, a time, free text, an object and a list. A seed and a style always
// give the same events, on every platform.
package sample

import (
	"encoding/binary"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/google/uuid"
)

// Style is how tidy the events' JSON is. Both styles have the same schema.
type Style int

const (
	// Regular events have every field, in one order, in plain ASCII.
	Regular Style = iota
	// Irregular events have their fields shuffled and some left out, with
	// escapes and non-ASCII text.
	Irregular
)

// Generator makes an endless run of events. It is not safe for concurrent use.
type Generator struct {
	rand     *rand.Rand
	style    Style
	orderID  int64
	customer int64
	clock    time.Time
}

// Orders returns a generator of order events.
func Orders(seed uint64, style Style) *Generator {
	return &Generator{
		rand:    rand.New(rand.NewPCG(seed, seed)),
		style:   style,
		orderID: 1_000_000,
		clock:   time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC),
	}
}

// Next returns the next event and its key, which names the customer. The
// caller owns both.
func (g *Generator) Next() (key, value []byte) {
	g.orderID++
	g.customer = 1 + g.rand.Int64N(500_000)
	g.clock = g.clock.Add(time.Duration(g.rand.IntN(100)) * time.Millisecond)

	b := append(make([]byte, 0, 640), "customer-"...)
	b = strconv.AppendInt(b, g.customer, 10)
	n := len(b)
	b = g.object(b, orderFields)
	return b[:n:n], b[n:]
}

// A field appends its value to b.
type field struct {
	name     string
	optional bool // an irregular event may leave it out
	value    func(g *Generator, b []byte) []byte
}

var orderFields = []field{
	{"event_id", false, (*Generator).uuid},
	{"order_id", false, func(g *Generator, b []byte) []byte { return strconv.AppendInt(b, g.orderID, 10) }},
	{"customer_id", false, func(g *Generator, b []byte) []byte { return strconv.AppendInt(b, g.customer, 10) }},
	{"created_at", false, (*Generator).time},
	{"status", false, oneOf("placed", "paid", "paid", "packed", "shipped", "delivered", "returned")},
	{"country", true, oneOf("US", "US", "US", "GB", "DE", "DE", "FR", "ES", "IT", "NL", "SE", "PL", "JP", "BR", "IN", "AU")},
	{"currency", true, oneOf("USD", "USD", "EUR", "EUR", "GBP", "JPY", "BRL")},
	{"total", false, (*Generator).price},
	{"quantity", true, between(1, 12)},
	{"gift", true, func(g *Generator, b []byte) []byte { return strconv.AppendBool(b, g.oneIn(10)) }},
	{"email", true, (*Generator).email},
	{"shipping", true, func(g *Generator, b []byte) []byte { return g.object(b, shippingFields) }},
	{"tags", true, (*Generator).tags},
	{"note", true, (*Generator).note},
}

var shippingFields = []field{
	{"method", false, oneOf("standard", "standard", "express", "overnight", "pickup")},
	{"city", true, oneOf(cities...)},
	{"postcode", true, func(g *Generator, b []byte) []byte { return append(postcode(g, append(b, '"')), '"') }},
}

var (
	postcode = between(10_000, 99_999)
	tag      = oneOf("new", "repeat", "mobile", "web", "promo", "bulk", "fragile", "priority", "member", "referral")
)

func (g *Generator) oneIn(n int) bool { return g.rand.IntN(n) == 0 }

func (g *Generator) pick(from []string) string { return from[g.rand.IntN(len(from))] }

func (g *Generator) object(b []byte, fields []field) []byte {
	if g.style == Irregular {
		fields = append(make([]field, 0, 16), fields...)
		g.rand.Shuffle(len(fields), func(i, j int) { fields[i], fields[j] = fields[j], fields[i] })
	}
	b = append(b, '{')
	for _, f := range fields {
		if g.style == Irregular && f.optional && g.oneIn(8) {
			continue
		}
		b = append(append(append(b, '"'), f.name...), `":`...)
		b = append(f.value(g, b), ',')
	}
	b[len(b)-1] = '}'
	return b
}

func oneOf(choices ...string) func(*Generator, []byte) []byte {
	return func(g *Generator, b []byte) []byte {
		return append(append(append(b, '"'), g.pick(choices)...), '"')
	}
}

func between(low, high int64) func(*Generator, []byte) []byte {
	return func(g *Generator, b []byte) []byte {
		return strconv.AppendInt(b, low+g.rand.Int64N(high-low+1), 10)
	}
}

func (g *Generator) uuid(b []byte) []byte {
	var id uuid.UUID
	binary.BigEndian.PutUint64(id[:8], g.rand.Uint64()&^0xf000|0x4000) // version 4
	binary.BigEndian.PutUint64(id[8:], g.rand.Uint64()>>2|1<<63)       // RFC 9562 variant
	return append(append(append(b, '"'), id.String()...), '"')
}

func (g *Generator) time(b []byte) []byte {
	return g.clock.AppendFormat(b, `"2006-01-02T15:04:05.000Z"`)
}

func (g *Generator) price(b []byte) []byte {
	cents := 100 + g.rand.Int64N(99_900)
	b = strconv.AppendInt(b, cents/100, 10)
	return append(b, '.', byte('0'+cents/10%10), byte('0'+cents%10))
}

func (g *Generator) email(b []byte) []byte {
	b = append(b, `"user`...)
	b = strconv.AppendInt(b, g.customer, 10)
	b = append(b, domains[g.customer%int64(len(domains))]...)
	return append(b, '"')
}

func (g *Generator) tags(b []byte) []byte {
	b = append(b, '[')
	for range 1 + g.rand.IntN(4) {
		b = append(tag(g, b), ',')
	}
	b[len(b)-1] = ']'
	return b
}

func (g *Generator) note(b []byte) []byte {
	b = append(b, '"')
	for range 8 + g.rand.IntN(19) {
		from := words
		if g.style == Irregular && g.oneIn(10) {
			from = awkwardWords
		}
		b = append(append(b, g.pick(from)...), ' ')
	}
	b[len(b)-1] = '"'
	return b
}
