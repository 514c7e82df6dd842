// Package wire is the gRPC protocol between muster and its provider plugins.
// Plugins are built apart from muster, so fields and calls are only ever added.
package wire
