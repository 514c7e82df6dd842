package domain

import (
	"regexp"
	"slices"
	"strings"
)

// Juju sets no limit to the length of a model's name.
const (
	maxModelName        = 255
	maxModelNameFormat1 = 63
)

var (
	modelNamePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9-]*$`)
	uuidPattern      = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
)

// CheckModelName refuses a name that a new model cannot have.
func CheckModelName(name string) error { return checkModelName(name, maxModelName) }

// CheckModelNameOfFormat1 is CheckModelName for a cluster whose state is at format 1.
func CheckModelNameOfFormat1(name string) error { return checkModelName(name, maxModelNameFormat1) }

func checkModelName(name string, longest int) error {
	switch {
	case !modelNamePattern.MatchString(name) || len(name) > longest:
		return NotValidf("%q is not a model name: use up to %d lowercase letters, digits and hyphens, and do not start with a hyphen", name, longest)
	case uuidPattern.MatchString(name):
		return NotValidf("%q is not a model name: it would be taken for a model's UUID", name)
	}
	return nil
}

// BareModelName drops the owner from a name such as Juju's "admin/web", if that is
// admin or the user. muster records no owners, so any other is left to name no model:
// "bob/web" may be another model than this "web", and "prod/web" a slip for "prod:web".
func BareModelName(name string, user UserName) string {
	owner, bare, _ := strings.Cut(name, "/")
	if owner != "" && bare != "" && slices.Contains([]UserName{AdminUser, user}, UserName(owner)) {
		return bare
	}
	return name
}
