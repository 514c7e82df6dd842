// Package records tests named users, the audit log, status logs and debug-log,
// on one cluster that loses a controller along the way.
package records
