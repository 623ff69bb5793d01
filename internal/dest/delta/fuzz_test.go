package delta

import (
	"bytes"
	"encoding/json"
	"testing"

	"landfall/internal/store"
)

// FuzzEntry holds that any log entry is refused or understood, and that what is
// understood can be written again.
func FuzzEntry(f *testing.F) {
	w := create(f, historySchema(1)).append("1|x|2")
	f.Add([]byte(w.get(entryPath(0)) + w.get(entryPath(1))))
	f.Fuzz(func(t *testing.T, entry []byte) {
		actions, err := parseEntry(entry)
		if err != nil {
			return
		}
		s := newSnapshot()
		if s.advance(entry, actions); s.interpret() != nil || s.writable(true) != nil {
			return
		}
		s.protocol.supporting(s.table.features())
		removeRetention(s.metadata.Configuration)
		newStatsRule(s.table)
		for _, a := range actions {
			if file := a.file(); file != nil {
				s.table.file(&add{fileAction: *file})
			}
		}
		_ = addActions(newSpool(), actions)
		once, err := encodeEntry(actions)
		if err != nil {
			t.Fatal(err)
		}
		if actions, err = parseEntry(once); err != nil {
			t.Fatal(err)
		}
		if twice, _ := encodeEntry(actions); !bytes.Equal(once, twice) {
			t.Fatalf("%s became %s", once, twice)
		}
	})
}

// FuzzSchema holds that a schema which is understood survives being written.
func FuzzSchema(f *testing.F) {
	f.Add(`{"type":"struct","fields":[{"name":"a","nullable":true,"metadata":{"landfall.element.kind":"json"},"type":
		{"type":"array","containsNull":false,"elementType":"string"}},{"name":"m","type":{"type":"map","keyType":"decimal(5,2)",
		"valueContainsNull":true,"valueType":{"type":"struct","fields":[{"name":"a b","type":"long"}]}}}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		d, err := define(&metadata{SchemaString: text})
		if err != nil {
			return
		}
		if again, err := d.evolve(d.schema); err != nil || !again.schema.Equal(d.schema) {
			t.Fatalf("%v: %+v", err, again)
		}
	})
}

// inlineVector deletes the rows 3, 4, 7, 11, 18 and 29.
const inlineVector = `{"storageType":"i","pathOrInlineDv":"^Bg9^0rr910000000000iXQKl0rr91000f55c8Xg0@@D72lkbi5=-{L","sizeInBytes":44,"cardinality":6}`

func FuzzVector(f *testing.F) {
	f.Add([]byte(inlineVector))
	f.Add([]byte(`{"storageType":"u","pathOrInlineDv":"ab^-aqEH.-t@S}K{vb[*k^","offset":4,"sizeInBytes":40,"cardinality":6}`))
	empty := store.NewDisk(f.TempDir())
	f.Fuzz(func(t *testing.T, descriptor []byte) {
		var v deletionVector
		if json.Unmarshal(descriptor, &v) != nil {
			return
		}
		if deleted, err := v.Load(t.Context(), empty); err == nil && deleted.Contains(3) && v.Cardinality == 0 {
			t.Fatal("an empty vector deletes a row")
		}
	})
}

func TestDeletedRowsStayDeleted(t *testing.T) {
	w := create(t, plain)
	w.land(w.prepare(p0, plain, numbers(0, 31)...))
	c := w.prepare(p1, widened, "0.5")
	w.beforeCommit(1, func() {
		with := w.live()
		w.must(json.Unmarshal([]byte(inlineVector), &with[0].Add.DeletionVector))
		w.operate("DELETE", nil, removing(w.live(), true), with)
	})
	w.land(c)
	want := []string{"0.5"}
	for i, n := range numbers(0, 31) {
		if !map[int]bool{3: true, 4: true, 7: true, 11: true, 18: true, 29: true}[i] {
			want = append(want, n+".0")
		}
	}
	w.expectN(want...)
}
