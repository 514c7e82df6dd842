// Package stock tests how muster prepares a node for containers. It has the
// build tag hosts, and is a package of its own so that the minutes that it
// spends waiting pass beside the tests of package hosts.
package stock
