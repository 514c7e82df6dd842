package maas

import (
	"regexp"
	"slices"
	"strings"
)

var hostLabel = regexp.MustCompile(`^[\w-]{1,63}$`)

// spellings returns the hostnames that a person may mean by a name. MAAS compares
// them exactly, and without their domain.
func spellings(name string) []string {
	typed, _, _ := strings.Cut(name, ".")
	if !hostLabel.MatchString(typed) {
		return nil
	}
	lower, upper := strings.ToLower(typed), strings.ToUpper(typed)
	return slices.Compact(slices.Sorted(slices.Values([]string{typed, lower, upper, upper[:1] + lower[1:]})))
}
