package domain

import "regexp"

var (
	modelNamePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,62}$`)
	uuidPattern      = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
)

// CheckModelName refuses a name that a new model cannot have.
func CheckModelName(name string) error {
	switch {
	case !modelNamePattern.MatchString(name):
		return Invalidf("%q is not a model name: use up to 63 lowercase letters, digits and hyphens, and do not start with a hyphen", name)
	case uuidPattern.MatchString(name):
		return Invalidf("%q is not a model name: it would be taken for a model's UUID", name)
	}
	return nil
}
