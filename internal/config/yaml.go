package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"

	"landfall/internal/fault"
	"landfall/internal/option"
)

// Limits on one YAML text. The library's parser takes more than linear time in the
// depth, and in the number and length of keys, so those are bounded before it runs.
const (
	maxTokens  = 50_000
	maxKeys    = 5_000
	maxKeySize = 256 // a topic's name fits
	maxDepth   = 16
	maxSize    = 2 * option.MaxFileSize // with aliases expanded
	nodeSize   = 16                     // what a value counts for, beside its text
)

const quoteHint = `Put quotes around a value that holds punctuation, as in password: "${PASSWORD}".`

// parseYAML reads one document. Its messages never repeat a value, because a stray
// character can turn part of a password into any kind of token.
func parseYAML(text string, at origin, found *mistakes) *node {
	c := &converter{at: at, found: found, anchors: map[string]anchor{}}
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	tokens := lexer.Tokenize(text)
	if !c.withinLimits(tokens) {
		return nil
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		c.syntaxError(err, text)
		return nil
	}
	var root *node
	for _, document := range file.Docs {
		if _, directive := document.Body.(*ast.DirectiveNode); document.Body == nil || directive {
			continue
		}
		if root != nil {
			c.refuse(document.Body.GetToken(), "a second document starts here; give each its own file")
			break
		}
		root = c.convert(document.Body)
	}
	if c.size > maxSize {
		found.add(at, fmt.Errorf("it is larger than %s once its aliases are expanded", option.Size(maxSize)))
		return nil
	}
	return root
}

type converter struct {
	at      origin
	found   *mistakes
	anchors map[string]anchor
	size    int
}

type anchor struct {
	value *node
	size  int
}

func (c *converter) origin(t *token.Token) origin {
	at := c.at
	if t != nil && at.line > 0 {
		at.line = t.Position.Line
	}
	return at
}

func (c *converter) refuse(t *token.Token, format string, args ...any) *node {
	c.found.add(c.origin(t), fmt.Errorf(format, args...))
	return &node{at: c.origin(t)}
}

func (c *converter) withinLimits(tokens token.Tokens) bool {
	keys, brackets := 0, 0
	var indents []int // the columns of the blocks that are open
	for i, t := range tokens {
		isKey := t.NextType() == token.MappingValueType
		if brackets == 0 && (isKey || t.Type == token.SequenceEntryType || t.Type == token.MappingKeyType) {
			outer, _ := slices.BinarySearch(indents, t.Position.Column)
			indents = append(indents[:outer], t.Position.Column)
		}
		switch t.Type {
		case token.MappingValueType, token.MappingKeyType, token.AnchorType, token.TagType, token.DocumentHeaderType:
			keys++
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets = max(brackets-1, 0)
		}
		switch {
		case i >= maxTokens || keys > maxKeys:
			c.refuse(t, "there are too many settings: the limits are %d keys and %d tokens", maxKeys, maxTokens)
		case brackets+len(indents) > maxDepth:
			c.refuse(t, "there are more than %d levels of nesting", maxDepth)
		case isKey && len(t.Value) > maxKeySize:
			c.refuse(t, "a key is longer than %d bytes", maxKeySize)
		default:
			continue
		}
		return false
	}
	return true
}

var (
	quoted   = regexp.MustCompile(` ?(".*"|'\w')`)
	oddSpace = regexp.MustCompile(`^[ -]*\t|^[^#"']*\x{A0}`)
)

func (c *converter) syntaxError(err error, text string) {
	syntax, ok := errors.AsType[yaml.Error](err)
	if !ok || syntax.GetToken() == nil {
		c.refuse(nil, "not valid YAML")
		return
	}
	at := c.origin(syntax.GetToken())
	err = fmt.Errorf("not valid YAML: %s", quoted.ReplaceAllString(syntax.GetMessage(), ""))
	hint := "Check the indentation. " + quoteHint
	for i, line := range strings.SplitN(text, "\n", at.line+1) {
		if i < at.line && oddSpace.MatchString(line) {
			hint = fmt.Sprintf("Line %d has a tab or a no-break space where YAML allows only plain spaces.", i+1)
			break
		}
	}
	c.found.add(at, fault.WithHint(err, "%s", hint))
}

func (c *converter) convert(n ast.Node) *node {
	if n == nil {
		return &node{at: c.at}
	}
	c.size += nodeSize + len(n.GetToken().Value)
	at := c.origin(n.GetToken())
	switch n := n.(type) {
	case *ast.NullNode:
		return &node{at: at}
	case *ast.LiteralNode:
		c.size += len(n.Value.Value)
		return &node{at: at, shape: scalar, text: n.Value.Value}
	case *ast.MappingNode:
		return c.mapping(at, n.Values)
	case *ast.MappingValueNode:
		return c.mapping(at, []*ast.MappingValueNode{n})
	case *ast.MappingKeyNode:
		return c.convert(n.Value)
	case *ast.SequenceNode:
		items := make([]*node, len(n.Values))
		for i, item := range n.Values {
			items[i] = c.convert(item)
		}
		return &node{at: at, shape: list, items: items}
	case *ast.AnchorNode:
		before := c.size
		value := c.convert(n.Value)
		c.anchors[n.Name.GetToken().Value] = anchor{value, c.size - before}
		return value
	case *ast.AliasNode:
		target, ok := c.anchors[n.Value.GetToken().Value]
		if !ok {
			return c.refuse(n.Start, "this alias has no anchor before it; put quotes around a value that starts with *")
		}
		if c.size > maxSize {
			return &node{at: at}
		}
		c.size += target.size
		return target.value
	case *ast.TagNode:
		if !strings.HasPrefix(n.Start.Value, "!!") || n.Start.Value == "!!binary" {
			return c.refuse(n.Start, "YAML tags are not supported; put quotes around a value that starts with !")
		}
		return c.convert(n.Value)
	default:
		return &node{at: at, shape: scalar, text: n.GetToken().Value}
	}
}

func (c *converter) mapping(at origin, pairs []*ast.MappingValueNode) *node {
	m := &node{at: at, shape: mapping}
	var inherited []entry
	seen := map[string]origin{}
	for _, pair := range pairs {
		if pair.Key.IsMergeKey() {
			inherited = append(inherited, c.inherit(pair)...)
			continue
		}
		key, value := c.convert(pair.Key), c.convert(pair.Value)
		first, repeated := seen[key.text]
		glued := isGlued(pair, pairs[0])
		switch {
		case pair.Start == nil || pair.Start.Type != token.MappingValueType:
			c.found.add(key.at, fault.WithHint(errors.New("an entry between { and } is not key: value"),
				`Put a space after the colon, and quotes around a value that holds a comma, as in "decimal(10,2)".`))
		case key.shape != scalar:
			c.refuse(pair.Key.GetToken(), "a key must be text, not %s", key.shape)
		case repeated && glued:
			c.found.add(key.at, gluedKey("a repeated key"))
		case repeated:
			c.refuse(pair.Key.GetToken(), "key %q is given twice; it is also at %s", key.text, first)
		default:
			seen[key.text] = key.at
			m.entries = append(m.entries, entry{key.text, key.at, value, glued})
		}
	}
	for _, e := range inherited {
		if _, overridden := seen[e.key]; !overridden {
			seen[e.key] = e.at
			m.entries = append(m.entries, e)
		}
	}
	return m
}

// isGlued reports whether a key follows a comma with no space, other than as compact JSON has it.
func isGlued(pair, first *ast.MappingValueNode) bool {
	key := pair.Key.GetToken()
	asJSON := key.Type == token.DoubleQuoteType && first.Key.GetToken().Type == token.DoubleQuoteType
	return pair.CollectEntry != nil && key.Origin == strings.TrimLeft(key.Origin, " \t\n") && !asJSON
}

// inherit returns the entries that a << key brings in, the strongest first.
func (c *converter) inherit(pair *ast.MappingValueNode) (entries []entry) {
	from := []*node{c.convert(pair.Value)}
	if from[0].shape == list {
		from = from[0].items
	}
	for _, n := range from {
		if n.shape != mapping && n.shape != null {
			c.refuse(pair.Key.GetToken(), "<< takes keys with values, not %s", n.shape)
		}
		entries = append(entries, n.entries...)
	}
	return entries
}
