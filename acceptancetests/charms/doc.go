// Package charms tests where charms come from and how the controllers keep them, over the built binaries.
package charms
