// Package chaos kills, freezes and restarts three real controllers and their
// plugins under concurrent clients. It checks that what the clients saw is
// linearizable, that the replicas end identical, and that no instance leaks.
//
// It also kills agents in the middle of hooks, and raft's leader in the middle of
// their commits. The charm keeps a journal, which must show that each hook's changes
// landed once or the hook ran again, in order, with one leader and a living workload.
//
// The seed fixes the faults and each client's choices, though not their timing:
//
//	make soak TESTFLAGS='-run Faults -seed 42'
package chaos
