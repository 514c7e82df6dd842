package trust

import (
	"crypto/tls"
	"io"
	"os"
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
}
