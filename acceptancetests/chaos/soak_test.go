//go:build soak

package chaos

const defaultFaults, defaultLives = 200, 25
