//go:build hosts

package hosts_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/balanced"
	"github.com/muster-ha/muster/acceptancetests/hosts"
)

// The scripts take times from when processes began, in ticks since the kernel started. All containers share that clock.
const (
	noteBefore = `cut -d' ' -f22 /proc/self/stat >/root/before`
	noteCheck  = `cut -d' ' -f22 /proc/self/stat >/root/check`
	readTimes  = `cat /root/before; cut -d' ' -f22 /proc/1/stat; cat /root/check`
	// countBoots asks the journal, which outlasts a boot.
	countBoots = `journalctl --quiet --field _BOOT_ID | wc -l`
	readBootID = `cat /proc/sys/kernel/random/boot_id`
)

// turn is a machine's reboot, as its own system saw it.
type turn struct {
	machine string
	// When --before ran, when the present init began, and when --check last ran.
	before, booted, check int
}

// checkRollingReboots reboots three web units and then three controllers, under traffic.
// Each unit has a machine to itself, so the balancer has no backend that stays up throughout.
func checkRollingReboots(t *testing.T, c hosts.Cluster, site balanced.Site, units ...string) {
	t.Helper()
	status := c.WaitForControllers(t, "0", "1", "2")
	machines := []string{"0", "1", "2"}
	for _, unit := range units {
		machines = append(machines, status.Unit(unit).Machine)
	}
	containers, boots := map[string]hosts.Container{}, map[string]string{}
	for _, id := range machines {
		containers[id] = c.Container(t, id)
		boots[id] = containers[id].Exec(t, countBoots)
		equal(t, status.Machines[id].BootID, containers[id].Exec(t, readBootID))
	}

	var leader string
	site.UnderTraffic(t, func() {
		site.Change(t, "reboot", "hello", "--before", noteBefore, "--check", `curl -fsS "$(hostname -I | cut -d' ' -f1):8420" && `+noteCheck)
		leader = c.Leader(t)
		// Naming the leader first shows that the order is not merely the one given.
		site.Change(t, "reboot", leader, "controller", "--before", noteBefore, "--check", noteCheck)
	})

	after := c.WaitForControllers(t, "0", "1", "2")
	var turns []turn
	for id, container := range containers {
		equal(t, after.Machines[id].BootID, container.Exec(t, readBootID))
		if after.Machines[id].BootID == status.Machines[id].BootID {
			t.Errorf("machine %s still has the boot id %s", id, after.Machines[id].BootID)
		}
		if more := container.Exec(t, `echo $(($(`+countBoots+`) - $1))`, boots[id]); more != "1" {
			t.Errorf("machine %s booted %s times, want once", id, more)
		}
		seen := turn{machine: id}
		_, err := fmt.Sscan(container.Exec(t, readTimes), &seen.before, &seen.booted, &seen.check)
		must(t, err)
		turns = append(turns, seen)
	}
	slices.SortFunc(turns, func(a, b turn) int { return cmp.Compare(a.before, b.before) })
	var times []int
	for _, seen := range turns {
		times = append(times, seen.before, seen.booted, seen.check)
	}
	if !slices.IsSorted(times) {
		t.Errorf("each init should have begun within its machine's turn, and no turns should overlap: %+v", turns)
	}
	if last := turns[len(turns)-1].machine; last != leader {
		t.Errorf("machine %s went last, but %s was the leader", last, leader)
	}
	site.Check(t, units...)
}

// checkHostReboot reboots a host that has one container, whose unit must be serving when the command ends.
func checkHostReboot(t *testing.T, c hosts.Cluster, site balanced.Site, id string) {
	t.Helper()
	host := c.Container(t, id)
	bootIDs := func() []string {
		machine := c.Status(t).Machines[id]
		shown := []string{machine.BootID, machine.Containers[id+"/lxd/0"].BootID}
		equal(t, strings.Join(shown, "\n"), host.Exec(t, readBootID+`; lxc exec "$(lxc list -cn -fcsv)" -- `+readBootID))
		return shown
	}
	before := bootIDs()
	site.Change(t, "reboot", id)
	for _, boot := range bootIDs() {
		if slices.Contains(before, boot) {
			t.Errorf("the boot id %s has not changed", boot)
		}
	}
}
