// Package config declares the keys of controller and model config, checks
// their values, and reads them into typed settings.
package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/base/suggest"
	"github.com/muster-ha/muster/plugins"
)

// Values holds only the keys that were set.
type Values map[string]string

// Key describes one config key.
type Key struct {
	Name    string
	Type    plugins.SettingType
	Default string
	Help    string
	// Fixed says that the key can be set only at bootstrap.
	Fixed bool
}

// entry is a key, bound to the field that it is read into.
type entry struct {
	Key
	// read fills the field, if the value is valid.
	read func(value string) error
	// check returns the value's normal spelling. It leaves the field alone, and so is safe for concurrent use.
	check func(value string) (string, error)
}

func key[T any](name, fallback string, kind valueKind[T], field *T, help string) entry {
	return entry{
		Key: Key{Name: name, Type: kind.setting, Default: fallback, Help: help},
		read: func(value string) error {
			parsed, _, err := kind.parse(value)
			if err == nil {
				*field = parsed
			}
			return err
		},
		check: kind.check,
	}
}

func fixed(e entry) entry {
	e.Fixed = true
	return e
}

// Schema is the set of keys that one scope of config accepts.
type Schema struct {
	scope   string
	entries []entry
}

// Controller returns the schema of controller config.
func Controller() Schema {
	return Schema{scope: "controller", entries: controllerKeys(new(ControllerSettings))}
}

// Bootstrap returns the schema of the keys that only bootstrap reads.
func Bootstrap() Schema {
	return Schema{scope: "bootstrap", entries: bootstrapKeys(new(BootstrapSettings))}
}

// containerImages is the lxd provider's setting, which a model on any cloud
// needs for its containers.
var containerImages = plugins.Setting{
	Key: "lxd-image-server", Type: plugins.SettingString, Default: "https://cloud-images.ubuntu.com/releases",
	Help: "The simplestreams server for containers whose host has no image, or none",
}

// Model returns the schema of model config on a cloud with the given settings.
// A provider cannot redefine one of muster's keys.
func Model(provider []plugins.Setting) Schema {
	schema := Schema{scope: "model", entries: modelKeys(new(ModelSettings))}
	for _, setting := range append(slices.Clone(provider), containerImages) {
		if !schema.Has(setting.Key) {
			schema.entries = append(schema.entries, providerEntry(setting))
		}
	}
	return schema
}

// Has says whether the schema declares key.
func (s Schema) Has(key string) bool {
	_, ok := s.find(key)
	return ok
}

// Keys returns the schema's keys, sorted by name.
func (s Schema) Keys() []Key {
	keys := lists.Map(s.entries, func(e entry) Key { return e.Key })
	slices.SortFunc(keys, func(a, b Key) int { return strings.Compare(a.Name, b.Name) })
	return keys
}

// Names returns the names of the schema's keys.
func (s Schema) Names() []string {
	return lists.Map(s.entries, func(e entry) string { return e.Name })
}

// maxUnknownNamed keeps the error for a file that is no config at all short.
const maxUnknownNamed = 10

// Validate returns the values in their normal spelling. Its error names the unknown
// keys, or the first bad value in order of key, and quotes no value that
// could hold a secret.
func (s Schema) Validate(values Values) (Values, error) {
	names := slices.Sorted(maps.Keys(values))
	if unknown := slices.DeleteFunc(slices.Clone(names), s.Has); len(unknown) > 1 {
		others := lists.Map(unknown[1:min(len(unknown), maxUnknownNamed)], QuoteKey)
		if more := len(unknown) - maxUnknownNamed; more > 0 {
			others = append(others, fmt.Sprintf("and %d more", more))
		}
		return nil, fmt.Errorf("%w (also unknown: %s)", s.Unknown(unknown[0]), strings.Join(others, ", "))
	}
	valid := make(Values, len(values))
	for _, name := range names {
		e, ok := s.find(name)
		if !ok {
			return nil, s.Unknown(name)
		}
		normal, err := e.check(values[name])
		if err != nil {
			return nil, errors.Annotatef(err, "bad value for %s", name)
		}
		valid[name] = normal
	}
	return valid, nil
}

// ValidateChange is Validate for a running controller, whose fixed keys stay.
func (s Schema) ValidateChange(values Values) (Values, error) {
	for _, e := range s.entries {
		if _, set := values[e.Name]; set && e.Fixed {
			return nil, errors.Errorf("%s is fixed at bootstrap and cannot be changed", e.Name)
		}
	}
	return s.Validate(values)
}

var keyPattern = regexp.MustCompile(`^[\w.-]{0,64}`)

// Unknown returns the error for a key that the schema lacks, with a suggestion.
func (s Schema) Unknown(key string) error {
	switch {
	case s.scope == "model" && Controller().Has(key):
		return errors.Errorf("%q is controller config, not model config", key)
	case s.scope == "controller" && Model(nil).Has(key):
		return errors.Errorf("%q is model config, not controller config", key)
	case IsJujuKey(key):
		return errors.Errorf("%q is Juju config that muster has no use for", key)
	}
	return errors.Errorf("unknown %s config key %s%s", s.scope, QuoteKey(key), suggest.Hint(keyPattern.FindString(key), s.Names()))
}

// QuoteKey quotes as much of an unknown key as is safe to show. A mistyped
// separator leaves the value, perhaps a secret, in the key.
func QuoteKey(key string) string {
	word := keyPattern.FindString(key)
	if word != key {
		word += "..."
	}
	return strconv.Quote(word)
}

// WithDefaults returns a copy of values with every unset key at its default.
func (s Schema) WithDefaults(values Values) Values {
	all := make(Values, len(s.entries))
	for _, e := range s.entries {
		all[e.Name] = e.Default
	}
	maps.Copy(all, values)
	return all
}

func (s Schema) find(name string) (entry, bool) {
	return lists.Find(s.entries, func(e entry) bool { return e.Name == name })
}
