package records

import (
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

// A tunnel copies bytes, and may never look at its context. The cloud local has no SSH servers.
func TestRemovalEndsATunnel(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	maas := s.StartMAAS(t, filepath.Join("testdata", "one-node.yaml"))
	s.MustRun(t, "add-cloud", "maas", "-f", filepath.Join(maas, "clouds.yaml"), "--client")
	s.MustRun(t, "add-credential", "maas", "-f", filepath.Join(maas, "credentials.yaml"), "--client")
	s.Bootstrap(t, "maas", "site")
	alice := newLaptop(t)
	succeeded(t, alice.register(t, s.MustRun(t, "add-user", "alice", "--access", "admin").Stdout))

	tunnel := alice.command(t, "muster", "ssh-tunnel", "0")
	// Its input stays open until it has ended.
	if _, err := tunnel.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	tunnel.start(t).stdout.await(t, "SSH-2.0")
	s.MustRun(t, "remove-user", "alice", "--no-prompt")
	failed(t, tunnel.result(), "has been revoked")
	succeeded(t, s.Run(t, "audit-log", "--action", "ssh"), "alice  ssh")

	// A machine that hangs up, here on a greeting that is not SSH's, is no failure.
	tunnel = laptop{s.Home, s.Data}.command(t, "muster", "ssh-tunnel", "0")
	input, err := tunnel.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	tunnel.start(t).stdout.await(t, "SSH-2.0")
	if _, err := io.WriteString(input, strings.Repeat("hello", 200)); err != nil {
		t.Fatal(err)
	}
	succeeded(t, tunnel.result())
}
