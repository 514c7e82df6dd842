//go:build !soak

package simulation

const defaultSeeds = 1_000
