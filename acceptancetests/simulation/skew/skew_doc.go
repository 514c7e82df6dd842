// Package skew tests a cluster in which one controller's wall clock is wrong.
// That controller is a real agent, run inside the test so that it can be given
// a clock of its own.
package skew
