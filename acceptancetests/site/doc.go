// Package site tests muster on a site that was there before it: one with
// deployed nodes, with IPv6 alone, or with no internet.
package site
