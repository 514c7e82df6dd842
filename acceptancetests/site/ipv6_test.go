package site

import (
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/maassim"
)

// agentConfig is where an agent has been told to listen.
type agentConfig struct {
	Controller struct {
		Peer netip.AddrPort `json:"peer-address"`
	} `json:"controller"`
}

func (e *estate) agentConfig(t *testing.T, hostname string) (config agentConfig) {
	t.Helper()
	must(t, json.Unmarshal([]byte(read(t, filepath.Join(e.sim.NodeDir(hostname), "agent.json"))), &config))
	return config
}

func TestASiteWithIPv6AndNoInternet(t *testing.T) {
	t.Parallel()
	six := netip.MustParsePrefix("fd94::/64")
	if !onIsland(t, six) {
		return
	}
	inventory := maassim.Inventory{Spaces: map[string]netip.Prefix{"six": six, "four": netip.MustParsePrefix("127.94.2.0/24")}}
	for name, spaces := range map[string]string{"only1": "six", "only2": "six", "both": "four six", "jujus": "six"} {
		inventory.Nodes = append(inventory.Nodes, maassim.Node{Name: name, Cores: 2, Mem: 4096, Spaces: strings.Fields(spaces)})
	}
	e := newEstate(t, maassim.Config{Inventory: inventory, Listen: "[fd94::1]:0"})
	e.deploy(t, maassim.DefaultUser, "jujus")
	c := e.Bootstrap(t, "maas", "prod", "--to", "only1", "--config", "ha-election-timeout=1500ms",
		"--model-default", "enable-os-refresh-update=false", "--model-default", "enable-os-upgrade=false")

	step(t, "a dual-stack controller replicates as the others can", func(t *testing.T) {
		e.MustRun(t, "enable-ha", "--to", "only2,both", "--wait")
		c.WaitForControllers(t, "0", "1", "2")
		for _, hostname := range []string{"only1", "only2", "both"} {
			equal(t, "raft on "+hostname+" is in "+six.String(), six.Contains(e.agentConfig(t, hostname).Controller.Peer.Addr()), true)
		}
		says(t, e.MustRun(t, "subnets").Stdout, "fd94::/64", "ipv6")
		says(t, e.MustRun(t, "show-controller").Stdout, fmt.Sprintf("[%s]:17070", e.node(t, "only2").Addresses[0]))
	})
	step(t, "first boots ask for no package", func(t *testing.T) {
		for _, hostname := range []string{"only1", "only2"} {
			var data map[string]any
			must(t, yaml.Unmarshal([]byte(e.node(t, hostname).UserData), &data))
			equal(t, "what "+hostname+" fetches", fmt.Sprint(data["package_update"], data["package_upgrade"], data["packages"], data["snap"]), "false false <nil> <nil>")
		}
	})
	step(t, "a node is adopted by its address, and hears redirects there", func(t *testing.T) {
		address := e.node(t, "jujus").Addresses[0]
		e.know(t, address.String(), e.hostKey(t, "jujus"))
		adoptedAs(t, e.MustRun(t, "adopt-machine", "jujus"), "jujus")
		harness.Eventually(t, "the redirect port to open", func() error {
			conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", netip.AddrPortFrom(address, 17072).String())
			if err != nil {
				return err
			}
			return conn.Close()
		})
	})
	e.MustRun(t, "destroy-controller", c.Name, "--no-prompt")
}
