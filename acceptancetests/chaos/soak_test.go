//go:build soak

package chaos

const defaultFaults = 200
