package pages

import (
	"strings"

	"go.yaml.in/yaml/v3"
)

// asYAML lays out a JSON object as the CLI would show it. It is "" for one that is empty, and returns other text as it is.
func asYAML(object string) string {
	var fields map[string]any
	if yaml.Unmarshal([]byte(object), &fields) != nil {
		return object
	}
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if len(fields) > 0 && encoder.Encode(fields) != nil {
		return object
	}
	return strings.TrimSuffix(text.String(), "\n")
}
