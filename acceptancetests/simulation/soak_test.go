//go:build soak

package simulation

const defaultSeeds = 100_000
