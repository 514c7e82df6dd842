package yamlfile

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/muster-ha/muster/internal/base/suggest"
)

// Node is a mapping, a list, a scalar or null. Null, which the zero Node is
// too, reads as an empty mapping, an empty list, "" or false.
type Node struct {
	file string
	// label names the node in errors.
	label string
	raw   *yaml.Node
}

// Entry is one key of a mapping.
type Entry struct {
	Key   string
	Value Node
	line  int
}

// Errorf returns an error that starts with the key's file and line.
func (e Entry) Errorf(format string, args ...any) error {
	return errorAt(e.Value.file, e.line, format, args...)
}

// Place returns the key's file and line, as "file:line".
func (e Entry) Place() string { return fmt.Sprintf("%s:%d", e.Value.file, e.line) }

// Errorf returns an error that starts with the node's file and line.
func (n Node) Errorf(format string, args ...any) error {
	return errorAt(n.file, n.Line(), format, args...)
}

// File returns the name of the file that the node is in.
func (n Node) File() string { return n.file }

// Line counts from 1. It is 0 for a node that is absent.
func (n Node) Line() int {
	if n.raw == nil {
		return 0
	}
	return n.raw.Line
}

// IsNull says that the node is absent, empty, ~ or null.
func (n Node) IsNull() bool {
	return n.raw == nil || n.raw.Kind == yaml.ScalarNode && n.raw.Tag == "!!null"
}

// IsMap says that the node is a mapping.
func (n Node) IsMap() bool { return n.raw != nil && n.raw.Kind == yaml.MappingNode }

// IsList says that the node is a list.
func (n Node) IsList() bool { return n.raw != nil && n.raw.Kind == yaml.SequenceNode }

// OpenEnd returns the keys that lead to the node's very last value, if that value
// is missing and no closing bracket follows it. A file that was cut short after
// a colon or a dash ends so.
func (n Node) OpenEnd() (path []Entry) {
	for n.raw != nil && n.raw.Style&yaml.FlowStyle == 0 && len(n.raw.Content) > 0 {
		if entries, err := n.Map(); err == nil {
			path = append(path, entries[len(entries)-1])
		}
		n = Node{file: n.file, raw: n.raw.Content[len(n.raw.Content)-1]}
	}
	if !n.IsNull() || n.raw != nil && n.raw.Value != "" {
		return nil
	}
	return path
}

// Map returns a mapping's entries in the order written.
func (n Node) Map() ([]Entry, error) {
	if n.IsNull() {
		return nil, nil
	}
	if !n.IsMap() {
		return nil, n.mustBe("a mapping of keys to values")
	}
	entries := make([]Entry, 0, len(n.raw.Content)/2)
	for pair := range slices.Chunk(n.raw.Content, 2) {
		key := pair[0]
		value := Node{file: n.file, label: quoteKey(key.Value), raw: pair[1]}
		entries = append(entries, Entry{Key: key.Value, Value: value, line: key.Line})
	}
	return entries, nil
}

// Fields returns a mapping's values by key, and refuses keys that are not known.
func (n Node) Fields(known ...string) (map[string]Node, error) {
	entries, err := n.Map()
	if err != nil {
		return nil, err
	}
	fields := make(map[string]Node, len(entries))
	for _, entry := range entries {
		if !slices.Contains(known, entry.Key) {
			return nil, entry.Errorf("unknown key %s%s", quoteKey(entry.Key), suggest.Hint(entry.Key, known))
		}
		fields[entry.Key] = entry.Value
	}
	return fields, nil
}

// List returns a list's items.
func (n Node) List() ([]Node, error) {
	if n.IsNull() {
		return nil, nil
	}
	if !n.IsList() {
		return nil, n.mustBe("a list")
	}
	items := make([]Node, len(n.raw.Content))
	for i, raw := range n.raw.Content {
		items[i] = Node{file: n.file, label: fmt.Sprintf("item %d of %s", i+1, n.name()), raw: raw}
	}
	return items, nil
}

// Text returns a scalar as it was spelled.
func (n Node) Text() (string, error) {
	switch {
	case n.IsNull():
		return "", nil
	case n.raw.Kind != yaml.ScalarNode:
		return "", n.mustBe("a single value")
	case n.raw.Style&yaml.TaggedStyle == 0 || n.raw.Tag == "!!str":
		return n.raw.Value, nil
	}
	// An unquoted password that starts with ! parses as a tag, and would be lost.
	var text string
	if !strings.HasPrefix(n.raw.Tag, "!!") || n.raw.Value == "" || n.raw.Decode(&text) != nil {
		return "", n.Errorf("%s has a YAML tag that is not understood; quote a value that starts with !", n.name())
	}
	return text, nil
}

// Texts returns a list of scalars. A lone scalar is a list of one.
func (n Node) Texts() ([]string, error) {
	items := []Node{n}
	if n.IsNull() || n.raw.Kind != yaml.ScalarNode {
		var err error
		if items, err = n.List(); err != nil {
			return nil, err
		}
	}
	var texts []string
	for _, item := range items {
		text, err := item.Text()
		if err != nil {
			return nil, err
		}
		texts = append(texts, text)
	}
	return texts, nil
}

// Bool reads true and false, yes and no, or on and off.
func (n Node) Bool() (bool, error) {
	text, err := n.Text()
	if err != nil {
		return false, err
	}
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off", "":
		return false, nil
	}
	return false, n.mustBe("true or false")
}

// Int reads a decimal whole number.
func (n Node) Int() (int, error) {
	text, err := n.Text()
	if err != nil {
		return 0, err
	}
	number, err := strconv.Atoi(text)
	if err != nil {
		return 0, n.mustBe("a whole number")
	}
	return number, nil
}

// Flat reads a mapping of keys to scalars, such as a file of config values.
func (n Node) Flat() (map[string]string, error) {
	entries, err := n.Map()
	if err != nil {
		return nil, err
	}
	values := make(map[string]string, len(entries))
	for _, entry := range entries {
		if entry.Value.IsMap() || entry.Value.IsList() {
			return nil, entry.Errorf("%s must be a single value; write | after the colon to give a block of text", entry.Value.name())
		}
		if values[entry.Key], err = entry.Value.Text(); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// Tree returns a copy of the node to embed in a document for another program.
// What was unquoted stays so, and so means to that program what it would have.
func (n Node) Tree() *yaml.Node {
	if n.IsNull() {
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Value: "null"}
	}
	out := &yaml.Node{Kind: n.raw.Kind, Tag: n.raw.Tag, Value: n.raw.Value, Style: n.raw.Style & yaml.TaggedStyle}
	// Double quotes are the one style that can hold any text unchanged.
	if n.raw.Kind == yaml.ScalarNode && n.raw.Style&^yaml.TaggedStyle != 0 {
		out.Style |= yaml.DoubleQuotedStyle
	}
	for _, child := range n.raw.Content {
		out.Content = append(out.Content, Node{raw: child}.Tree())
	}
	return out
}

// Flow returns the node as YAML in brackets and braces, such as "[a, b]".
func (n Node) Flow() (string, error) {
	tree := n.Tree()
	tree.Style |= yaml.FlowStyle
	text, err := yaml.Marshal(tree)
	return strings.TrimSpace(string(text)), err
}

func (n Node) mustBe(what string) error { return n.Errorf("%s must be %s", n.name(), what) }

func (n Node) name() string { return cmp.Or(n.label, "the document") }

// quoteKey stops at the first character that is odd in a key, because a
// missing space, as in {password:secret}, makes the value part of the key.
func quoteKey(key string) string {
	const longest = 64
	for i, r := range key {
		if i >= longest || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_./<", r) {
			return strconv.Quote(key[:i] + "...")
		}
	}
	return strconv.Quote(key)
}
