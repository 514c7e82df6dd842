// Command muster-hook-tool is the program that every hook tool is a link to. It passes its
// arguments to the agent, which does the work. Under its own name, it helps the agent to start a hook.
//
// It is not installed: musterd carries it, and writes it out. A hook runs it about ten times,
// so it imports next to nothing, to start quickly.
package main

import (
	"os"
	"path"

	"github.com/muster-ha/muster/internal/machine/hooktool/wire"
)

func main() {
	name, args := path.Base(os.Args[0]), os.Args[1:]
	switch {
	case name == wire.Exec, name == wire.OldExec:
		os.Exit(execInContext(name, args))
	case name != wire.Program:
		os.Exit(callTool(name, args))
	case len(args) > 1 && args[0] == wire.Launch:
		os.Exit(launch(args[1:]))
	case len(args) == 1 && args[0] == wire.Drain:
		if err := drain(); err != nil {
			os.Exit(fail(err.Error()))
		}
	default:
		os.Exit(fail(wire.Program + " is run by musterd, and through links such as juju-log"))
	}
}

// fail prints an error, and returns the exit code for it.
func fail(message string) int {
	_, _ = os.Stderr.WriteString("ERROR " + message + "\n")
	return 1
}
