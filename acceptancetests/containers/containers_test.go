package containers

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"connectrpc.com/connect"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

func wantText(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Fatalf("want %q in:\n%s", want, got)
		}
	}
}

func container(t *testing.T, c *harness.Cluster, id string) harness.Machine {
	t.Helper()
	host, _, _ := strings.Cut(id, "/")
	found, nested := c.Status(t).Machines[host].Containers[id]
	if !nested {
		t.Fatalf("status does not show %s under its host", id)
	}
	return found
}

func TestContainersThroughTheirLife(t *testing.T) {
	c := bootstrap(t)
	noImage := filepath.Join(c.Data, "local", noImageFile)
	write(t, noImage, "")
	wantText(t, c.MustFail(t, "add-machine", "lxd", "--wait").Output(), "created machine 1", "created container 1/lxd/0", "there is no image")
	if err := os.Remove(noImage); err != nil {
		t.Fatal(err)
	}
	c.MustRun(t, "retry-provisioning", "1/lxd/0", "--wait")
	c.MustRun(t, "add-machine", "lxd:1", "-n", "2", "--wait")
	checkAFailureIsRetriedUnasked(t, c)
	wantText(t, c.MustRun(t, "exec", "--all", "echo $MUSTER_MACHINE_ID").Stdout, "0/lxd/0: 0/lxd/0\n", "1/lxd/2: 1/lxd/2\n", "1: 1\n")
	wantText(t, c.MustFail(t, "power-cycle", "1/lxd/0", "--no-prompt").Output(), "is a container, and has no power of its own")
	nodes := map[string]harness.Node{"1": c.Node(t, "1")}
	for _, id := range []string{"0/lxd/0", "1/lxd/0", "1/lxd/1", "1/lxd/2"} {
		nodes[id] = c.Instance(container(t, c, id).InstanceID)
	}
	wantGone := func(ids ...string) {
		t.Helper()
		for _, id := range ids {
			if nodes[id].Exists() {
				t.Fatalf("the instance of %s is still there", id)
			}
		}
	}
	checkHostsKeepToTheirOwn(t, nodes["1"], nodes["0/lxd/0"])

	wantText(t, c.MustFail(t, "remove-machine", "1", "--no-prompt").Output(), "it hosts 1/lxd/0, 1/lxd/1, 1/lxd/2")
	c.MustRun(t, "remove-machine", "1/lxd/0", "--no-prompt", "--wait")
	wantGone("1/lxd/0")

	// A host that is down holds up no forced removal, and catches up later.
	nodes["1"].PowerCut(t)
	c.MustRun(t, "add-machine", "lxd:1")
	wantText(t, container(t, c, "1/lxd/3").Instance.Message, "waiting for its host, machine 1")
	c.MustRun(t, "remove-machine", "1/lxd/1", "1/lxd/3", "--force", "--no-prompt", "--wait")
	nodes["1"].PowerOn(t)
	harness.Eventually(t, "the host to release 1/lxd/1", func() error {
		if nodes["1/lxd/1"].Exists() {
			return os.ErrExist
		}
		return nil
	})

	wantText(t, c.MustRun(t, "remove-machine", "1", "--force", "--no-prompt", "--wait").Output(), "container 1/lxd/2")
	wantGone("1", "1/lxd/2")
	// The sandbox checks that destroy-controller takes 0/lxd/0 too.
}

// checkAFailureIsRetriedUnasked adds 0/lxd/0.
func checkAFailureIsRetriedUnasked(t *testing.T, c *harness.Cluster) {
	t.Helper()
	before := len(c.Instances())
	write(t, filepath.Join(c.Data, "local", badStartFile), "")
	c.MustRun(t, "add-machine", "lxd:0", "--wait")
	var shown struct {
		Machines map[string]struct {
			Attempts []struct{ Reason string }
		}
	}
	result := c.MustRun(t, "show-machine", "0/lxd/0", "--format", "json")
	if err := json.Unmarshal([]byte(result.Stdout), &shown); err != nil {
		t.Fatal(err)
	}
	if attempts := shown.Machines["0/lxd/0"].Attempts; len(attempts) != 2 || !strings.Contains(attempts[0].Reason, "its root disk has gone") {
		t.Fatalf("want a failed attempt and a good one:\n%s", result)
	}
	harness.Eventually(t, "the failed container to be released", func() error {
		if instances := c.Instances(); len(instances) != before+1 {
			return fmt.Errorf("the instances are %v", instances)
		}
		return nil
	})
}

type agentFile struct {
	Machine     json.RawMessage `json:"machine"`
	Addresses   []string        `json:"api-addresses"`
	CACert      string          `json:"ca-cert"`
	Certificate string          `json:"certificate"`
	Key         string          `json:"key"`
}

func readJSON[T any](t *testing.T, node harness.Node, name string) (value T) {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(node.Dir, name))
	if err == nil {
		err = json.Unmarshal(content, &value)
	}
	if err != nil {
		t.Fatal(err)
	}
	return value
}

// checkHostsKeepToTheirOwn calls as machine 1 about 0/lxd/0.
func checkHostsKeepToTheirOwn(t *testing.T, host, foreign harness.Node) {
	t.Helper()
	agent := readJSON[agentFile](t, host, "agent.json")
	certificate, err := tls.X509KeyPair([]byte(agent.Certificate), []byte(agent.Key))
	if err != nil {
		t.Fatal(err)
	}
	client, err := api.New(api.Config{
		Addresses: agent.Addresses, CACert: agent.CACert, Certificate: func() (*tls.Certificate, error) { return &certificate, nil },
	})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	service, ctx := client.Containers(), harness.Context(t)
	if _, err := service.GetContainerJob(ctx, &musterv1.GetContainerJobRequest{Container: "1/lxd/0"}); err != nil {
		t.Fatalf("its own container: %v", err)
	}

	claim := readJSON[struct{ Mark struct{ Claim string } }](t, foreign, "instance.json").Mark.Claim
	if claim == "" {
		t.Fatal("the container has no claim")
	}
	key := string(readJSON[agentFile](t, foreign, "agent.json").Machine)
	record := func(kind, key string) error {
		event := fmt.Appendf(nil, `{"kind": %q, "machine": %s, "claim": %q}`, kind, key, claim)
		_, err := service.RecordContainerEvent(ctx, &musterv1.RecordContainerEventRequest{Event: event})
		return err
	}
	calls := map[string]error{
		"an event for another's container": record("started", key),
		"an event for itself":              record("started", string(agent.Machine)),
		"making another's claim":           record("claimed", strings.Replace(key, "0/lxd/0", "1/lxd/0", 1)),
	}
	_, calls["another's job"] = service.GetContainerJob(ctx, &musterv1.GetContainerJobRequest{Container: "0/lxd/0"})
	_, calls["a controller's job"] = service.GetContainerJob(ctx, &musterv1.GetContainerJobRequest{Container: "0"})
	_, calls["another's token"] = service.GetContainerBoot(ctx, &musterv1.GetContainerBootRequest{Claim: claim})
	_, calls["another's sighting"] = service.SightContainers(ctx, &musterv1.SightContainersRequest{Sightings: fmt.Appendf(nil, `[{"claim": %q}]`, claim)})
	for what, err := range calls {
		if connect.CodeOf(err) != connect.CodePermissionDenied {
			t.Errorf("%s: got %v, want it denied", what, err)
		}
	}
}
