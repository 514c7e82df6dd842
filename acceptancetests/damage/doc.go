// Package damage harms controllers' files, and checks that the harm is found,
// named and never obeyed.
package damage
