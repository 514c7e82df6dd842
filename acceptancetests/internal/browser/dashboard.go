//go:build browser || bench

package browser

import (
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

// Dashboard is a running "muster dashboard".
type Dashboard struct {
	// URL is the one that it printed, which lets a browser in. Origin is its part before the path.
	URL, Origin string

	command *harness.Command
	stop    sync.Once
}

// StartDashboard runs "muster dashboard --no-browser" until the test ends.
func StartDashboard(t testing.TB, s *harness.Sandbox, flags ...string) *Dashboard {
	t.Helper()
	d := &Dashboard{command: s.StartWithin(t, 2*time.Hour, append([]string{"dashboard", "--no-browser"}, flags...)...)}
	t.Cleanup(func() { d.Stop(t) })
	d.URL = d.command.FirstLine(t)
	d.Origin, _, _ = strings.Cut(d.URL, "/?")
	return d
}

// PID is that of the dashboard's process.
func (d *Dashboard) PID() int { return d.command.PID() }

// Frozen calls a function while the dashboard's process is stopped, with its connections open.
func (d *Dashboard) Frozen(t testing.TB, meanwhile func()) {
	t.Helper()
	d.command.Signal(t, syscall.SIGSTOP)
	defer d.command.Signal(t, syscall.SIGCONT)
	meanwhile()
}

// Stop presses Ctrl-C, and waits for the command to end.
func (d *Dashboard) Stop(t testing.TB) {
	t.Helper()
	d.stop.Do(func() {
		d.command.Signal(t, os.Interrupt)
		if result := d.command.Wait(); t.Failed() {
			t.Log(result)
		}
	})
}
