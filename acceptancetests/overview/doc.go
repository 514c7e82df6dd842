// Package overview tests how status and doctor show a large fleet, on the built binaries and the MAAS simulator.
package overview
