package userdata

import (
	"encoding/base64"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// text is always quoted: cloud-init reads YAML 1.1, where no, 0600 and 1:30
// are not strings.
func text(value string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Style: yaml.DoubleQuotedStyle, Value: value}
}

func boolean(value bool) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Value: strconv.FormatBool(value)}
}

func list(items ...*yaml.Node) *yaml.Node { return &yaml.Node{Kind: yaml.SequenceNode, Content: items} }

func texts(values ...string) *yaml.Node {
	out := list()
	for _, value := range values {
		out.Content = append(out.Content, text(value))
	}
	return out
}

// mapping builds a YAML mapping whose keys stay in the order first set.
type mapping struct{ *yaml.Node }

func newMapping() mapping { return mapping{&yaml.Node{Kind: yaml.MappingNode}} }

func (m mapping) get(key string) *yaml.Node {
	for i := 0; i < len(m.Content); i += 2 {
		if m.Content[i].Value == key {
			return m.Content[i+1]
		}
	}
	return nil
}

func (m mapping) set(key string, value *yaml.Node) mapping {
	if old := m.get(key); old != nil {
		*old = *value
	} else {
		m.Content = append(m.Content, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: key}, value)
	}
	return m
}

// hostFile is one entry of write_files.
type hostFile struct {
	path, mode, content string
	appended            bool
}

func (f hostFile) node() *yaml.Node {
	out := newMapping().set("path", text(f.path)).set("permissions", text(f.mode))
	if f.appended {
		out.set("append", boolean(true))
	}
	if strings.ContainsFunc(f.content, func(r rune) bool { return r > '~' || r < ' ' && r != '\n' && r != '\t' }) {
		return out.set("encoding", text("b64")).set("content", text(base64.StdEncoding.EncodeToString([]byte(f.content)))).Node
	}
	return out.set("content", text(f.content)).Node
}
