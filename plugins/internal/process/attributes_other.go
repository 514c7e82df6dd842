//go:build !linux

package process

import "syscall"

// attributes keep a terminal's signals from the plugin.
func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true}
}
