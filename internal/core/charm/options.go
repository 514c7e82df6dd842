package charm

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/juju/errors"
)

// OptionType says which values an option takes.
type OptionType string

// The types of option, named as in config.yaml.
const (
	String  OptionType = "string"
	Int     OptionType = "int"
	Float   OptionType = "float"
	Boolean OptionType = "boolean"
	// Secret is a secret's URI.
	Secret OptionType = "secret"
)

// Option is one of a charm's settings.
type Option struct {
	Type OptionType `json:"type"`
	// Default is canonical text, or nil if there is none.
	Default     *string `json:"default,omitempty"`
	Description string  `json:"description,omitempty"`
}

// Options are a charm's settings, by name.
type Options map[string]Option

// Config holds options' values by name, as canonical text.
type Config map[string]string

// Canonical returns the one spelling of a value that is stored, or says why the type does not take it.
func (t OptionType) Canonical(text string) (string, error) {
	switch t {
	case Int:
		number, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return "", errors.Errorf("%q is not a whole number", text)
		}
		return strconv.FormatInt(number, 10), nil
	case Float:
		number, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsInf(number, 0) || math.IsNaN(number) {
			return "", errors.Errorf("%q is not a number", text)
		}
		return strconv.FormatFloat(number, 'g', -1, 64), nil
	case Boolean:
		truth, err := strconv.ParseBool(text)
		if err != nil {
			return "", errors.Errorf("%q is not true or false", text)
		}
		return strconv.FormatBool(truth), nil
	case Secret:
		if text != "" && !strings.HasPrefix(text, "secret:") {
			// The text is left out, in case it is the secret itself.
			return "", errors.New(`the value is not a secret's URI, which starts with "secret:"`)
		}
	}
	return text, nil
}

// Typed returns canonical text as the value that JSON or YAML should show.
func (t OptionType) Typed(canonical string) any {
	switch t {
	case Int:
		number, _ := strconv.ParseInt(canonical, 10, 64)
		return number
	case Float:
		number, _ := strconv.ParseFloat(canonical, 64)
		return number
	case Boolean:
		return canonical == "true"
	default:
		return canonical
	}
}

// Effective returns the options' defaults, overridden by those of the set values that
// the options take. An option with neither is left out.
func (o Options) Effective(set Config) Config {
	effective := Config{}
	for name, option := range o {
		if option.Default != nil {
			effective[name] = *option.Default
		}
		if text, isSet := set[name]; isSet {
			if canonical, err := option.Type.Canonical(text); err == nil {
				effective[name] = canonical
			}
		}
	}
	return effective
}

// Bindable returns, in order, the names that can be bound to a space.
func (d Definition) Bindable() []string {
	names := slices.AppendSeq(slices.Clone(d.ExtraBindings), maps.Keys(d.Endpoints))
	slices.Sort(names)
	return names
}
