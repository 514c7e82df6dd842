package yamlfile

import (
	"math"
	"slices"

	"go.yaml.in/yaml/v3"
)

// olderBooleans are true and false in YAML 1.1, which is what Juju reads.
var olderBooleans = []string{"yes", "Yes", "YES", "on", "On", "ON", "no", "No", "NO", "off", "Off", "OFF"}

// Value returns the node as JSON would hold it: nil, a bool, a number, a string,
// []any or map[string]any. A date stays text, and so does every key.
func (n Node) Value() (any, error) {
	switch {
	case n.IsNull():
		return nil, nil
	case n.IsMap():
		return n.Object()
	case n.IsList():
		items, err := n.List()
		values := make([]any, len(items))
		for i, item := range items {
			if values[i], err = item.Value(); err != nil {
				break
			}
		}
		return values, err
	case n.raw.Style == 0 && slices.Contains(olderBooleans, n.raw.Value):
		return n.Bool()
	case n.raw.Kind == yaml.ScalarNode && slices.Contains([]string{"!!bool", "!!int", "!!float"}, n.raw.ShortTag()):
		var value any
		err := n.raw.Decode(&value)
		if number, _ := value.(float64); err != nil || math.IsInf(number, 0) || math.IsNaN(number) {
			return nil, n.mustBe("a finite number, or quoted")
		}
		return value, nil
	}
	return n.Text()
}

// Object is Value for a mapping. It never returns a nil map without an error.
func (n Node) Object() (map[string]any, error) {
	entries, err := n.Map()
	if err != nil {
		return nil, err
	}
	values := make(map[string]any, len(entries))
	for _, entry := range entries {
		if values[entry.Key], err = entry.Value.Value(); err != nil {
			return nil, err
		}
	}
	return values, nil
}
