package yamlfile

import "go.yaml.in/yaml/v3"

// Limits on a document with its aliases written out.
const (
	maxNodes     = 500_000
	maxTextBytes = 4 * MaxSize
	maxDepth     = 100
)

// expander copies a tree, leaving out aliases, merge keys and comments.
type expander struct {
	file         string
	lastKeyWins  bool
	nodes, bytes int
}

func (e *expander) copy(node *yaml.Node, depth int) (*yaml.Node, error) {
	e.nodes++
	e.bytes += len(node.Value)
	switch {
	case depth > maxDepth:
		return nil, errorAt(e.file, node.Line, "nested too deeply, or an alias refers to itself")
	case e.nodes > maxNodes || e.bytes > maxTextBytes:
		return nil, errorAt(e.file, node.Line, "too large once its aliases are expanded")
	case node.Kind == yaml.AliasNode:
		return e.copy(node.Alias, depth+1)
	case node.Anchor != "" && node.Tag == "!!null" && node.Value == "":
		// This is how an unquoted password that starts with & parses.
		return nil, errorAt(e.file, node.Line, "an anchor has no value; quote a value that starts with &")
	}
	out := &yaml.Node{Kind: node.Kind, Style: node.Style, Tag: node.Tag, Value: node.Value, Line: node.Line}
	for _, child := range node.Content {
		copied, err := e.copy(child, depth+1)
		if err != nil {
			return nil, err
		}
		out.Content = append(out.Content, copied)
	}
	if out.Kind == yaml.MappingNode {
		return out, e.merge(out)
	}
	return out, nil
}

// merge checks a mapping's keys, and replaces << with the entries it brings.
// The mapping's own keys win, and then the earlier source.
func (e *expander) merge(mapping *yaml.Node) error {
	lines, last := map[string]int{}, map[string]*yaml.Node{}
	for i := 0; i < len(mapping.Content); i += 2 {
		key := mapping.Content[i]
		if key.Kind != yaml.ScalarNode {
			return errorAt(e.file, key.Line, "a key must be text, not a list or a mapping")
		}
		if first, repeated := lines[key.Value]; repeated && !e.lastKeyWins {
			return errorAt(e.file, key.Line, "key %s is already set on line %d", quoteKey(key.Value), first)
		}
		lines[key.Value], last[key.Value] = key.Line, key
	}
	var merged []*yaml.Node
	for i := 0; i < len(mapping.Content); i += 2 {
		key, value := mapping.Content[i], mapping.Content[i+1]
		if key.Tag != "!!merge" {
			if last[key.Value] == key {
				merged = append(merged, key, value)
			}
			continue
		}
		sources := []*yaml.Node{value}
		if value.Kind == yaml.SequenceNode {
			sources = value.Content
		}
		for _, source := range sources {
			if source.Kind != yaml.MappingNode {
				return errorAt(e.file, key.Line, "<< needs a mapping or a list of mappings")
			}
			for j := 0; j < len(source.Content); j += 2 {
				name := source.Content[j].Value
				if _, set := lines[name]; !set {
					lines[name] = key.Line
					merged = append(merged, source.Content[j], source.Content[j+1])
				}
			}
		}
	}
	mapping.Content = merged
	return nil
}
