package xml_test

import (
	"encoding/json"
	stdxml "encoding/xml"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"landfall/internal/decode"
	"landfall/internal/decode/decodetest"
	"landfall/internal/decode/xml"
	"landfall/internal/expr"
	"landfall/internal/schema"
)

func TestDocuments(t *testing.T) {
	type lines = []string
	for name, c := range map[string]struct{ values, want lines }{
		"attributes and types": {lines{"\uFEFF<?xml version='1.0'?>\r\n<!-- c --><o id='7'>\r\n  <id>007</id>\r\n  <price cur=\"EUR\">1.5</price>\r\n</o>\r\n", "<o><price>2</price></o>"},
			lines{"@id long, id string, price struct<`@cur`:string,`#text`:double>", `7 | "007" | {"@cur":"EUR","#text":1.5}`, `null | null | {"@cur":null,"#text":2.0}`}},
		"attributes later": {lines{"<o><p>1</p></o>", `<o><p c="E">2</p></o>`},
			lines{"p struct<`@c`:string,`#text`:long>", `{"@c":null,"#text":1}`, `{"@c":"E","#text":2}`}},
		"repeats": {lines{"<o><i><n>1</n></i><s>x</s></o>", "<o><i><n>2</n></i><s>y</s><i><n>3</n></i></o>"},
			lines{"i array<struct<n:long>>, s string", `[{"n":1}] | "x"`, `[{"n":2},{"n":3}] | "y"`}},
		"empty and nil": {lines{`<o xmlns:i="http://www.w3.org/2001/XMLSchema-instance"><n/><s/><t i:nil="true"/></o>`, "<o><n>1</n><s>x</s><t> y </t></o>", "<o/>"},
			lines{"n long, s string, t string", `null | "" | null`, `1 | "x" | " y "`, "null | null | null"}},
		"text": {lines{"<o a='x\ty&#10;'><c>a<![CDATA[<&>]]>&lt;&#xE9;<!-- c -->\r\n</c><p>Hi <b>you</b>!</p></o>"},
			lines{"@a string, c string, p struct<b:string,`#text`:string,`#xml`:string>", `"x y\n" | "a<&><é\n" | {"b":"you","#text":"Hi !","#xml":"Hi <b>you</b>!"}`}},
		"namespaces": {lines{`<a:o xmlns:a="urn:a" xmlns:b="urn:b"><a:id>1</a:id><b:id>2</b:id><id xmlns="urn:c">3</id></a:o>`, `<o xmlns="urn:a"><id>4</id></o>`},
			lines{"id long, b:id long, {urn:c}id long", "1 | 2 | 3", "4 | null | null"}},
		"only text": {lines{"<n>5</n>"}, lines{"value long", "5"}},
		"encodings": {lines{"<?xml version=\"1.0\" encoding=\"ISO-8859-1\"?><s>\xe9</s>", "\xff\xfe<\x00s\x00>\x00\xe9\x00<\x00/\x00s\x00>\x00", `<?xml version="1.0" encoding="utf-16"?><s>é</s>`,
			`<?xml version="1.0" encoding="klingon"?><s/>`, "<s>\xe9</s>"}, lines{"value string", `"é"`, `"é"`, `"é"`, "dead 3: the XML declaration...", "dead 4: not UTF-8..."}},
		"entities": {lines{`<!DOCTYPE s SYSTEM "s>.dtd"><s>a</s>`, `<!DOCTYPE s [<!ENTITY e SYSTEM "other.xml">]><s>&e;</s>`, "<s>&nbsp;</s>", "<s>a & b</s>", "<s>&#xD800;</s>"},
			lines{"value string", `"a"`, "dead 1: the DOCTYPE has declarations...", `dead 2: ..."&nbsp;" is none of...`, "dead 3: ...is none of...", "dead 4: ...is none of..."}},
		"broken": {lines{"", `{"a":1}`, "<a>\n<b></a>", "<a/><a/>", "<a x='1' x='2'/>", "<a", "<a>x", "<!-- c -->", strings.Repeat("<a>", 1<<20), "<a>" + strings.Repeat("<b/>", 1<<20)},
			lines{"dead 0: the value is empty...", "dead 1: not XML...", "dead 2: not XML: on line 2, <b> is closed by another name", "dead 3: ...one document", "dead 4: ...comes twice",
				"dead 5: ...record ends...", "dead 6: ...record ends...", "dead 7: ...record ends...", "dead 8: ...deeper than 256...", "dead 9: ...the limit"}},
	} {
		t.Run(name, func(t *testing.T) { decodetest.Match(t, decodetest.Load(t, xml.Format{}, c.values...), c.want...) })
	}
}

func TestRootFieldTellsDocumentsApart(t *testing.T) {
	decodetest.Match(t, decodetest.Load(t, xml.Format{Options: xml.Options{RootField: "kind"}}, "<Paid><n>1</n></Paid>", "<e:Sent/>"),
		"kind string, n long", `"Paid" | 1`, `"Sent" | null`)
}

func TestLaterShapesLoseNothing(t *testing.T) {
	w := decodetest.Worker(t, decodetest.Of(xml.Format{}), decode.Options{})
	decodetest.Decode(t, w, decodetest.Runs(decodetest.Values("<o><one>a</one><many>1</many><many>2</many></o>")))
	decodetest.Match(t, decodetest.Describe(t, w, "<o><one>b</one><one>c</one><many>3</many></o>"),
		"one string, many array<long>", `null | [3] | rescued {"one":["b","c"]}`)
}

func TestPathsHoldWhateverShapeAnElementTakes(t *testing.T) {
	options := decode.Options{Where: &expr.Where{}, OtherColumns: "drop", Columns: make([]decode.Column, 2)}
	err := options.Where.UnmarshalText([]byte("p > 1"))
	for i, path := range []string{"p.`#text`", "i.s"} {
		options.Columns[i].Type.Kind = schema.String
		err = errors.Join(err, options.Columns[i].SourcePath.UnmarshalText([]byte(path)))
	}
	if err != nil {
		t.Fatal(err)
	}
	decodetest.Match(t, decodetest.Describe(t, decodetest.Worker(t, decodetest.Of(xml.Format{}), options), "<o><p>2</p><i><s>a</s></i></o>", `<o><p c="E">3</p></o>`, `<o><p c="E">1</p></o>`, "<o><p>4</p><i><s>b</s></i><i><s>c</s></i></o>"),
		"#text string, s string", `"2" | "a"`, `"3" | null`, "dead 3: i repeats...i[0]...", "filtered 1")
}

func TestRecordsCostNoAllocations(t *testing.T) {
	decodetest.NoAllocations(t, decodetest.Of(xml.Format{}), decodetest.Values(`<?xml version="1.0" encoding="UTF-8"?><o xmlns="urn:a" id="1"><i>a&amp;b</i><i>&#233;</i><n>2</n></o>`)[0])
}

func FuzzAgainstEncodingXML(f *testing.F) {
	f.Add("<o a='1' b=\"&amp;\"><!--c--><i>x</i> <j/>\r\n<i k='é'><![CDATA[y]]>&#65;</i><?p i?></o>")
	f.Add("<p>a<b>c</b>d</p>")
	f.Add(`<?xml version="1.0" encoding="latin1"?><!DOCTYPE a SYSTEM "a"><x:a xmlns:x="u" xsi:nil="1"><x:b/><b xmlns="v"/></x:a>`)
	s := xml.Format{}.NewScanner()
	f.Fuzz(func(t *testing.T, document string) {
		rows, err := decodetest.Render(s, []byte(document))
		want, known := reference(document)
		if !known {
			return
		}
		if err != nil {
			t.Fatalf("got %v; want %v", err, want)
		}
		var got any = string(rows[0].Text)
		if rows[0].Form == expr.Raw {
			if err := json.Unmarshal(rows[0].Text, &got); err != nil {
				t.Fatal(err)
			}
		}
		if dropMarkup(got); !reflect.DeepEqual(got, want) {
			t.Errorf("got %#v; want %#v", got, want)
		}
	})
}

func dropMarkup(v any) {
	list, _ := v.([]any)
	object, _ := v.(map[string]any)
	delete(object, "#xml")
	for _, inner := range object {
		list = append(list, inner)
	}
	for _, inner := range list {
		dropMarkup(inner)
	}
}

// reference reads documents with no namespaces or declarations, and none of the
// mistakes that encoding/xml lets pass.
func reference(document string) (any, bool) {
	lower := strings.ToLower(document)
	if strings.ContainsAny(document, ":\x00") || strings.Contains(lower, "xml") || strings.Contains(lower, "&#xd") || strings.Contains(lower, "&#5") ||
		!utf8.ValidString(document) || strings.Count(document, "<") > 200 {
		return nil, false
	}
	d := stdxml.NewDecoder(strings.NewReader(document))
	first, _ := d.Token()
	root, ok := first.(stdxml.StartElement)
	if !ok {
		return nil, false
	}
	v, ok := element(d, root)
	_, err := d.Token()
	return v, ok && errors.Is(err, io.EOF)
}

func element(d *stdxml.Decoder, start stdxml.StartElement) (any, bool) {
	fields, text, nested := map[string]any{}, "", false
	for _, a := range start.Attr {
		if fields["@"+a.Name.Local] != nil || strings.ContainsAny(a.Value, "\t\r\n") {
			return nil, false
		}
		fields["@"+a.Name.Local] = a.Value
	}
	for {
		token, _ := d.Token()
		switch token := token.(type) {
		case nil, stdxml.Directive:
			return nil, false
		case stdxml.CharData:
			text += string(token)
		case stdxml.StartElement:
			child, ok := element(d, token)
			if nested = true; !ok {
				return nil, false
			}
			switch earlier := fields[token.Name.Local].(type) {
			case nil:
				fields[token.Name.Local] = child
			case []any:
				fields[token.Name.Local] = append(earlier, child)
			default:
				fields[token.Name.Local] = []any{earlier, child}
			}
		case stdxml.EndElement:
			if len(fields) == 0 {
				return text, true
			}
			if text != "" && (!nested || strings.Trim(text, " \t\r\n") != "") {
				fields["#text"] = text
			}
			return fields, true
		}
	}
}
