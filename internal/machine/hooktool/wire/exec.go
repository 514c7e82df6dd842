package wire

// Exec and OldExec are the names under which the program runs a command from outside a hook.
const Exec, OldExec = "juju-exec", "juju-run"

// ExecAddressFile is beside the program, and has the address of the socket for Exec.
const ExecAddressFile = "exec-socket"

// The kinds of message that follow a Call on that socket. The Call has only the arguments.
const (
	// Output has some standard output and some standard error. More messages follow.
	Output Kind = iota + 32
	// RunLocked has a program and its arguments, for the tool itself to run. The machine is locked until the tool hangs up.
	RunLocked
)
