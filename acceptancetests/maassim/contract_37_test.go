package maassim_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/muster-ha/muster/acceptancetests/maassim"
)

const installationFailed = "Installation failed (refer to the installation log for more information)."

// annotateAsRecorded gives a node the annotations that the recorded reply shows it with.
func (r *replay) annotateAsRecorded(name string) {
	data, err := json.Marshal(r.Response.Body)
	check(r.t, err)
	text := string(data)
	if !strings.HasPrefix(text, "[") {
		text = "[" + text + "]"
	}
	var pairs []string
	for key, value := range decode[[]struct {
		Annotations map[string]string `json:"workload_annotations"`
	}](r.t, text)[0].Annotations {
		pairs = append(pairs, key+"="+value)
	}
	r.expect(200, r.op(name, "set_workload_annotations"), pairs...)
}

func (r *replay) deployAsRecorded(name, series string) {
	r.allocate("name="+name, "agent_name="+r.Request.Query.Get("agent_name"))
	r.annotateAsRecorded(name)
	r.expect(200, r.op(name, "deploy"), "distro_series="+series)
}

func deployed(name, series string) func(*replay) {
	return func(r *replay) {
		r.deployAsRecorded(name, series)
		r.await(name, maassim.Deployed)
	}
}

func (r *replay) failInstallation() {
	r.expect(200, r.op("w1", "deploy"))
	r.await("w1", maassim.Deployed)
	check(r.t, r.Operator.SetStatus("w1", maassim.Deploying))
	check(r.t, r.Operator.MarkFailed("w1", installationFailed))
}

func allocated(name string) func(*replay) { return func(r *replay) { r.allocate("name=" + name) } }

var preludes37 = map[string]func(*replay){
	"01": anonymous,
	"02": func(r *replay) {
		r.deployAsRecorded("ctl1", "noble")
		eventually(r.t, "ctl1 has its addresses", func() bool { return len(r.node("ctl1").Addresses) > 0 })
		r.expect(200, r.op("old1", "deploy"))
		eventually(r.t, "old1 has its address", func() bool { return len(r.node("old1").Addresses) > 0 })
		check(r.t, r.Operator.FinishDeployment("old1"))
	},
	"03": deployed("bonded", "noble"),
	"04": deployed("w2", "jammy"),
	"05": func(r *replay) {
		deployed("blue1", "noble")(r)
		check(r.t, r.Operator.SetLocked("blue1", true))
	},
	"06": func(r *replay) {
		r.allocate("name=w1", "agent_name="+r.Request.Query.Get("agent_name"))
		r.annotateAsRecorded("w1")
		r.failInstallation()
	},
	"07": func(r *replay) {
		deployed("w2", "jammy")(r)
		r.Operator.SetEraseTime(time.Hour)
		r.expect(200, r.op("w2", "release"), "erase=true")
		check(r.t, r.Operator.MarkFailed("w2", "Failed to erase disks."))
	},
	"10": func(r *replay) {
		r.failInstallation()
		r.release("w1")
		r.failInstallation()
	},
	"11": func(r *replay) {
		// Nothing waits between the release's answer and the recorded request.
		r.deploy("w1")
		r.expect(200, r.op("w1", "release"))
	},
	"12": func(r *replay) {
		deployed("old2", "noble")(r)
		r.expect(200, r.op("old2", "set_workload_annotations"), "muster-claim=c", "muster-adopted=c")
	},
	"13": deployed("blue1", "noble"),
	"14": func(r *replay) {
		deployed("blue1", "noble")(r)
		r.expect(200, r.op("blue1", "mark_broken"), "comment=psu")
		r.authorization = r.as(maassim.AdminUser).signature()
	},
	"15": failing(maassim.BrokenPreseed, allocated("ctl1")),
	"16": failing(maassim.RackDown, allocated("cut-off")),
	"17": failing(maassim.NoAddresses, allocated("bonded")),
	"18": failing(maassim.PowerFault, func(r *replay) { r.deploy("w1") }),
	"19": failing(maassim.DatabaseConflict, func(*replay) {}),
	"22": failing(maassim.ComposeFault, func(*replay) {}),
}

func TestAnswersAs37WasRecorded(t *testing.T) {
	replayAll(t, session{
		name: "recorded-3.7", count: 22, preludes: preludes37, stillDeploying: []string{"02"},
		config: maassim.Config{Version: "3.7.3", Images: []string{"ubuntu/noble", "ubuntu/jammy"}},
		// MAAS's test factory made this site's hardware, and filled these in at random or not at all.
		arbitrary: regexp.MustCompile(`(interface_set\[\d\]|boot_interface)\.(vendor|product|params|tags)$|\.(firmware_version|id_path)$`),
	})
}

func startVersion(t *testing.T, version string, nodes ...maassim.Node) *rig {
	t.Helper()
	inv := inventory(t, "recorded")
	inv.Nodes = append(inv.Nodes, nodes...)
	return start(t, maassim.Config{Inventory: inv, Booter: maassim.NoOpBooter(), Version: version})
}

func TestBefore36ABrokenNodeLosesItsOwnerButNotItsAnnotations(t *testing.T) {
	r := startVersion(t, "3.5.13")
	r.deploy("node-a", "agent_name=a1")
	r.expect(200, r.op("node-a", "set_workload_annotations"), "key=value")
	r.as(maassim.AdminUser).expect(403, r.op("node-a", "mark_broken"))
	r.expect(200, r.op("node-a", "mark_broken"))
	node := r.node("node-a")
	same(t, "owner, agent_name and annotation", []string{node.Owner, node.AgentName, node.Annotations["key"]}, []string{"", "", "value"})
}

func TestFrom36APowerFaultFailsTheDeploymentLater(t *testing.T) {
	r := startVersion(t, "3.7.3")
	r.Faults.Inject(maassim.Fault{Fail: maassim.PowerFault})
	r.expect(200, r.op("node-a", "deploy"))
	r.await("node-a", maassim.FailedDeployment)
}

func TestANodeWithNoDiskIsDeployedToMemory(t *testing.T) {
	r := startVersion(t, "3.7.3", maassim.Node{Name: "diskless", Cores: 1, Mem: 1024, Diskless: true, Spaces: []string{"space-first"}})
	same(t, "with a root disk", r.list("hostname=diskless&storage=root:1"), nil)
	same(t, "the cheapest", r.allocate().Hostname, "diskless")
	same(t, "ephemeral_deploy", decode[map[string]any](t, r.expect(200, r.op("diskless", "deploy")).body)["ephemeral_deploy"], any(true))
}

func TestAfter38ThereAreNoVMHosts(t *testing.T) {
	r := startVersion(t, "4.0.0")
	r.expect(410, "GET vm-hosts/")
	r.expect(409, allocateOp, "zone=default")
	_, hasPod := decode[map[string]any](t, r.expect(200, allocateOp).body)["pod"]
	same(t, "a machine has a pod", hasPod, false)
}
