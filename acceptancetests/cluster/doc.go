// Package cluster tests the life of a controller cluster on the local cloud,
// from outside: through the built binaries and the public API.
package cluster
