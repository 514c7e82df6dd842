// Package units tests applications and units as an operator uses them, with small shell charms.
package units
