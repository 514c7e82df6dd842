// Package models tests, through the built binaries, the commands that manage
// models, watch them, and declare their machines.
package models
