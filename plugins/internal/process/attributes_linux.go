package process

import "syscall"

// attributes keep a terminal's signals from the plugin, and kill it with its
// host even if it is frozen.
func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
