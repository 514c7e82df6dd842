package sshkeys

import "fmt"

// Name is how a key is shown to people.
func Name(fingerprint, comment string) string {
	if comment == "" {
		return fingerprint
	}
	return fmt.Sprintf("%s (%s)", fingerprint, comment)
}
