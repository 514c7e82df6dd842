// Package trust tests, over the built binaries, who may call what, the stated
// limits, the renewal of certificates, the keeping of secrets, and muster doctor.
package trust
