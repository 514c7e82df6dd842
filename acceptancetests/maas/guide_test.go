package maas

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/maassim"
)

var codeBlock = regexp.MustCompile("(?s)```\\w+\n(.*?)```")

// followGuide does what the MAAS guide says, from the two files to three
// controllers, on nodes with a tag.
func (s *site) followGuide(t *testing.T, tag string) {
	t.Helper()
	guide := strings.NewReplacer(
		"https://maas.example.com:5443/MAAS", s.sim.URL(),
		"-----BEGIN CERTIFICATE-----\n        ...\n        -----END CERTIFICATE-----", strings.ReplaceAll(strings.TrimSpace(s.sim.CACert()), "\n", "\n        "),
		"CONSUMER:TOKEN:SECRET", s.sim.APIKey(maassim.DefaultUser),
		"tags=controller", "tags="+tag,
	).Replace(read(t, filepath.Join("..", "..", "docs", "how-to", "maas.md")))
	block := func(containing string) string {
		for _, match := range codeBlock.FindAllStringSubmatch(guide, -1) {
			if strings.Contains(match[1], containing) {
				return match[1]
			}
		}
		t.Fatalf("the guide has no block with %q", containing)
		return ""
	}
	s.file(t, "clouds.yaml", block("clouds:")+"    config: {"+shortDoubt+", ssh-port: "+s.sim.sshPort(t)+"}\n")
	s.file(t, "credentials.yaml", block("credentials:"))
	for line := range strings.Lines(block("muster add-cloud")) {
		command, ours := strings.CutPrefix(line, "muster ")
		if strings.HasPrefix(command, "bootstrap") {
			command += "--config " + calmElections
		}
		if ours {
			s.MustRun(t, strings.Fields(command)...)
		}
	}
}

func TestExistingNodesAreUsedBeforeAnyIsComposed(t *testing.T) {
	t.Parallel()
	s := simulate(t, maassim.Config{Inventory: inventory(t, "vm-host"), HTTPS: true})

	step(t, "the guide's controllers go to one zone after another", func(t *testing.T) {
		s.followGuide(t, "vm")
		s.WaitForControllers(t, "0", "1", "2")
		s.sim.wantOwned(t, "vm-1", "vm-3", "vm-4")
	})
	step(t, "controllers take zones, a zone or a host", func(t *testing.T) {
		s.remove(t, "1", "2")
		s.waitUntilOffered(t, 3, "vm")
		says(t, s.MustRun(t, "enable-ha", "--constraints", "zones=^default,^zone2", "--dry-run").Stdout, "vm-4", "vm-2")
		s.MustRun(t, "enable-ha", "--to", "vm-3.maas,zone=zone1", "--constraints", "zones=^default", "--wait")
		equal(t, "nodes", strings.Join(s.hostnames(t, "3", "4"), " "), "vm-3 vm-2")
		s.sim.wantOwned(t, "vm-1", "vm-2", "vm-3")
	})
	step(t, "a tag or a host is waited for and never composed", func(t *testing.T) {
		last := s.addMachine(t, "--wait")
		s.sim.wantOwned(t, "vm-1", "vm-2", "vm-3", "vm-4")
		tagged, named := s.addMachine(t, "--constraints", "tags=vm"), s.addMachine(t, "vm-3.maas")
		s.waitUntilSaid(t, "has tag vm", tagged)
		s.waitUntilSaid(t, "vm-3 is Deployed", named)
		s.sim.wantOwned(t, "vm-1", "vm-2", "vm-3", "vm-4")
		s.remove(t, named, last)
		s.waitUntilStarted(t, tagged)
		wantSet(t, "nodes", s.hostnames(t, tagged), "vm-4")
		s.sim.wantOwned(t, "vm-1", "vm-2", "vm-3", "vm-4")
	})
}
