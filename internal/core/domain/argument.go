package domain

import "regexp"

var plainArgument = regexp.MustCompile(`^\w[\w.:@/+-]*$`)

// Argument returns a name that a cloud chose, for a command that advice tells the reader to run. If a
// shell or muster could take the name for more than one argument, the placeholder stands in for it.
func Argument[Name ~string](name Name, placeholder string) string {
	if plainArgument.MatchString(string(name)) {
		return string(name)
	}
	return placeholder
}
