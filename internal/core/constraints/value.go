// Package constraints reads, merges and checks what a machine asks of its
// hardware, in Juju's notation: "mem=4G tags=fast,^old zones=az1,az2".
//
// Beyond Juju's grammar, sizes may be written 4g, 4GB or 4GiB, and zones may
// be excluded with ^.
package constraints

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/plugins"
)

// Value is an immutable set of constraints. The zero Value asks for nothing.
//
// A key with an empty value, such as "mem=", is set: it asks for nothing, and
// hides what would be inherited.
type Value struct {
	// text is canonical, so that equal constraints are ==.
	text string
}

// String returns the constraints in their canonical form, which Parse reads.
func (v Value) String() string { return v.text }

// IsZero says that no key is set.
func (v Value) IsZero() bool { return v.text == "" }

// Equal says that both have the same canonical form.
func (v Value) Equal(other Value) bool { return v == other }

// MarshalText implements encoding.TextMarshaler.
func (v Value) MarshalText() ([]byte, error) { return []byte(v.text), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (v *Value) UnmarshalText(text []byte) error {
	parsed, err := Parse(string(text))
	if err != nil {
		return err
	}
	*v = parsed
	return nil
}

// Keys returns the keys that are set, in printing order.
func (v Value) Keys() []string {
	var keys []string
	for _, term := range splitTerms(v.text) {
		key, _, _ := strings.Cut(term, "=")
		keys = append(keys, key)
	}
	return keys
}

// Has says that key is set, even if to the empty value.
func (v Value) Has(key string) bool { return slices.Contains(v.Keys(), key) }

// Get returns key's canonical value, or "" if it asks for nothing.
func (v Value) Get(key string) string { return v.values()[key] }

// Over returns v with the keys that it lacks taken from base. A key that v sets overrides base's.
func (v Value) Over(base Value) Value {
	merged := base.values()
	maps.Copy(merged, v.values())
	return fromValues(merged)
}

// Without returns v with the given keys unset.
func (v Value) Without(keys ...string) Value {
	values := v.values()
	maps.DeleteFunc(values, func(key, _ string) bool { return slices.Contains(keys, key) })
	return fromValues(values)
}

// Only returns v with all but the given keys unset.
func (v Value) Only(keys ...string) Value {
	values := v.values()
	maps.DeleteFunc(values, func(key, _ string) bool { return !slices.Contains(keys, key) })
	return fromValues(values)
}

// WithSpaces returns v with the named spaces required too. It skips empty names.
func (v Value) WithSpaces(names ...string) (Value, error) {
	values := v.values()
	for _, name := range names {
		if name == "" {
			continue
		}
		if err := CheckSpaceName(name); err != nil {
			return Value{}, err
		}
		spaces := filter(values[keySpaces])
		if slices.Contains(spaces.Exclude, name) {
			return Value{}, errors.Errorf("space %q is needed, but the constraints exclude it", name)
		}
		if !slices.Contains(spaces.Include, name) {
			values[keySpaces] = strings.TrimPrefix(values[keySpaces]+","+name, ",")
		}
	}
	return fromValues(values), nil
}

// RenameSpaces returns v with each space, wanted or excluded, under the name that rename gives it.
func (v Value) RenameSpaces(rename func(name string) (string, error)) (Value, error) {
	values := v.values()
	if values[keySpaces] == "" {
		return v, nil
	}
	var items []string
	for item := range strings.SplitSeq(values[keySpaces], ",") {
		name := strings.TrimPrefix(item, "^")
		renamed, err := rename(name)
		if err != nil {
			return Value{}, err
		}
		items = append(items, strings.TrimSuffix(item, name)+renamed)
	}
	values[keySpaces] = strings.Join(items, ",")
	// Two names may have become one.
	return Parse(fromValues(values).text)
}

// Plugin returns the constraints as providers see them.
func (v Value) Plugin() plugins.Constraints {
	values := v.values()
	number := func(key string) uint64 {
		// A canonical number fails to parse only when empty, which means zero.
		n, _ := strconv.ParseUint(strings.TrimSuffix(values[key], "M"), 10, 64)
		return n
	}
	c := plugins.Constraints{
		Arch:           values[keyArch],
		Cores:          number(keyCores),
		CPUPower:       number(keyCPUPower),
		MemMiB:         number(keyMem),
		RootDiskMiB:    number(keyRootDisk),
		RootDiskSource: values[keyRootDiskSource],
		InstanceRole:   values[keyInstanceRole],
		InstanceType:   values[keyInstanceType],
		VirtType:       values[keyVirtType],
		ImageID:        values[keyImageID],
		Tags:           filter(values[keyTags]),
		Spaces:         filter(values[keySpaces]),
		Zones:          filter(values[keyZones]),
	}
	if public, ok := values[keyPublicIP]; ok {
		c.PublicIP = new(public == "true")
	}
	return c
}

func (v Value) values() map[string]string {
	values := map[string]string{}
	for _, term := range splitTerms(v.text) {
		key, value, _ := strings.Cut(term, "=")
		values[key] = value
	}
	return values
}

func fromValues(values map[string]string) Value {
	var terms []string
	for _, rule := range grammar {
		if value, ok := values[rule.key]; ok {
			terms = append(terms, rule.key+"="+escapeSpaces(value))
		}
	}
	return Value{text: strings.Join(terms, " ")}
}

func escapeSpaces(value string) string { return strings.ReplaceAll(value, " ", `\ `) }

func filter(list string) plugins.Filter {
	var f plugins.Filter
	if list == "" {
		return f
	}
	for item := range strings.SplitSeq(list, ",") {
		if name, excluded := strings.CutPrefix(item, "^"); excluded {
			f.Exclude = append(f.Exclude, name)
		} else {
			f.Include = append(f.Include, name)
		}
	}
	return f
}
