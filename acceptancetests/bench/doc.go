// Package bench measures the built binaries, beside a real etcd where there is
// a like figure. "make bench" runs it, and docs/reference/performance.md has the method.
//
// Each benchmark logs its figures against their targets. It fails only when it
// cannot measure.
package bench
