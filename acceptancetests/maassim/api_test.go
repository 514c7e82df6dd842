package maassim_test

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"github.com/muster-ha/muster/acceptancetests/maassim"
)

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func TestListFilters(t *testing.T) {
	r := startAPI(t, "recorded")
	check(t, r.Operator.AddNode(maassim.Node{
		Name: "arm", Arch: "arm64", Pool: "lab", Cores: 1, Mem: 1024, Spaces: []string{"space-isolated"}, VMHost: "vmhost-zone3",
		Disks: []maassim.Disk{{Size: 20}, {Size: 500, Tags: []string{"big"}}},
	}))
	r.allocate("name=node-b.maas", "agent_name=mine")
	for query, want := range map[string]string{
		"":                                 "node-a node-b node-c node-d arm",
		"agent_name=mine":                  "node-b",
		"agent_name=":                      "node-a node-c node-d arm",
		"owner=muster&status=allocated":    "node-b",
		"tags=juju,vm":                     "node-a",
		"not_tags=juju&not_tags=vm":        "node-d arm",
		"zone=zone2&zone=default":          "node-b node-c arm",
		"not_in_zone=zone1&pool=default":   "node-b node-c",
		"arch=arm64":                       "arm",
		"pool=lab&pod=vmhost-zone3":        "arm",
		"not_pod_type=ipmi":                "arm",
		"id=c8rhrw&id=df34fh&cpu_count=4":  "node-a node-c",
		"storage=root:50(ssd)&mem=8193":    "node-c node-d",
		"storage=root:10,data:400(big)":    "arm",
		"storage=root:400":                 "",
		"interfaces=a:space=2":             "node-a node-d arm",
		"interfaces=a:space=undefined":     "node-d",
		"not_subnets=space:space-isolated": "node-b node-c",

		"interfaces=a:space=space-first%3Bb:space=space-isolated": "node-a node-d",
	} {
		same(t, query, strings.Join(r.list(query), " "), want)
	}
	same(t, "the admin's view", r.as(maassim.AdminUser).list("owner=other"), []string{"node-other"})
	r.expect(404, "GET machines/?interfaces=a:space=-1")
	r.expect(400, "GET machines/?name=node-a")
	r.expect(404, "GET machines")
}

func TestOneOfManyRequestsWinsAMachine(t *testing.T) {
	r := startAPI(t, "recorded")
	codes := make([]int, 4)
	var requests sync.WaitGroup
	for i := range codes {
		requests.Go(func() {
			resp, _ := r.try(allocateOp, "system_id=c8rhrw")
			codes[i] = resp.code
		})
	}
	requests.Wait()
	slices.Sort(codes)
	same(t, "codes", codes, []int{200, 409, 409, 409})
}

func TestAMissComposes(t *testing.T) {
	r := startAPI(t, "inventories/vm-host")
	r.expect(409, allocateOp, "zone=default", "system_id="+r.node("vm-1").SystemID)
	r.expect(409, allocateOp, "cpu_count=65")
	r.expect(409, allocateOp, "not_tags=vm")
	r.expect(500, allocateOp, "system_id=")
	same(t, "composed", r.Composed(), nil)

	kept := r.allocate("zone=default", "tags=vm", "dry_run=true", "mem=9000")
	vm := r.allocate("name=absent", "not_in_zone=default", "interfaces=a:space=space-first", "agent_name=a1")
	same(t, "zone", vm.Zone.Name, "default")
	r.deploy(vm.Hostname)
	r.expect(200, r.op(vm.Hostname, "release"))
	eventually(t, "the VM is deleted", func() bool { _, exists := r.Node(vm.Hostname); return !exists })
	same(t, "composed", r.Composed(), []maassim.Composition{
		{Hostname: kept.Hostname, VMHost: "pod1", ByAllocate: true, DryRun: true},
		{Hostname: vm.Hostname, VMHost: "pod1", ByAllocate: true, AgentName: "a1", Deleted: true},
	})
}

func TestOnlyAdministratorsComposeAndDelete(t *testing.T) {
	r := startAPI(t, "inventories/vm-host")
	admin := r.as(maassim.AdminUser)
	r.expect(403, "POST pods/1/?op=compose")
	admin.expect(404, "POST pods/2/?op=compose")
	admin.expect(400, "POST pods/1/?op=compose", "hostname=../x")
	id := decode[machine](t, admin.expect(200, "POST pods/1/?op=compose", "hostname=made", "zone=2").body).SystemID
	same(t, "zone", r.deploy("made").Zone, "zone1")
	r.release("made")
	r.expect(403, "DELETE machines/"+id+"/")
	admin.expect(204, "DELETE machines/"+id+"/")
	same(t, "composed", r.Composed(), []maassim.Composition{{Hostname: "made", VMHost: "pod1", Deleted: true}})
}

func TestVersionChangesBehaviour(t *testing.T) {
	version := func(v string) *rig {
		return start(t, maassim.Config{Inventory: inventory(t, "inventories/vm-host"), Booter: maassim.NoOpBooter(), Version: v})
	}
	old, recent := version("3.2.11"), version("3.7.3")
	old.allocate("system_id=zzzzzz")
	same(t, "VMs composed for a system_id", len(old.Composed()), 1)
	old.expect(400, old.op("vm-1", "deploy"), "distro_series=24.04")
	same(t, "series", recent.deploy("vm-1", "distro_series=ubuntu/24.04").Series, "noble")
	same(t, "version", decode[struct{ Version string }](t, recent.expect(200, "GET version/").body).Version, "3.7.3")
}

func TestAgentNameLastsUntilReleasingBegins(t *testing.T) {
	r := startAPI(t, "inventories/failed-deployment")
	r.allocate("tags=storage", "agent_name=first")
	r.expect(200, r.op("flaky", "deploy"), "agent_name=ignored")
	r.await("flaky", maassim.FailedDeployment)
	r.Operator.SetEraseTime(time.Hour)
	r.expect(200, r.op("flaky", "release"))
	same(t, "while erasing", r.list("agent_name=first&status=disk_erasing"), []string{"flaky"})
	r.Operator.SetEraseTime(0)
	same(t, "agent_name", r.await("flaky", maassim.Ready).AgentName, "")

	same(t, "agent_name given to deploy", r.deploy("flaky", "agent_name=second").AgentName, "second")
	r.expect(500, r.op("flaky", "set_workload_annotations"), "bad key=1")
	r.expect(200, r.op("flaky", "set_workload_annotations"), "mark=1")
	resume := r.Operator.StallReleases(maassim.Releasing)
	r.expect(200, r.op("flaky", "release"))
	same(t, "while releasing", r.list("agent_name=second"), nil)
	same(t, "annotations", r.node("flaky").Annotations, map[string]string{"mark": "1"})
	resume()
	same(t, "annotations", r.await("flaky", maassim.Ready).Annotations, map[string]string{})
}

func TestAbortAndMarkBroken(t *testing.T) {
	inv := inventory(t, "recorded")
	inv.DeployTime = time.Hour
	r := start(t, maassim.Config{Inventory: inv, Booter: maassim.NoOpBooter()})
	r.expect(200, r.op("node-a", "deploy"), "agent_name=a1")
	r.expect(200, r.op("node-a", "abort"))
	same(t, "after abort", r.list("status=allocated&agent_name=a1"), []string{"node-a"})
	r.expect(200, r.op("node-a", "mark_broken"))
	same(t, "after mark_broken", r.list("status=broken&agent_name="), []string{"node-a"})
	same(t, "held", len(r.Owned()), 0)
	r.expect(403, r.op("node-a", "mark_fixed"))
	r.as(maassim.AdminUser).expect(200, r.op("node-a", "mark_fixed"))
	same(t, "status", r.node("node-a").Status, maassim.Ready)
}

func TestClientFilesLeadToAPrivateHTTPSServer(t *testing.T) {
	r := start(t, maassim.Config{Inventory: inventory(t, "inventories/three-nodes"), HTTPS: true})
	var files struct {
		Clouds map[string]struct {
			Type, Endpoint string
			CACertificates []string `yaml:"ca-certificates"`
			Config         map[string]int
		}
		Credentials map[string]map[string]map[string]string
	}
	for _, path := range []string{r.CloudsFile(), r.CredentialsFile()} {
		data, err := os.ReadFile(path)
		check(t, err)
		check(t, yaml.Unmarshal(data, &files))
		info, err := os.Stat(path)
		check(t, err)
		same(t, "mode", info.Mode(), 0o600)
	}
	cloud := files.Clouds["maas"]
	same(t, "cloud", []string{cloud.Type, cloud.Endpoint}, []string{"maas", r.URL()})
	same(t, "config", cloud.Config, map[string]int{"ssh-port": sshPort})
	same(t, "credential", files.Credentials["maas"]["muster"], map[string]string{"auth-type": "oauth1", "maas-oauth": r.APIKey(r.user)})

	if _, err := r.try("GET zones/"); err == nil {
		t.Fatal("a client without the CA trusted the server")
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(cloud.CACertificates[0]))
	r.client.Transport.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: roots}
	r.expect(200, "GET zones/")
}

func TestSignatures(t *testing.T) {
	r := startAPI(t, "recorded")
	key := r.APIKey(r.user)
	for authorization, want := range map[string]int{
		sign(key, "future", time.Now().Add(time.Hour)):     200,
		sign(key, "old", time.Now().Add(-302*time.Second)): 401,
		sign(key+"x", "secret", time.Now()):                401,
	} {
		resp, err := r.send(authorization, "GET", "zones/", nil)
		check(t, err)
		same(t, resp.body, resp.code, want)
	}
}
