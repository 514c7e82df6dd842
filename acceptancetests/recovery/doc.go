// Package recovery tests backups, restores, recoveries and the runbook, over
// the built binaries.
package recovery
