package jsonschema

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	library "github.com/santhosh-tekuri/jsonschema/v6"

	"landfall/internal/decode/json"
	"landfall/internal/registry"
)

// folder is where the library takes a schema to be. It is deep, so that a reference
// can lead up out of it.
const (
	folder  = "landfall:///-/-/-/-/-/-/-/-/"
	rootURL = folder + "-"
)

// documents gives the library a schema and those that it refers to. It keeps them as they
// are written, since the library forgets the order of properties and unknown keywords.
type documents struct {
	registry.Document
	read map[string]json.Value // by URL
}

// formats only give types here, as they have by default since draft 2019-09: most producers
// do not check them, and a time that its column cannot hold is rescued.
var formats = strings.Fields(`date date-time duration email hostname ipv4 ipv6 iri iri-reference json-pointer
	period relative-json-pointer semver time uri uri-reference uri-template uuid`)

func (d *documents) compile() (*library.Schema, error) {
	c := library.NewCompiler()
	c.DefaultDraft(library.Draft7) // as Confluent's registry does
	c.UseLoader(d)
	c.UseRegexpEngine(compilePattern)
	for _, name := range formats {
		c.RegisterFormat(&library.Format{Name: name, Validate: func(any) error { return nil }})
	}
	schema, err := c.Compile(rootURL)
	if invalid, ok := errors.AsType[*library.SchemaValidationError](err); ok {
		if failure, ok := errors.AsType[*library.ValidationError](invalid.Err); ok {
			return nil, fmt.Errorf("not a valid JSON Schema: %s", explain(failure, d.at(invalid.URL)))
		}
	}
	if unread, ok := errors.AsType[*library.LoadURLError](err); ok && unread.URL == rootURL {
		return nil, unread.Err
	}
	if err != nil {
		return nil, errors.New(strings.NewReplacer(rootURL, "", folder, "", "\n", " ").Replace(err.Error()))
	}
	return schema, nil
}

// Load implements the library's loader.
func (d *documents) Load(address string) (any, error) {
	text, err := d.find(address)
	if err != nil {
		return nil, err
	}
	doc, err := new(json.Tape).Read([]byte(text))
	if err == nil {
		err = checkNumbers(doc)
	}
	if err != nil {
		return nil, err
	}
	d.read[address] = doc
	return library.UnmarshalJSON(bytes.NewReader(doc.Raw()))
}

// find returns the text at an address. The library has resolved the $ref against the
// $id around it, so a reference's name may be only the address's end.
func (d *documents) find(address string) (string, error) {
	if address == rootURL {
		return d.Text, nil
	}
	if plain, err := url.PathUnescape(address); err == nil {
		address = plain
	}
	var best registry.Reference
	for _, r := range d.References {
		end := strings.TrimPrefix(path.Clean("/"+r.Name), "/")
		if (r.Name == address || strings.HasSuffix(address, "/"+end)) && len(r.Name) > len(best.Name) {
			best = r
		}
	}
	if best.Name != "" {
		return best.Text, nil
	}
	if d.Document.Load != nil {
		if name, ok := d.beside(address); ok {
			return d.Document.Load(name)
		}
	}
	return "", errors.New("no schema is fetched from a URL: register it as a reference, or keep it beside the schema file")
}

// beside returns the path from the schema's folder to address, on the same host.
func (d *documents) beside(address string) (string, bool) {
	base := folder
	if id := string(d.read[rootURL].Field("$id").Text()); strings.Contains(id, "://") && !strings.HasPrefix(address, "landfall:") {
		base = id[:strings.LastIndex(id, "/")+1]
	}
	for up := ""; strings.Count(base, "/") > 2; up += "../" {
		if name, ok := strings.CutPrefix(address, base); ok {
			return up + name, true
		}
		base = base[:strings.LastIndex(base[:len(base)-1], "/")+1]
	}
	return "", false
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// at returns what is written at a schema's location, which may be missing.
func (d *documents) at(location string) json.Value {
	address, pointer, _ := strings.Cut(location, "#")
	v := d.read[address]
	for _, step := range strings.Split(pointer, "/")[1:] {
		step, _ = url.PathUnescape(step) // the library escaped it
		v = child(v, pointerEscapes.Replace(step))
	}
	return v
}

// propertyNames returns those of the schemas as they are written, or as Connect numbers them.
func (d *documents) propertyNames(schemas ...*library.Schema) (names []string) {
	places := map[string]int{}
	for _, s := range schemas {
		if len(s.Properties) == 0 {
			continue
		}
		for key, property := range d.at(s.Location).Field("properties").Fields() {
			name := string(key.Text())
			if _, known := places[name]; !known {
				places[name], _ = strconv.Atoi(string(property.Field("connect.index").Raw()))
				names = append(names, name)
			}
		}
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(places[a], places[b]) })
	return names
}
