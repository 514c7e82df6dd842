package netplan

import (
	"cmp"
	stderrors "errors"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/juju/errors"
	"go.yaml.in/yaml/v3"
)

// definition is what one file says of one device. Its nodes are parts of the document.
type definition struct {
	path, kind, id              string
	document, network, settings *yaml.Node
}

// definitionsIn returns every definition, in the order that netplan reads them.
func definitionsIn(files Files) ([]definition, error) {
	var all []definition
	for _, file := range slices.SortedFunc(maps.Keys(files), func(a, b string) int { return cmp.Compare(path.Base(a), path.Base(b)) }) {
		document, err := parse(files[file])
		if err != nil {
			return nil, errors.Annotatef(err, "%s", file)
		}
		for _, root := range document.Content {
			network := get(root, "network")
			for kind, devices := range pairs(network) {
				for id, settings := range pairs(devices) {
					if settings.Kind == yaml.MappingNode {
						all = append(all, definition{path: file, kind: kind.Value, id: id.Value, document: document, network: network, settings: settings})
					}
				}
			}
		}
	}
	return all, nil
}

// parse leaves no alias, since an anchor may be about to move past it.
func parse(content string) (*yaml.Node, error) {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(content), &document); err != nil {
		return nil, err
	}
	budget := 1 << 20
	var expand func(node *yaml.Node) *yaml.Node
	expand = func(node *yaml.Node) *yaml.Node {
		copied := *cmp.Or(node.Alias, node)
		children := copied.Content
		copied.Anchor, copied.Content = "", nil
		for _, child := range children {
			if budget--; budget < 0 {
				break
			}
			copied.Content = append(copied.Content, expand(child))
		}
		return &copied
	}
	expanded := expand(&document)
	if budget < 0 {
		return nil, errors.New("its aliases have no end")
	}
	return expanded, nil
}

func encode(document *yaml.Node) (string, error) {
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := stderrors.Join(encoder.Encode(document), encoder.Close())
	return out.String(), err
}

// pairs yields nothing for a node that is nil or no mapping.
func pairs(mapping *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		if mapping == nil || mapping.Kind != yaml.MappingNode {
			return
		}
		for pair := range slices.Chunk(mapping.Content, 2) {
			if !yield(pair[0], pair[1]) {
				return
			}
		}
	}
}

func get(mapping *yaml.Node, key string) *yaml.Node {
	for name, value := range pairs(mapping) {
		if name.Value == key {
			return value
		}
	}
	return nil
}

func text(mapping *yaml.Node, key string) string {
	if value := get(mapping, key); value != nil {
		return value.Value
	}
	return ""
}

// set adds a key that the mapping lacks.
func set(mapping *yaml.Node, key string, value *yaml.Node) {
	mapping.Content = append(mapping.Content, plain(key), value)
}

func newMapping(content ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.MappingNode, Content: content}
}

func plain(value string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: value} }

func quoted(value string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: value}
}
