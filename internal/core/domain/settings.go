package domain

import (
	"maps"
	"slices"

	"github.com/muster-ha/muster/internal/base/suggest"
	"github.com/muster-ha/muster/internal/core/charm"
)

// This file checks an application's settings against its charm.

// MaxConfig bounds the names and values that are set on an application together, in bytes.
const MaxConfig = 1 << 20

// SizeOf counts the bytes of the keys and values.
func SizeOf(values map[string]string) (size int) {
	for key, value := range values {
		size += len(key) + len(value)
	}
	return size
}

// ChangeConfig returns a copy of config with options set, as a user typed them, and reset.
// A refusal reaches the audit log, so it never quotes a value.
func ChangeConfig(definition charm.Definition, config, set charm.Config, reset []string) (charm.Config, error) {
	changed := charm.Config{}
	maps.Copy(changed, config)
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(set)), reset) {
		option, known := definition.Options[name]
		text, isSet := set[name]
		switch {
		case !known:
			return nil, NotValidf("unknown option %.100q for charm %q%s", name, definition.Name, suggest.Hint(name, slices.Sorted(maps.Keys(definition.Options))))
		case !isSet:
			delete(changed, name)
			continue
		case slices.Contains(reset, name):
			return nil, NotValidf("option %q cannot be both set and reset", name)
		}
		canonical, err := option.Type.Canonical(text)
		if err != nil {
			return nil, NotValidf("option %q is of type %s, and takes %s", name, option.Type, takenBy[option.Type])
		}
		changed[name] = canonical
	}
	if size := SizeOf(changed); size > MaxConfig {
		return nil, NotValidf("the config would take %d bytes, and the limit is %d; give large files to the charm as resources", size, MaxConfig)
	}
	return changed, nil
}

var takenBy = map[charm.OptionType]string{
	charm.Int: "a whole number", charm.Float: "a number", charm.Boolean: "true or false", charm.Secret: `a URI that starts with "secret:"`,
}

// Merge returns a copy of the bindings with others over them. Juju's "alpha" undoes a binding.
func (b Bindings) Merge(others Bindings, definition charm.Definition, cloud Cloud) (Bindings, error) {
	merged, endpoints := Bindings{}, definition.Bindable()
	maps.Copy(merged, b)
	for _, endpoint := range slices.Sorted(maps.Keys(others)) {
		if endpoint != "" && !slices.Contains(endpoints, endpoint) {
			return nil, NotValidf("charm %q has no endpoint %.100q%s", definition.Name, endpoint, suggest.Alternatives(endpoint, endpoints))
		}
		space := others[endpoint]
		if err := cloud.CheckSpaces(space); err != nil {
			return nil, err
		}
		merged[endpoint] = space
	}
	maps.DeleteFunc(merged, func(_, space string) bool { return space == "" })
	return merged, nil
}

// Demanded returns, in order, the bound spaces that a unit's machine must be in. Where the cloud
// lists subnets, it leaves out a space that has none, since no machine could be in that.
func (b Bindings) Demanded(cloud Cloud) []string {
	spaces := slices.Compact(slices.Sorted(maps.Values(b)))
	var withSubnets []string
	for _, space := range cloud.Spaces {
		if len(space.Subnets) > 0 {
			withSubnets = append(withSubnets, space.Name)
		}
	}
	return slices.DeleteFunc(spaces, func(space string) bool { return len(withSubnets) > 0 && !slices.Contains(withSubnets, space) })
}

// FittedTo returns the application without the config and bindings that a charm has
// no use for, and the names of the options that it dropped.
func (a Application) FittedTo(definition charm.Definition) (_ Application, dropped []string) {
	config := charm.Config{}
	for _, name := range slices.Sorted(maps.Keys(a.Config)) {
		option, known := definition.Options[name]
		if canonical, err := option.Type.Canonical(a.Config[name]); known && err == nil {
			config[name] = canonical
		} else {
			dropped = append(dropped, name)
		}
	}
	a.Config, a.Bindings = config, maps.Clone(a.Bindings)
	endpoints := definition.Bindable()
	maps.DeleteFunc(a.Bindings, func(endpoint, _ string) bool { return endpoint != "" && !slices.Contains(endpoints, endpoint) })
	return a, dropped
}
