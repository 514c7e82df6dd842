package config

import (
	"math"

	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/plugins"
)

// The methods in this file read what an operator has set, and know no default.
// The store's commands use them, because every release must apply a command alike.

// HASpace returns juju-ha-space, or "" if it is not set.
func (v Values) HASpace() string { return v[haSpaceKey] }

// MgmtSpace returns juju-mgmt-space, or "" if it is not set.
func (v Values) MgmtSpace() string { return v[mgmtSpaceKey] }

// DefaultSpace returns default-space, or "" if it is not set.
func (v Values) DefaultSpace() string { return v[DefaultSpaceKey] }

// DefaultBase returns default-base, which is zero if it is not set.
func (v Values) DefaultBase() plugins.Base {
	// It was checked when it was set.
	base, _ := constraints.ParseBase(v[DefaultBaseKey])
	return base
}

// AuditLogSize returns audit-log-max-size in bytes, and false if it is not set.
func (v Values) AuditLogSize() (int64, bool) {
	bytes, _, err := size(math.MaxInt64).parse(v[auditLogSizeKey])
	return bytes, err == nil
}
