package main

import (
	"os"
	"path"
	"syscall"

	"github.com/muster-ha/muster/internal/machine/hooktool/wire"
)

// signalled is what shells add to the number of a fatal signal.
const signalled = 128

// execInContext has the agent run a command in a unit's hook context, and returns its exit code.
func execInContext(name string, args []string) int {
	if inRunningHook() {
		return fail(name + " cannot be called from within a hook, because its command would wait for that hook to end. " +
			"Run the command itself, or run " + name + " in the background without " + wire.ContextVariable)
	}
	program, err := os.Executable()
	if err != nil {
		return fail(err.Error())
	}
	const onlyOwner = " works only as root, or as the user that runs muster's agent; try sudo"
	addressFile := path.Join(path.Dir(program), wire.ExecAddressFile)
	address, err := os.ReadFile(addressFile)
	if os.IsPermission(err) {
		return fail(name + onlyOwner)
	}
	var file syscall.Stat_t
	if err == nil {
		err = syscall.Stat(addressFile, &file)
	}
	stopped := func(err error) int {
		return fail(name + " cannot reach muster's agent, which may have stopped: " + err.Error())
	}
	if err != nil {
		return stopped(err)
	}
	agent, owner, err := dial(string(address))
	if err != nil {
		return stopped(err)
	}
	defer func() { _ = agent.Close() }()
	// Once the agent has stopped, any user can take its socket's name.
	if owner != int(file.Uid) {
		return stopped(syscall.EPERM)
	}
	err = wire.Send(agent, wire.Call, args...)
	for err == nil {
		var message wire.Message
		switch message, err = wire.Receive(agent); message.Kind {
		case wire.Output:
			_, _ = os.Stdout.WriteString(message.Field(0))
			_, _ = os.Stderr.WriteString(message.Field(1))
		case wire.RunLocked:
			return runHere(message.Fields)
		case wire.Exit:
			return finish(message)
		}
	}
	return stopped(err)
}

// inRunningHook is false for a process that a hook has left behind, which still has the hook's variables.
func inRunningHook() bool {
	if os.Getenv(wire.ContextVariable) == "" {
		return false
	}
	socket, _, err := dial(os.Getenv(wire.SocketVariable))
	if err == nil {
		_ = socket.Close()
	}
	return err == nil
}

func runHere(command []string) int {
	process, err := os.StartProcess(command[0], command, &os.ProcAttr{Files: []*os.File{os.Stdin, os.Stdout, os.Stderr}})
	if err != nil {
		return fail(err.Error())
	}
	state, err := process.Wait()
	if err != nil {
		return fail(err.Error())
	}
	if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
		return signalled + int(status.Signal())
	}
	return state.ExitCode()
}
