// Package chaos kills, freezes and restarts three real controllers and their
// plugins under concurrent clients. It checks that what the clients saw is
// linearizable, that the replicas end identical, and that no instance leaks.
//
// The seed fixes the faults and each client's choices, though not their timing:
//
//	make soak TESTFLAGS='-run Faults -seed 42'
package chaos
