package maas

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/maassim"
)

// fleet is a site whose current model is made from files.
type fleet struct{ *site }

func (f fleet) apply(t *testing.T, machines string, flags ...string) harness.Result {
	t.Helper()
	return f.Run(t, append([]string{"apply", f.file(t, "fleet.yaml", "machines:\n"+machines)}, flags...)...)
}

func exits(t *testing.T, code int, result harness.Result, parts ...string) {
	t.Helper()
	if result.Code != code {
		t.Fatalf("want exit status %d:\n%s", code, result)
	}
	says(t, strings.Join(strings.Fields(result.Output()), " "), parts...)
}

// waitFor waits until each machine of a model is as wanted: "label@hostname" once it has started,
// and "label waits" if the rule of one for each zone keeps it from a node.
func (f fleet) waitFor(t *testing.T, model string, want ...string) {
	t.Helper()
	slices.Sort(want)
	f.WaitForModel(t, model, fmt.Sprint(want), func(status harness.Status) error {
		var got []string
		for _, m := range status.Machines {
			state := m.Label + " is on its way"
			if strings.Contains(m.Instance.Message+m.Agent.Message, "one machine for each zone") {
				state = m.Label + " waits"
			} else if m.Agent.Current == "started" {
				state = m.Label + "@" + machine{Machine: m}.hostname()
			}
			got = append(got, state)
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			return fmt.Errorf("the machines are %q", got)
		}
		return nil
	})
}

func TestAFleetFileDescribesASite(t *testing.T) {
	t.Parallel()
	f := fleet{newSite(t, maassim.Config{Inventory: inventory(t, "three-nodes")})}
	for _, node := range [][4]string{
		{"w1", "web", "a", "default"}, {"w2", "web", "b", "default"}, {"w3", "web", "c", "default"},
		{"s1", "disk", "a", "storage"}, {"s2", "disk", "b", "storage"}, {"s3", "disk", "b", "storage"}, {"other", "disk", "c", "default"},
	} {
		f.sim.enlist(t, node[0], node[1], func(n *maassim.Node) { n.Zone, n.Pool = node[2], node[3] })
	}
	f.bootstrap(t, "--to", "node-a", "--config", calmElections)
	f.MustRun(t, "add-model", "shop")
	f.MustRun(t, "model-config", "cloudinit-userdata={packages: [jq]}")
	const (
		secret = "hunter2"
		ceph   = "  ceph: {count: 3, constraints: tags=disk, pool: storage, one-per-zone: true,\n" +
			"    user-data: {packages: [smartmontools], write_files: [{path: /etc/motd, content: " + secret + "}]}}\n"
	)

	step(t, "a dry run checks capacity for the whole plan", func(t *testing.T) {
		exits(t, 1, f.apply(t, "  ceph: {count: 50, pool: storage}\n", "--dry-run"), "ceph is short by 47 (of 50 needed)")
		exits(t, 1, f.apply(t, "  a: {count: 2, constraints: tags=web}\n  b: {count: 2, constraints: tags=web}\n", "--dry-run"), "b is short by 1 (of 2 needed)")
		exits(t, 1, f.apply(t, ceph, "--dry-run"), "ceph is short by 1", "zone b has machine")
		fits := "  a: {count: 2, constraints: tags=web}\n  b: {placement: [w1]}\n"
		exits(t, 0, f.apply(t, fits, "--dry-run"), "machine 2 would take w1")
		exits(t, 3, f.apply(t, fits, "--dry-run", "--fail-on-drift"), "differs from the file")
		f.sim.wantOwned(t, "node-a")
	})

	var second string
	step(t, "machines keep to their pool and to one zone each, and get their user data", func(t *testing.T) {
		exits(t, 0, f.apply(t, ceph+"  web: {placement: [w1, zone=b], constraints: tags=web}\n"))
		harness.Eventually(t, "a node of zone b to be taken", func() error {
			for _, node := range f.sim.Owned() {
				if node.Hostname == "s2" || node.Hostname == "s3" {
					second = node.Hostname
					return nil
				}
			}
			return fmt.Errorf("muster owns %d nodes", len(f.sim.Owned()))
		})
		f.waitFor(t, "shop", "ceph@s1", "ceph@"+second, "ceph waits", "web@w1", "web@w2")
		wantSet(t, "packages of ceph", f.sim.userDataOf(t, "s1").Packages, "curl", "jq", "smartmontools")
		wantSet(t, "packages of web", f.sim.userDataOf(t, "w1").Packages, "curl", "jq")
		exits(t, 1, f.apply(t, ceph, "--dry-run"), "ceph is short by 1 (of 1 needed)")
		if audit := f.MustRun(t, "audit-log", "--format", "json").Stdout; strings.Contains(audit, secret) || !strings.Contains(audit, "ceph=storage") {
			t.Errorf("the audit log must have the pool, and not the user data:\n%s", audit)
		}
	})

	loose := strings.Replace(ceph, "one-per-zone: true", "one-per-zone: false", 1)
	storage := []string{"ceph@s1", "ceph@s2", "ceph@s3"}
	step(t, "the order of a list means nothing, and lifting the rule ends the wait", func(t *testing.T) {
		exits(t, 0, f.apply(t, ceph+"  web: {placement: [w2, zone=a], constraints: tags=web}\n", "--prune"), "nothing to change")
		exits(t, 0, f.apply(t, loose), "changes one-per-zone")
		f.waitFor(t, "shop", append(storage, "web@w1", "web@w2")...)
	})

	step(t, "a rename keeps the machines, and pruning takes the one whose entry went", func(t *testing.T) {
		exits(t, 1, f.apply(t, loose+"  front: {placement: [w1, w2]}\n", "--prune"), `add "renamed-from: web" to front`, "aborted")
		renamed := loose + "  front: {placement: [w1, w2], renamed-from: web}\n"
		exits(t, 0, f.apply(t, renamed, "--prune"), "label front was web")
		exits(t, 0, f.apply(t, renamed, "--dry-run", "--fail-on-drift"), "nothing to change")
		exits(t, 0, f.apply(t, strings.Replace(renamed, "w1, ", "", 1), "--prune", "--no-prompt", "--wait"))
		f.sim.wantOwned(t, "node-a", "s1", "s2", "s3", "w2")
	})

	f.addMachine(t, "w3", "--wait")
	exported := f.file(t, "exported.yaml", "")
	step(t, "an export changes nothing, and a reader learns no secret", func(t *testing.T) {
		f.MustRun(t, "export-fleet", "--pin-nodes", "--filename", exported)
		exits(t, 0, f.Run(t, "apply", exported, "--prune"), "nothing to change")
		reader := harness.New(t)
		exits(t, 0, reader.RunWithInput(t, f.MustRun(t, "add-user", "auditor").Stdout, "register"), "read access")
		defer reader.MustRun(t, "unregister", controllerName, "--no-prompt")
		exits(t, 0, reader.Run(t, "apply", "-m", "shop", exported, "--dry-run", "--fail-on-drift"), "not compared")
		exits(t, 1, reader.Run(t, "apply", "-m", "shop", exported))
		seen := reader.MustRun(t, "export-fleet", "-m", "shop").Stdout
		equal(t, "a reader sees the secret", strings.Contains(seen, secret), false)
		exits(t, 0, f.Run(t, "apply", f.file(t, "seen.yaml", seen), "--dry-run", "--fail-on-drift"), "nothing to change")
	})

	step(t, "other user data is drift, and wipes nothing", func(t *testing.T) {
		changed := f.file(t, "changed.yaml", strings.Replace(read(t, exported), "smartmontools", "lvm2", 1))
		exits(t, 0, f.Run(t, "apply", changed), "changes user-data")
		exits(t, 3, f.Run(t, "apply", changed, "--dry-run", "--fail-on-drift"), "booted with other user data")
		wantSet(t, "packages", f.sim.userDataOf(t, "s1").Packages, "curl", "jq", "smartmontools")
		f.MustRun(t, "reprovision-machine", "s1", "--no-prompt", "--wait")
		wantSet(t, "packages after reprovisioning", f.sim.userDataOf(t, "s1").Packages, "curl", "jq", "lvm2")
	})

	step(t, "an export rebuilds the site", func(t *testing.T) {
		f.MustRun(t, "destroy-model", "shop", "--no-prompt")
		f.MustRun(t, "add-model", "again")
		exits(t, 0, f.Run(t, "apply", exported, "--wait"))
		f.waitFor(t, "again", append(storage, "front@w2", "@w3")...)
		wantSet(t, "packages", f.sim.userDataOf(t, "s3").Packages, "curl", "smartmontools")
		exits(t, 0, f.Run(t, "apply", exported, "--dry-run", "--fail-on-drift"), "nothing to change")
	})
}
