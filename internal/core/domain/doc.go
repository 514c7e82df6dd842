// Package domain is muster's model: the records that the cluster stores, and
// the pure rules that relate them. It does no I/O.
//
// The JSON form of these types is a stored format. Fields may be added; none
// may be renamed or change its meaning without a migration.
package domain
