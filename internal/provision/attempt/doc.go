// Package attempt gives machines their instances and takes them back. The
// provisioner runs it for a cloud, a host's agent for its containers, and the
// client for a cluster's first and last controllers (see [Foreground]).
//
// [Next] decides, from stored state and a [Memory] of timers, the one thing to
// do for a machine. A [Driver] does it, and a [Runner] calls the driver for
// whichever machines have changed or are due.
//
// The order is always commit, then call: a claim before an acquire, an intent
// before a release. Losing the memory loses nothing, since a driver that finds
// a call possibly in flight assumes the worst and starts its timers afresh.
package attempt
