// Package actions tests actions, operations and juju-exec as an operator uses them, with a small shell charm.
package actions
