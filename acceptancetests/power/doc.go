// Package power tests power-cycling on the local cloud, by hand and automatic.
package power
