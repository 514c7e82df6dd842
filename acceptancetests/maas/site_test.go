package maas

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/maassim"
)

const (
	controllerName = "prod"
	// calmElections keeps a busy test host from looking like a dead leader.
	calmElections = "ha-election-timeout=1500ms"
	// shortDoubt lets a node be used again soon, should the leader change while
	// it is being released.
	shortDoubt = "request-lifetime: 1s"
)

// site is an operator's client, a simulated MAAS, and the controller on it.
type site struct {
	*harness.Cluster
	sim *simulator
	// revoked are the API keys that MAAS used to accept.
	revoked []string
}

// simulator is the site's MAAS, with the checks that tests make on it.
type simulator struct {
	*maassim.Sim
	// vms is how many VMs the test has given muster cause to compose.
	vms int
}

func inventory(t *testing.T, name string) maassim.Inventory {
	t.Helper()
	read, err := maassim.ReadInventory(filepath.Join("..", "maassim", "testdata", "inventories", name+".yaml"))
	must(t, err)
	// Tests hold a request when they need a machine to be slow.
	read.DeployTime = 0
	return read
}

// simulate starts a MAAS. When the test ends, the controller is destroyed and
// the simulator is asked what muster left behind.
func simulate(t *testing.T, config maassim.Config) *site {
	t.Helper()
	s := &site{Cluster: &harness.Cluster{Sandbox: harness.New(t), Name: controllerName}}
	config.Dir = s.MAASDir()
	sim, err := maassim.Start(context.WithoutCancel(t.Context()), config)
	must(t, err)
	s.sim = &simulator{Sim: sim}
	t.Cleanup(func() { must(t, s.sim.Close()) })
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(s.Run(t, "status", "--format", "yaml"))
			return
		}
		s.checkLogs(t)
		for _, name := range s.Controllers(t) {
			s.MustRun(t, "destroy-controller", name, "--destroy-all-models", "--no-prompt")
		}
		s.sim.wantOwned(t)
	})
	return s
}

// newSite returns a site whose client knows the cloud and the key.
func newSite(t *testing.T, config maassim.Config) *site {
	t.Helper()
	s := simulate(t, config)
	s.MustRun(t, "add-cloud", "maas", "-f", s.sim.CloudsFile(), "--client")
	s.MustRun(t, "add-credential", "maas", "-f", s.sim.CredentialsFile(), "--client")
	return s
}

// sshPort is where the simulator's nodes serve SSH.
func (sim *simulator) sshPort(t *testing.T) string {
	t.Helper()
	_, rest, _ := strings.Cut(read(t, sim.CloudsFile()), "ssh-port: ")
	port, _, _ := strings.Cut(rest, "\n")
	return port
}

func (s *site) shortenDoubt(t *testing.T) {
	t.Helper()
	clouds := strings.Replace(read(t, s.sim.CloudsFile()), "ssh-port:", shortDoubt+"\n            ssh-port:", 1)
	s.MustRun(t, "add-cloud", "maas", "-f", s.file(t, "clouds.yaml", clouds), "--force")
}

func (s *site) bootstrap(t *testing.T, flags ...string) {
	t.Helper()
	s.MustRun(t, append([]string{"bootstrap", "maas", s.Name}, flags...)...)
}

// MustRun also checks that the command kept the API key to itself.
func (s *site) MustRun(t *testing.T, args ...string) harness.Result {
	t.Helper()
	result := s.Cluster.MustRun(t, args...)
	s.wantNoKey(t, fmt.Sprint("the output of ", args), result.Output())
	return result
}

// MustFail also checks that the command kept the API key to itself.
func (s *site) MustFail(t *testing.T, args ...string) harness.Result {
	t.Helper()
	result := s.Cluster.MustFail(t, args...)
	s.wantNoKey(t, fmt.Sprint("the output of ", args), result.Output())
	return result
}

func (s *site) wantNoKey(t *testing.T, where, text string) {
	t.Helper()
	for _, key := range append(slices.Clone(s.revoked), s.sim.APIKey(maassim.DefaultUser)) {
		for part := range strings.SplitSeq(key, ":") {
			if strings.Contains(text, part) {
				t.Errorf("%s holds part of an API key", where)
			}
		}
	}
}

// checkLogs reads the nodes' logs and user data, which a release would wipe.
func (s *site) checkLogs(t *testing.T) {
	t.Helper()
	for _, node := range s.sim.Nodes() {
		s.wantNoKey(t, "the user data of "+node.Hostname, node.UserData)
		s.wantNoKey(t, "the annotations of "+node.Hostname, fmt.Sprint(node.Annotations))
	}
	// Files come and go under a running agent, so errors are passed over.
	must(t, filepath.WalkDir(s.MAASDir(), func(path string, _ fs.DirEntry, _ error) error {
		if strings.HasSuffix(path, ".log") {
			log, _ := os.ReadFile(path)
			s.wantNoKey(t, path, string(log))
			if _, report, found := strings.Cut(string(log), "WARNING: DATA RACE"); found {
				t.Errorf("%s reports a data race:%s", path, report)
			}
		}
		return nil
	}))
}

// wantOwned checks that muster owns exactly these nodes, has composed no VM
// unasked, has left none behind, and has released nothing of anyone else's.
func (sim *simulator) wantOwned(t *testing.T, hostnames ...string) {
	t.Helper()
	var owned []string
	for _, node := range sim.Owned() {
		owned = append(owned, node.Hostname)
	}
	wantSet(t, "nodes owned", owned, hostnames...)
	composed := sim.Composed()
	if len(composed) != sim.vms {
		t.Fatalf("composed %+v; want %d VMs", composed, sim.vms)
	}
	for _, vm := range composed {
		if !vm.Deleted && !slices.Contains(owned, vm.Hostname) {
			t.Fatalf("%s was left behind", vm.Hostname)
		}
	}
	if wrong := sim.MisdirectedReleases(); len(wrong) > 0 {
		t.Fatalf("released what was not muster's: %+v", wrong)
	}
}

func (sim *simulator) node(t *testing.T, hostname string) maassim.NodeState {
	t.Helper()
	node, found := sim.Node(hostname)
	if !found {
		t.Fatalf("MAAS has no node %q", hostname)
	}
	return node
}

// enlist adds a small node with one tag.
func (sim *simulator) enlist(t *testing.T, hostname, tag string, changes ...func(*maassim.Node)) {
	t.Helper()
	node := maassim.Node{Name: hostname, Tags: []string{tag}, Cores: 2, Mem: 4096, Spaces: []string{"space-first"}}
	for _, change := range changes {
		change(&node)
	}
	must(t, sim.Operator.AddNode(node))
}

// file writes a private file in the operator's home, and returns its path.
func (s *site) file(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(s.Home, name)
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (s *site) credentialsFile(t *testing.T, key string) string {
	t.Helper()
	return s.file(t, "credentials.yaml", "credentials:\n  maas:\n    muster:\n      auth-type: oauth1\n      maas-oauth: "+key+"\n")
}
