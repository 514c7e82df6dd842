// Package overview tests how status, doctor and the dashboard show a large fleet, on the built binaries and the MAAS simulator.
package overview
