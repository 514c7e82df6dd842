//go:build !soak

package chaos

const defaultFaults, defaultLives = 5, 1
