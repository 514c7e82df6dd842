package hooktool

import (
	"encoding/json"
	"strings"

	"github.com/juju/errors"
	"go.yaml.in/yaml/v3"
)

// format is the value of --format.
type format string

const (
	smartFormat format = "smart"
	jsonFormat  format = "json"
	yamlFormat  format = "yaml"
)

// verbatim is printed as it is, with no newline.
type verbatim string

// byFormat is a result whose content depends on the format.
type byFormat func(format) any

// String implements pflag.Value.
func (f *format) String() string { return string(*f) }

// Type implements pflag.Value.
func (*format) Type() string { return "format" }

// Set implements pflag.Value.
func (f *format) Set(name string) error {
	switch *f = format(name); *f {
	case smartFormat, jsonFormat, yamlFormat:
		return nil
	}
	return errors.Errorf("unknown format %q; use json, smart or yaml", name)
}

func (f *format) render(value any) (string, error) {
	if choose, depends := value.(byFormat); depends {
		value = choose(*f)
	}
	switch *f {
	case jsonFormat:
		encoded, err := json.Marshal(value)
		return string(encoded) + "\n", err
	case yamlFormat:
		return renderYAML(value)
	default:
		return renderSmart(value)
	}
}

// renderSmart prints what a shell can use as it is, and the rest as YAML.
func renderSmart(value any) (string, error) {
	var text string
	switch value := value.(type) {
	case verbatim:
		return string(value), nil
	case string:
		text = value
	case []string:
		text = strings.Join(value, "\n")
	case bool:
		if text = "False"; value {
			text = "True"
		}
	default:
		return renderYAML(value)
	}
	if text == "" {
		return "", nil
	}
	return text + "\n", nil
}

func renderYAML(value any) (string, error) {
	if value == nil {
		return "", nil
	}
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(value); err != nil {
		return "", err
	}
	err := encoder.Close()
	return text.String(), err
}
