package version

import (
	"regexp"

	"golang.org/x/mod/semver"
)

var numberPattern = regexp.MustCompile(`^` + numberSyntax + `$`)

// Valid reports whether text is the number of a release, such as "1.2.0-rc1".
func Valid(text string) bool { return numberPattern.MatchString(text) && semver.IsValid("v"+text) }

// Older reports whether one release comes before another. Anything that is no
// release's number comes before all that are.
func Older(a, b string) bool { return semver.Compare("v"+a, "v"+b) < 0 }
