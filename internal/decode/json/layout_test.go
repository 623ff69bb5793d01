package json

import (
	"bytes"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"landfall/internal/decode/plan"
	"landfall/internal/expr"
)

// column is a scanner that has one layout.
type column struct {
	Scanner
	layout layout
}

func (c *column) read(value string) (text []byte, ordinary bool, end int) {
	c.data, c.err = []byte(value), nil
	return c.tightText(0, &c.layout, 0)
}

// learn reads value until it teaches nothing more.
func (c *column) learn(value string) {
	for before := -1; before != c.learnt.bytes; c.read(value) {
		before, c.layout.misses, c.layout.untried = c.learnt.bytes, 0, 0
	}
}

func (c *column) knows(value string) bool {
	c.data = []byte(value)
	text, _, _, _ := c.follow(&c.layout.start, 0)
	return text != nil
}

func checkLearningChangesNothing(t interface{ Fatalf(string, ...any) }, values ...string) {
	var taught column
	for range 2 {
		for _, value := range values {
			if !strings.HasPrefix(value, "{") && !strings.HasPrefix(value, "[") {
				continue
			}
			var want expr.Value
			walker := Scanner{data: []byte(value)}
			wantEnd := walker.value(0, plan.NewRow().Renderer(&want), 0)
			text, ordinary, end := taught.read(value)
			if end != wantEnd || fmt.Sprint(taught.err) != fmt.Sprint(walker.err) || text != nil && !bytes.Equal(text, want.Text) {
				t.Fatalf("%s was read as %s to %d, %v; want %s to %d, %v", value, text, end, taught.err, want.Text, wantEnd, walker.err)
			}
			// Only a layout judges an object of many names.
			if text != nil && ordinary != Ordinary(text) && bytes.Count(text, []byte(":")) <= 64 {
				t.Fatalf("whether %s is ordinary was judged as %v", value, ordinary)
			}
			if glid := taught.layout.start.glide([]byte(value), 0); glid != failed && (glid != end || !ordinary || string(text) != value[:end]) {
				t.Fatalf("%s was taken as it stands to %d; want %s to %d, ordinary: %v", value, glid, text, end, ordinary)
			}
			taught.learn(value)
		}
	}
}

func FuzzLayout(f *testing.F) {
	const first, second = `{"a":1,"b":["x",{"c":true}],"a name of over 16 bytes":null}`, `{"b": [ ], "a": -0.5 } `
	for _, third := range []string{
		`{"a":1,"b":["x",{"c":true}],"a name of over 16 bytez":null}`, `{"a":1,"b":["x",{"c":true}],"a":1}`, `{"a":1,"b":["x",{"c":true}`, `{"b": [ ], "a": `,
		`{"b": [ ], "a": 1e3 }`, `{"b": [ ], "a": 01 }`, `{"b": [ ], "a": 1. }`, `{"b": [ ], "a": - }`, `{"b": [ ], "a": tru }`, `{"b": [ ], "a": "\" }`, `{"b": [ ], "a": "é" }`,
		"{\"b\": [ ], \"a\": \"\xff\" }", "{\"b\": [ ], \"a\": \"\n\" }", `{"b": [ ], "a": 1234567890123456789012345678901 }`, `{"b": [ ], "a": "`, `{"[{":[1],"}":2}`,
		`{"b": [ ], "a": "\u00e9\"\u0000" }`, `{"b": [ ], "a": "\ud800\/" }`, `{"b": [ ], "a": "\x" }`, `{"a":1,"\u0061":2}`, `{"a":1,"a":2}`, `["\":",1E+]`,
	} {
		f.Add(first, second, third)
	}
	f.Fuzz(func(t *testing.T, first, second, third string) { checkLearningChangesNothing(t, first, second, third) })
}

func nestedText(depth int) *rapid.Generator[string] {
	scalars := rapid.SampledFrom([]string{`0`, `-12.5`, `123456789`, `1e3`, `true`, `false`, `null`, `""`, `"a b"`, `"é:"`, `"\n"`, `"]}"`, `"\u00e9\/\""`, `"\r"`, `"\ud800\/"`, `"\\"`})
	if depth == 0 {
		return scalars
	}
	within, names := rapid.OneOf(scalars, nestedText(depth-1)), rapid.SampledFrom([]string{`"a":`, `"b": `, `"{ [" :`, `"":`, `"\u0061":`, `"a name of over 16 bytes":`})
	return rapid.Custom(func(t *rapid.T) string {
		parts, comma := rapid.SliceOfN(within, 0, 3).Draw(t, "parts"), rapid.SampledFrom([]string{",", ",", ", "}).Draw(t, "comma")
		if rapid.Bool().Draw(t, "list") {
			return "[" + strings.Join(parts, comma) + "]"
		}
		for i := range parts {
			parts[i] = names.Draw(t, "name") + parts[i]
		}
		return "{" + strings.Join(parts, comma) + "}"
	})
}

// One value's start with another's end is made of known steps, and is seldom JSON.
func TestALayoutTakesNothingThatAWalkWouldNot(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(nestedText(3), 1, 4).Draw(t, "values")
		first, last := values[0], values[len(values)-1]
		for range 20 {
			values = append(values, first[:rapid.IntRange(1, len(first)).Draw(t, "cut")]+last[rapid.IntRange(0, len(last)).Draw(t, "join"):])
		}
		checkLearningChangesNothing(t, values...)
	})
}

func TestALayoutKnowsOtherScalarsAndLongerLists(t *testing.T) {
	var c column
	c.learn(`{"id": 1, "items": [{"sku": "a", "at": {}}, {"sku": "b", "at": {}}]}`)
	if value := `{"id": "é", "items": [{"sku": "\u00e9", "at": {}}, {"sku": -2.5e0, "at": {}}, {"sku": true, "at": {}}]}`; !c.knows(value) {
		t.Errorf("%s is not known", value)
	}
}

func TestATightValueOfPlainScalarsIsTakenAtOnce(t *testing.T) {
	var c column
	c.learn(`{"a":[1,2],"b":"x"}`)
	if value := `{"a":[true,false,null,"y"],"b":-0.5}`; c.layout.start.glide([]byte(value+",1"), 0) != len(value) {
		t.Errorf("%s is not", value)
	}
}

func TestALayoutThatKeepsMissingRestsAndIsTriedAgain(t *testing.T) {
	var c column
	for range 100 {
		c.read(`{"\n":1}`)
	}
	const later = `{"a":1}`
	if c.read(later); c.learnt.bytes > 0 {
		t.Error("the layout is still tried")
	}
	for range 1100 {
		c.read(later)
	}
	if !c.knows(later) {
		t.Errorf("%s is never learnt", later)
	}
}

func TestAStepTooLargeToLearnLeavesRoomForOthers(t *testing.T) {
	var c column
	c.learn(`{"k":` + strings.Repeat(" ", mostLearnt) + `1}`)
	if c.learn(`{"a":1}`); !c.knows(`{"a":1}`) {
		t.Error("nothing more is learnt")
	}
}

func TestLearningIsBoundedAndStartsAfresh(t *testing.T) {
	heap := func() int {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int(m.HeapAlloc)
	}
	c, before := new(column), heap()
	for n := range 10_000 {
		c.learn(fmt.Sprintf(`{"a%d":0,"b%d":0,"c%d":0,"d%d":0,"e%d":0}`, n&7, n>>3&7, n>>6&7, n>>9&7, n>>12&7))
	}
	if held := heap() - before; held > mostLearnt*3/2 || c.learnt.bytes < mostLearnt-1000 {
		t.Errorf("layouts hold %d bytes, and count %d", held, c.learnt.bytes)
	}
	const later = `{"later":1}`
	for range mostRefused {
		c.learn(later)
	}
	if !c.knows(later) {
		t.Errorf("%s is never learnt", later)
	}
}
