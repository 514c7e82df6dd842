// Package bundles tests deploy, export-bundle, diff-bundle and apply with bundles, over the built binaries.
package bundles
