package domain

import (
	"regexp"
	"slices"
	"strings"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/plugins"
)

// Juju renames a cloud's spaces to fit its own rule, so its users' files say
// "publicapi" for MAAS's "Public_API". muster stores only the cloud's spelling.
// A request is translated before it becomes a command, so that applying the
// command needs no rule that another release might lack.

// jujuDefaultSpace is what default-space may say in Juju when it means none.
const jujuDefaultSpace = "alpha"

var notInJujuSpaceName = regexp.MustCompile(`[^a-z0-9 -]`)

// jujuSpaceName returns what Juju calls a space, unless that name is taken.
func jujuSpaceName(name string) string {
	kept := notInJujuSpaceName.ReplaceAllString(strings.ToLower(name), "")
	words := strings.FieldsFunc(kept, func(r rune) bool { return r == ' ' || r == '-' })
	if len(words) == 0 {
		return "empty"
	}
	return strings.Join(words, "-")
}

// SpaceNames are the names of a cloud's spaces, as the cloud spells them.
type SpaceNames []string

// SpaceNames returns the names of the cloud's spaces.
func (c Cloud) SpaceNames() SpaceNames {
	return lists.Map(c.Spaces, func(space plugins.Space) string { return space.Name })
}

// Resolve returns the cloud's spelling of a name, which may be Juju's. A space's
// own name always means that space. A name that fits no space is returned as it is.
//
// Juju tells colliding names apart by the order in which it met them, which
// muster cannot know, so such a name is refused.
func (s SpaceNames) Resolve(name string) (string, error) {
	var meant []string
	for _, own := range s {
		if own == name {
			return name, nil
		}
		if jujuSpaceName(own) == name {
			meant = append(meant, own)
		}
	}
	switch len(meant) {
	case 0:
		return name, nil
	case 1:
		if constraints.CheckSpaceName(meant[0]) != nil {
			return "", NotValidf("space %q is %q in the cloud, a name that muster cannot use; rename it there, and run reload-spaces", name, meant[0])
		}
		return meant[0], nil
	default:
		return "", NotValidf("space %q could be any of %s; write the one you mean as the cloud spells it", name, JoinIDs(meant))
	}
}

// JujuName returns the other name that resolves to a space, or "" if there is none.
func (s SpaceNames) JujuName(own string) string {
	name := jujuSpaceName(own)
	if meant, err := s.Resolve(name); err != nil || meant != own || name == own {
		return ""
	}
	return name
}

// ResolveConstraints returns the constraints with each space in the cloud's spelling.
func (s SpaceNames) ResolveConstraints(value constraints.Value) (constraints.Value, error) {
	value, err := value.RenameSpaces(s.Resolve)
	if err != nil {
		return value, NotValidf("%v", err)
	}
	return value, nil
}

// ResolveConfig puts each space that the values name into the cloud's spelling, in place.
func (s SpaceNames) ResolveConfig(values config.Values) error {
	for _, key := range config.SpaceKeys() {
		if values[key] == "" {
			continue
		}
		name, err := s.Resolve(values[key])
		if err != nil {
			return NotValidf("bad value for %s: %v", key, err)
		}
		values[key] = name
	}
	if values.DefaultSpace() == jujuDefaultSpace && s.Unbound() != "" {
		values[config.DefaultSpaceKey] = ""
	}
	return nil
}

// Unbound returns what Juju's users call no space in particular, or "" if the cloud has a space of that name.
func (s SpaceNames) Unbound() string {
	if slices.Contains(s, jujuDefaultSpace) {
		return ""
	}
	return jujuDefaultSpace
}
