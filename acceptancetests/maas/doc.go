// Package maas tests muster on a simulated MAAS, through the command line. Its
// nodes boot a real agent from the user data that muster sent.
package maas
