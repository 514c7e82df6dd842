// Package upgrade tests upgrade-controller and upgrade-model between two real
// builds that differ in schema, and clusters of several architectures.
package upgrade
