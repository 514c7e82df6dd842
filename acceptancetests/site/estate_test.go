package site

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/maassim"
)

const jujuAgentName = "6c0c8c5e-juju-model"

var jujuOwnerData = map[string]string{"juju-controller-uuid": "b1f7", "juju-model-uuid": "6c0c"}

// estate is a MAAS where Juju has been at work, and its operator's account.
type estate struct {
	*harness.Sandbox
	sim *maassim.Sim
	// key is the operator's, as in authorized_keys.
	key string
}

func newEstate(t *testing.T, config maassim.Config) *estate {
	t.Helper()
	e := &estate{Sandbox: harness.New(t)}
	e.sim = simulate(t, e.Sandbox, config)
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	block, err := ssh.MarshalPrivateKey(private, "")
	must(t, err)
	key, err := ssh.NewPublicKey(public)
	must(t, err)
	e.key = strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
	must(t, os.Mkdir(filepath.Join(e.Home, ".ssh"), 0o700))
	must(t, os.WriteFile(filepath.Join(e.Home, ".ssh", "id_ed25519"), pem.EncodeToMemory(block), 0o600))
	return e
}

// deploy has Juju deploy nodes, which let the operator in.
func (e *estate) deploy(t *testing.T, user maassim.User, hostnames ...string) {
	t.Helper()
	for _, hostname := range hostnames {
		must(t, e.sim.Operator.Deploy(hostname, maassim.Tenant{
			User: user, AgentName: jujuAgentName, Annotations: jujuOwnerData,
			UserData: fmt.Sprintf("#cloud-config\nssh_authorized_keys: [%q]\n", e.key),
		}))
		harness.Eventually(t, hostname+" to be deployed", func() error {
			if status := e.node(t, hostname).Status; status != maassim.Deployed {
				return fmt.Errorf("it is %s", status)
			}
			return nil
		})
	}
}

// know puts a key in known_hosts under a name.
func (e *estate) know(t *testing.T, name, key string) {
	t.Helper()
	file, err := os.OpenFile(filepath.Join(e.Home, ".ssh", "known_hosts"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(t, err)
	_, err = fmt.Fprintf(file, "[%s]:%d %s\n", name, maassim.SSHPort, strings.TrimSpace(key))
	must(t, errors.Join(err, file.Close()))
}

func (e *estate) hostKey(t *testing.T, hostname string) string {
	t.Helper()
	return read(t, filepath.Join(e.sim.NodeRoot(hostname), "etc/ssh/ssh_host_ed25519_key.pub"))
}

func (e *estate) node(t *testing.T, hostname string) maassim.NodeState {
	t.Helper()
	node, found := e.sim.Node(hostname)
	equal(t, "MAAS has "+hostname, found, true)
	return node
}

// wantJujus checks that nodes are still in their first deployment, with all
// that Juju knows them by, and with muster's mark or without.
func (e *estate) wantJujus(t *testing.T, marked bool, hostnames ...string) {
	t.Helper()
	for _, hostname := range hostnames {
		node := e.node(t, hostname)
		_, hasMark := node.Annotations["muster-cluster"]
		maps.DeleteFunc(node.Annotations, func(key, _ string) bool { return marked && strings.HasPrefix(key, "muster-") })
		if node.Status != maassim.Deployed || node.Deployments != 1 || node.AgentName != jujuAgentName ||
			!maps.Equal(node.Annotations, jujuOwnerData) || hasMark != marked {
			t.Fatalf("%s is %+v; want it as Juju left it (marked: %t)", hostname, e.node(t, hostname), marked)
		}
	}
}

// awaitUninstalled waits until nodes have nothing left of an agent.
func (e *estate) awaitUninstalled(t *testing.T, hostnames ...string) {
	t.Helper()
	for _, hostname := range hostnames {
		root := e.sim.NodeRoot(hostname)
		harness.Eventually(t, hostname+" to be rid of its agent", func() error {
			for _, path := range []string{
				e.sim.NodeDir(hostname), root + "/etc/systemd/system/musterd.service", root + "/etc/systemd/system/multi-user.target.wants/musterd.service",
			} {
				if _, err := os.Lstat(path); err == nil {
					return fmt.Errorf("it has %s", path)
				}
			}
			return nil
		})
		equal(t, "the keys of "+hostname, strings.TrimSpace(read(t, root+"/home/ubuntu/.ssh/authorized_keys")), e.key)
	}
}
