// Package remote tests the ways into a running machine: exec, engine-report,
// ssh, and the keys that may log in. It needs OpenSSH's client.
package remote
