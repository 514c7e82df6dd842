// Package version says which release of muster this is, and reads the same
// from another musterd without running it.
package version

import (
	"cmp"
	"runtime"
	"strings"
)

// The stamps are in every binary letter for letter, which is how Read finds them.
var (
	sourceStamp = "muster-source:0.2.0;"
	// formatStamp is the number of folders in internal/controller/store/schema.
	formatStamp = "muster-format:2;"
	// stamp overrides sourceStamp. The linker sets it:
	//
	//	-X 'github.com/muster-ha/muster/internal/base/version.stamp=muster-release:1.2.3;'
	stamp string
)

var (
	// Number is this release.
	Number = valueOf(cmp.Or(stamp, sourceStamp))
	// Format is the newest format of state that this release can run.
	Format = formatOf(formatStamp)
)

func valueOf(stamp string) string {
	_, value, _ := strings.Cut(strings.TrimSuffix(stamp, ";"), ":")
	return value
}

// Arch returns this program's architecture, spelled as in constraints.
func Arch() string {
	if runtime.GOARCH == "ppc64le" {
		return "ppc64el"
	}
	return runtime.GOARCH
}
