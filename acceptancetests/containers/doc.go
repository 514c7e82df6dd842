// Package containers tests containers without root. A stand-in for the lxd
// plugin makes them as the local cloud makes machines.
package containers
