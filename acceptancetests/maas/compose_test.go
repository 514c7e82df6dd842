package maas

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ha/muster/acceptancetests/maassim"
)

func TestVMsAreComposedOnlyAsALastResort(t *testing.T) {
	t.Parallel()
	hardware := inventory(t, "vm-host")
	spaces := []string{"space-first"}
	hardware.VMHosts = append(hardware.VMHosts,
		maassim.VMHost{Name: "pod2", Zone: "zone2", Cores: 64, Mem: 262144, Spaces: spaces},
		maassim.VMHost{Name: "faulty", Zone: "zone4", Cores: 64, Mem: 262144, Spaces: spaces, FailDeploys: 1})
	hardware.Nodes[1].VMHost = "pod1"
	s := newSite(t, maassim.Config{Inventory: hardware})
	s.bootstrap(t, "--to", "vm-3.maas")

	step(t, "maas-compose=never waits", func(t *testing.T) {
		s.MustRun(t, "model-config", "maas-compose=never")
		id := s.addMachine(t, "--constraints", "cores=4")
		s.waitUntilSaid(t, "3 nodes ready; none of those has 4 or more cores", id)
		s.remove(t, id)
		s.sim.wantOwned(t, "vm-3")
	})
	step(t, "removal deletes a composed VM and returns an existing one", func(t *testing.T) {
		existing := s.addMachine(t, "--constraints", "virt-type=virtual-machine", "--wait")
		s.sim.wantOwned(t, "vm-3", "vm-2")
		composed := s.addMachine(t, "--constraints", "virt-type=virtual-machine zones=^zone4", "--wait")
		s.sim.vms++
		s.sim.wantOwned(t, "vm-3", "vm-2", s.machine(t, composed).hostname())
		s.remove(t, existing, composed)
		equal(t, "the existing VM", s.sim.node(t, "vm-2").Status, maassim.Ready)
		s.sim.wantOwned(t, "vm-3")
	})
	step(t, "VMs are spread over hosts and are in their hosts' zones", func(t *testing.T) {
		s.MustRun(t, "model-config", "--reset", "maas-compose")
		ids := s.addMachines(t, "-n", "2", "--constraints", "cores=4 mem=6G zones=default,zone2", "--wait")
		s.sim.vms += 2
		zones, hosts := map[string]string{"pod1": "default", "pod2": "zone2"}, map[string]int{}
		for _, id := range ids {
			m := s.machine(t, id)
			vm := s.sim.node(t, m.hostname())
			hosts[vm.VMHost]++
			equal(t, "the zone that MAAS records", vm.Zone, "default")
			says(t, m.Hardware, "cores=4", "mem=6144M", "availability-zone="+zones[vm.VMHost])
		}
		equal(t, "hosts used", len(hosts), 2)
		s.remove(t, ids...)
		s.sim.wantOwned(t, "vm-3")
	})
	step(t, "the VM of a failed attempt is deleted", func(t *testing.T) {
		m := s.machine(t, s.addMachine(t, "zone=zone4", "--wait"))
		s.sim.vms += 2
		equal(t, "attempts", len(m.Attempts), 2)
		s.sim.wantOwned(t, "vm-3", m.hostname())
	})
	kept := s.sim.Composed()[s.sim.vms-1].Hostname

	step(t, "the plugin dies just after an allocation", func(t *testing.T) {
		for vms, constraints := range []string{"tags=vm", "cores=4 zones=zone2"} {
			unanswered := s.sim.Faults.Hold(allocate)
			id := s.addMachine(t, "--constraints", constraints)
			taken := reached(t, unanswered).Node
			s.sim.vms += vms
			must(t, syscall.Kill(s.sim.pluginOn(t, "vm-3"), syscall.SIGKILL))
			unanswered.Resume()
			s.waitUntilStarted(t, id)
			equal(t, "attempts", s.machine(t, id).history(), taken+" succeeded")
			s.sim.wantOwned(t, "vm-3", kept, taken)
			s.remove(t, id)
		}
	})
	step(t, "a node outside the zone or without the tag is given back", func(t *testing.T) {
		s.sim.enlist(t, "stray", "other")
		s.MustRun(t, "model-config", "provisioning-retries=0")
		for constraints, reason := range map[string]string{"zones=zone3": "zone default", "tags=vm": "tag"} {
			s.sim.Faults.Inject(maassim.Fault{Match: allocate, Substitute: "stray"})
			id := s.addMachine(t, "--constraints", constraints)
			s.waitForFailure(t, id)
			says(t, s.machine(t, id).Instance.Message, "stray", reason)
			s.sim.waitUntilReady(t, "stray")
			equal(t, "deployments", s.sim.node(t, "stray").Deployments, 0)
			s.remove(t, id)
		}
		s.sim.wantOwned(t, "vm-3", kept)
	})
	step(t, "removal shows a disk erase or an unknown state and completes", func(t *testing.T) {
		id := s.addMachine(t, "vm-4.maas", "--wait")
		s.sim.Operator.SetEraseTime(time.Hour)
		defer s.sim.Operator.SetEraseTime(0)
		s.MustRun(t, "remove-machine", id, "--no-prompt")
		s.waitUntilSaid(t, "Disk erasing", id)
		must(t, s.sim.Operator.SetStatus("vm-4", 99))
		s.waitUntilSaid(t, "status 99", id)
		must(t, s.sim.Operator.SetStatus("vm-4", maassim.Ready))
		s.waitUntilGone(t, id)
		s.sim.wantOwned(t, "vm-3", kept)
	})
}

// pluginOn returns the pid of the provider that a node's agent is running.
func (sim *simulator) pluginOn(t *testing.T, hostname string) int {
	t.Helper()
	dir := sim.NodeDir(hostname)
	agent := strings.TrimSpace(read(t, filepath.Join(dir, "musterd.pid")))
	processes, err := filepath.Glob("/proc/[0-9]*")
	must(t, err)
	for _, process := range processes {
		// These are empty for a process that has ended or is another user'sim.
		program, _ := os.Readlink(filepath.Join(process, "exe"))
		status, _ := os.ReadFile(filepath.Join(process, "status"))
		if strings.HasPrefix(program, dir+"/") && strings.Contains(string(status), fmt.Sprintf("PPid:\t%s\n", agent)) {
			pid, err := strconv.Atoi(filepath.Base(process))
			must(t, err)
			return pid
		}
	}
	t.Fatalf("the agent on %s runs no plugin", hostname)
	return 0
}
