// Package packages checks what `make dist` and `make install` produce. It
// installs only into temporary folders.
package packages
