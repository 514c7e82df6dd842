// Package version says which release of muster this is.
package version

// Number is a variable so that the linker can set it.
var Number = "0.1.0"
