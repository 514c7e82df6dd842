package cloudfile

import (
	"bytes"
	stderrors "errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/muster-ha/muster/internal/base/atomicfile"
)

// mapping builds a YAML mapping whose keys stay in the order set.
type mapping struct{ *yaml.Node }

func newMapping() mapping { return mapping{&yaml.Node{Kind: yaml.MappingNode}} }

func (m mapping) set(key string, value *yaml.Node) { m.Content = append(m.Content, text(key), value) }

func (m mapping) setText(key, value string) {
	if value != "" {
		m.set(key, text(value))
	}
}

func (m mapping) setTexts(key string, values []string) {
	if len(values) == 0 {
		return
	}
	list := &yaml.Node{Kind: yaml.SequenceNode}
	for _, value := range values {
		list.Content = append(list.Content, text(value))
	}
	m.set(key, list)
}

func (m mapping) setUnlessEmpty(key string, value mapping) {
	if len(value.Content) > 0 {
		m.set(key, value.Node)
	}
}

func (m mapping) with(values map[string]string) mapping {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		m.set(key, text(values[key]))
	}
	return m
}

var (
	plainText = regexp.MustCompile(`^[a-zA-Z][\w .:/@+-]*$`)
	blockText = regexp.MustCompile(`^([!-~][ -~]*\n)+$`)
	// Juju reads YAML 1.1, where these are booleans.
	oldBooleans = []string{"y", "n", "yes", "no", "on", "off"}
)

func text(value string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
	switch {
	case blockText.MatchString(value):
		node.Style = yaml.LiteralStyle
	case !plainText.MatchString(value) || slices.Contains(oldBooleans, strings.ToLower(value)):
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}

func marshal(key string, content mapping) ([]byte, error) {
	root := newMapping()
	root.set(key, content.Node)
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := stderrors.Join(encoder.Encode(root.Node), encoder.Close()); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}

func replaceFile(path string, content func() ([]byte, error)) error {
	data, err := content()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomicfile.Write(path, data, 0o600)
}
