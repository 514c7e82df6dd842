//go:build hosts

package hosts_test

import (
	"net"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/hosts"
	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/plugins/plugintest"
)

func TestLXDConformsOverItsSocket(t *testing.T) {
	t.Parallel()
	spec := lxdSpec("default")
	spec.Constraints.Spaces.Include = []string{hosts.AddBridge(t, hosts.IPv4Only).Name}
	plugintest.Run(t, plugintest.Config{Binary: hosts.Binary(t, "muster-provider-lxd"), Cloud: plugins.Cloud{Name: "localhost"}, Spec: spec})
}

func TestLXDConformsOverHTTPS(t *testing.T) {
	p := localLXD(t)
	cloud, revoked := p.delegate("kept"), p.delegate("revoked")
	must(t, p.Revoke(p.ctx, "revoked"))
	silent := cloud
	silent.Endpoint = "https://" + silentAddress(t)
	plugintest.Run(t, plugintest.Config{
		Binary: hosts.Binary(t, "muster-provider-lxd"),
		Cloud:  cloud, Refused: &revoked, Silent: &silent,
		Spec: lxdSpec("default"),
	})
}

func TestManualConforms(t *testing.T) {
	t.Parallel()
	key := hosts.NewKey(t)
	h := enrol(t, key)
	plugintest.Run(t, plugintest.Config{Binary: hosts.Binary(t, "muster-provider-manual"), Cloud: manualCloud(key, h.line, ""), Spec: h.spec()})
}

// silentAddress accepts connections, by its backlog, and never answers.
func silentAddress(t *testing.T) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().String()
}
