// Package guides does what the manual tells its readers to, by running the
// lines on its pages.
package guides
