package upgrade

import (
	"bytes"
	"debug/elf"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

func TestEachMachineIsHandedTheAgentForItsArchitecture(t *testing.T) {
	t.Parallel()
	sandbox, dir, format := harness.New(t), t.TempDir(), presentFormat(t)
	version, _, _ := strings.Cut(sandbox.MustRun(t, "version").Stdout, "-linux-")
	// The first controller has to run here, and the other two nodes must not.
	inventory, arm := must(os.ReadFile("testdata/arches.yaml"))(t), architecture{"arm64", elf.EM_AARCH64}
	if runtime.GOARCH == arm.name {
		arm = architecture{"amd64", elf.EM_X86_64}
		inventory = []byte(strings.NewReplacer("amd64", "arm64", "arm64", "amd64").Replace(string(inventory)))
	}
	power := architecture{"ppc64el", elf.EM_PPC64}
	check(t, os.WriteFile(filepath.Join(dir, "inventory.yaml"), inventory, 0o600))
	maas := sandbox.StartMAAS(t, filepath.Join(dir, "inventory.yaml"))
	sandbox.MustRun(t, "add-cloud", "maas", filepath.Join(maas, "clouds.yaml"))
	sandbox.MustRun(t, "add-credential", "maas", "-f", filepath.Join(maas, "credentials.yaml"))
	agent := func(t *testing.T, a architecture, version string) []byte {
		return stamped(headerOnly(t, a.machine), version, format)
	}
	archive := func(t *testing.T, a architecture, version string) string {
		return writeArchive(t, dir, "muster-"+version+"-linux-"+a.name, map[string][]byte{
			"musterd": agent(t, a, version), "muster-provider-maas": headerOnly(t, a.machine),
		})
	}

	says(t, sandbox.MustFail(t, "bootstrap", "maas", "site", "--agent-archive", archive(t, arm, "998.0.0")).Stderr, "is release 998.0.0")
	c := sandbox.Bootstrap(t, "maas", "site", "--agent-archive", archive(t, arm, version), "--to", "intel", "--config", "provisioning-retries=0")
	wantAgent := func(t *testing.T, hostname string, a architecture) {
		c.MustRun(t, "add-machine", "--constraints", "arch="+a.name)
		harness.Eventually(t, hostname+" to fetch its agent", func() error {
			fetched, err := os.ReadFile(filepath.Join(c.MAASNode(hostname).Dir, "musterd"))
			if err == nil && !bytes.Equal(fetched, agent(t, a, version)) {
				return errors.New("it has another")
			}
			return err
		})
		// A controller of that architecture would run its own plugin.
		says(t, c.MustRun(t, "plugins").Stdout, digestOf(headerOnly(t, a.machine)))
	}
	step(t, "from bootstrap", func(t *testing.T) { wantAgent(t, "arm", arm) })
	step(t, "or added later, with no restart", func(t *testing.T) {
		says(t, c.MustFail(t, "add-machine", "--constraints", "arch="+power.name).Stderr, "no agent for "+power.name)
		added := c.MustRun(t, "upgrade-controller", archive(t, power, version), "-y").Stderr
		if says(t, added, "will add the agent for "+power.name); strings.Contains(added, "restart") {
			t.Errorf("it said:\n%s", added)
		}
		wantAgent(t, "power", power)
	})
	step(t, "an upgrade must bring every architecture in use", func(t *testing.T) {
		says(t, c.MustFail(t, "upgrade-controller", archive(t, arm, "998.0.0"), "-y").Stderr, runtime.GOARCH, "give that archive of 998.0.0 too")
	})
}

type architecture struct {
	name    string
	machine elf.Machine
}
