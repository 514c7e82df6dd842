// Package presence tests what status says of agents that go down, come back, or
// are started twice, on the built binaries and the local cloud.
package presence
