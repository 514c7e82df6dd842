package plugintest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/muster-ha/muster/plugins"
)

const userData = "#cloud-config\npackage_update: false\n"

// agentScript writes a byte to a named pipe as it starts, and keeps the pipe
// open for as long as it runs. It ends by itself once the test's folder has gone.
const agentScript = `#!/bin/sh
pipe=%s
[ -p "$pipe" ] || exit 0
exec 3<>"$pipe"
echo >&3
while [ -p "$pipe" ]; do sleep 1 3>&-; done
`

const (
	installScript = "#!/bin/sh\nexit 0\n"
	// The check keeps a provider that runs the script from elsewhere from losing that folder.
	uninstallScript = `#!/bin/sh
dir=$(cd "$(dirname "$0")" && pwd) && [ -f "$dir/plugintest/stand-in" ] && rm -rf "$dir"
`
)

// fakeAgent is a harmless agent, and the means to watch it on this host.
type fakeAgent struct {
	*harness
	files  []plugins.File
	pipe   int
	starts int
}

func (h *harness) newFakeAgent() *fakeAgent {
	h.Helper()
	dir := h.TempDir()
	pipePath, source := filepath.Join(dir, "pipe"), filepath.Join(dir, plugins.AgentBinary)
	script := fmt.Sprintf(agentScript, "'"+strings.ReplaceAll(pipePath, "'", `'\''`)+"'")
	if err := errors.Join(syscall.Mkfifo(pipePath, 0o600), os.WriteFile(source, []byte(script), 0o600)); err != nil {
		h.Fatal(err)
	}
	pipe, err := syscall.Open(pipePath, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		h.Fatal(err)
	}
	h.Cleanup(func() { _ = syscall.Close(pipe) })
	return &fakeAgent{harness: h, pipe: pipe, files: []plugins.File{
		{Name: plugins.AgentBinary, Mode: 0o755, Source: source},
		{Name: plugins.InstallScript, Mode: 0o700, Content: []byte(installScript)},
		{Name: plugins.UninstallScript, Mode: 0o700, Content: []byte(uninstallScript)},
		{Name: "plugintest/stand-in", Mode: 0o600, Content: []byte("These files come from muster's conformance suite.\n")},
	}}
}

// running counts the starts so far, and says whether any agent has the pipe open.
func (a *fakeAgent) running() bool {
	for {
		n, err := syscall.Read(a.pipe, make([]byte, 16))
		if n <= 0 {
			return err != nil
		}
		a.starts += n
	}
}

func (a *fakeAgent) awaitRunning() {
	a.Helper()
	a.awaitStarts(1)
}

// awaitStarts waits until the agent is running, and has been started so many times.
func (a *fakeAgent) awaitStarts(starts int) {
	a.Helper()
	if !a.config.Processes {
		return
	}
	a.plugin.must("waiting for the agent", func(context.Context) error {
		if !a.running() || a.starts < starts {
			return errors.New("it is not running")
		}
		return nil
	})
}

func (a *fakeAgent) expectRanOnceAndEnded() {
	a.Helper()
	a.expectEndedAfter(1, "its instance's release")
}

// expectEndedAfter checks that an event has ended the agent, and how often it was started.
func (a *fakeAgent) expectEndedAfter(starts int, event string) {
	a.Helper()
	if !a.config.Processes {
		return
	}
	a.plugin.must("waiting for the agent to end", func(context.Context) error {
		if a.running() {
			return errors.New("it has outlived " + event)
		}
		return nil
	})
	if a.starts != starts {
		a.Fatalf("the agent was started %d times; want %d", a.starts, starts)
	}
}
