package trust

import (
	"crypto/tls"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

func TestAControllerThatARotationLeftBehindRejoins(t *testing.T) {
	t.Parallel()
	c := harness.New(t).Bootstrap(t, "local", "rejoining")
	c.MustRun(t, "enable-ha")
	c.WaitForControllers(t, "0", "1", "2")
	down := c.Node(t, "2")
	down.PowerCut(t)
	c.WaitForAgents(t, "down", "2")
	says(t, c.MustRun(t, "rotate-ca", "--force", "--no-prompt"),
		"If it was stolen, remove the machine first", "Left behind: machine 2 of model controller (a controller, down)")

	down.PowerOn(t)
	token := c.MustRun(t, "readmit-machine", "2").Stdout
	says(t, c.MustShell(t, "musterd rejoin --data-dir "+down.Dir+" <<< '"+token+"'"), "has a new certificate")
	c.WaitForControllers(t, "0", "1", "2")

	// With everyone present, a rotation finishes by itself, and ends a connection that is open.
	second := adminPapers(t, c)
	dialer := tls.Dialer{Config: second.as(second).tls}
	open := must(dialer.DialContext(harness.Context(t), "tcp", second.Addresses[0]))
	defer func() { _ = open.Close() }()
	must(io.WriteString(open, "GET /health HTTP/1.1\r\nHost: muster-controller\r\n\r\n"))
	must(open.Read(make([]byte, 1)))
	whileWriting(t, c, func() {
		if result := c.MustRun(t, "rotate-ca", "--no-prompt"); holds(result.Output(), "Left behind") == nil {
			t.Errorf("someone was left behind:\n%s", result)
		}
	})
	// The server would keep an idle connection for longer than this.
	if err := open.SetReadDeadline(time.Now().Add(time.Minute)); err != nil {
		t.Fatal(err)
	}
	if _, err := io.ReadAll(open); os.IsTimeout(err) {
		t.Error("a connection that was made with the old CA is still open")
	}
	c.MustRun(t, "renew-certificate")
	trustsOnly(t, c, adminPapers(t, c).CACert, "0", "1", "2")
	c.WaitForControllers(t, "0", "1", "2")

	t.Run("the second step outlasts the leader", func(t *testing.T) { loseTheLeaderWhileSwitching(t, c) })
	t.Run("a command that is waiting goes on afterwards", func(t *testing.T) {
		// The command is stopped, so that it surely hears nothing of the rotation.
		c.MustShell(t, `
			muster remove-user carol --no-prompt
			muster debug-log --tail > followed 2> complaints &
			trap "kill -KILL $!" EXIT
			until [ -s followed ]; do sleep 0.1; done
			kill -STOP $!
			muster rotate-ca --no-prompt
			muster exec --machine 0 -- true
			kill -CONT $!
			until grep "running a command" followed; do
				if grep reset-user complaints; then exit 1; fi
				sleep 0.1
			done`)
	})
}

// loseTheLeaderWhileSwitching leaves the election to one controller of each CA.
func loseTheLeaderWhileSwitching(t *testing.T, c *harness.Cluster) {
	waitsOnlyFor := func(step, holder string) {
		harness.Eventually(t, "the rotation to wait only for "+holder, func() error {
			status := c.Run(t, "rotate-ca", "--status").Stdout
			if !strings.Contains(status, step) || strings.Count(status, "Waiting for") != 1 || !strings.Contains(status, holder) {
				return fmt.Errorf("it says %s", status)
			}
			return nil
		})
	}
	c.MustShell(t, "muster add-user carol | MUSTER_DATA=$HOME/carol muster register")
	c.MustRun(t, "rotate-ca", "--no-prompt", "--no-wait")
	waitsOnlyFor("step 1", "user carol")
	late := c.Node(t, "2")
	late.PowerCut(t)
	c.WaitForAgents(t, "down", "2")
	c.MustShell(t, "MUSTER_DATA=$HOME/carol muster status")
	waitsOnlyFor("step 2", "machine 2")

	leader := c.Node(t, c.Leader(t))
	leader.PowerCut(t)
	late.PowerOn(t)
	harness.Eventually(t, "the rotation to finish", func() error { return holds(c.Run(t, "rotate-ca", "--status").Stdout, "the old ones are refused") })
	leader.PowerOn(t)
	c.MustRun(t, "renew-certificate")
	trustsOnly(t, c, adminPapers(t, c).CACert, "0", "1", "2")
	c.WaitForControllers(t, "0", "1", "2")
}
