package main

import (
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/muster-ha/muster/internal/machine/hooktool/wire"
)

// firstExtraFile is the first descriptor after the standard three.
const firstExtraFile = 3

// A file that was just unpacked is busy until every process that was forked meanwhile has begun its own program.
const busyPause, busyTries = 10 * time.Millisecond, 1000

// launch becomes the hook, once the agent has noted this process and sent a byte to say so.
// The agent then reads either the number of an error, or nothing if the hook has begun.
func launch(command []string) int {
	syscall.CloseOnExec(firstExtraFile)
	agent := os.NewFile(firstExtraFile, "agent")
	if _, err := agent.Read(make([]byte, 1)); err != nil {
		return 1
	}
	// The agent's own umask is for its secrets.
	syscall.Umask(0o022)
	environment := slices.DeleteFunc(os.Environ(), func(variable string) bool { return variable == wire.OneCore })
	err := syscall.Exec(command[0], command, environment)
	for try := 0; err == syscall.ETXTBSY && try < busyTries; try++ {
		time.Sleep(busyPause)
		err = syscall.Exec(command[0], command, environment)
	}
	number, _ := err.(syscall.Errno)
	_, _ = agent.WriteString(strconv.Itoa(int(number)))
	return 1
}
