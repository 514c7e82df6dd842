// Package version says which release of muster this is.
package version

import "runtime"

// Number is a variable so that the linker can set it.
var Number = "0.1.0"

// Arch returns this program's architecture, spelled as in constraints.
func Arch() string {
	if runtime.GOARCH == "ppc64le" {
		return "ppc64el"
	}
	return runtime.GOARCH
}
