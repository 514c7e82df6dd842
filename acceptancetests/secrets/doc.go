// Package secrets tests the secrets of charms and users, with small shell charms.
package secrets
