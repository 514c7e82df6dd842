package actions

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

// checkChanges takes a model "prod" with web/0 on its machine 0, in a cluster of three controllers.
func checkChanges(t *testing.T, m model, client *api.Client) {
	c, changes := m.cluster, watchChanges(t, client)
	status := func() *musterv1.StatusResponse {
		return read(t, client.Machines().Status, &musterv1.StatusRequest{Model: "prod"})
	}
	agentIs := func(state musterv1.AgentState) func() bool {
		return func() bool { return status().GetMachines()[0].GetAgent().GetState() == state }
	}

	t.Log("an idle cluster writes nothing, and reads are no news")
	var end string
	changes.awaitSilence(t, func() { end = logEnd(t, client) }, func() bool { return logEnd(t, client) == end })
	changes.awaitSilence(t, func() { status(); quickFindings(t, client) }, func() bool { return true })

	t.Log("a task's log")
	id := m.start(t, "web/0", "shell", until("speak")+"; action-log spoken; "+until("end"))
	changes.await(t, "prod operations", "audit")
	m.await(t, id, "running")
	number, _ := strconv.ParseInt(id, 10, 64)
	task := func() *musterv1.GetTaskResponse {
		return read(t, client.Operations().GetTask, &musterv1.GetTaskRequest{Model: "prod", Id: number})
	}
	changes.forget()
	m.write(t, "speak", "")
	changes.follow(t, "prod operations", func() bool { return len(task().GetMessages()) == 1 })
	m.write(t, "end", "")
	changes.follow(t, "prod operations", func() bool { return task().GetTask().GetStatus() == "completed" })

	t.Log("an agent that goes down")
	node := c.ModelNode(t, "prod", "0")
	changes.forget()
	node.PowerCut(t)
	checkAccess(t, c)
	changes.follow(t, "prod machine 0", agentIs(musterv1.AgentState_AGENT_STATE_DOWN))
	changes.await(t, "cluster", "lab all machines")
	checkDiagnoses(t, client)
	has(t, strings.Join(quickFindings(t, client), "\n"), "problem machines machine 0 of model prod")
	changes.forget()
	node.PowerOn(t)
	changes.follow(t, "prod machine 0", agentIs(musterv1.AgentState_AGENT_STATE_STARTED))
	changes.await(t, "prod applications")
	if slices.Contains(changes.heard, "prod all machines") {
		t.Errorf("one machine changed, and the stream said %q", changes.heard)
	}
}

// checkAccess follows a user who starts with no models, while something is wrong in "prod".
func checkAccess(t *testing.T, c *harness.Cluster) {
	laptop := &harness.Cluster{Sandbox: harness.New(t), Name: c.Name}
	// A sandbox destroys the controllers that it knows, which this user may not.
	defer func() { _ = os.RemoveAll(laptop.Data) }()
	laptop.MustRun(t, "register", strings.TrimSpace(c.MustRun(t, "add-user", "bob", "--access", "none").Stdout))
	client := laptop.Dial(t)
	changes := watchChanges(t, client)
	c.MustRun(t, "add-model", "lab", "--no-switch")
	c.MustRun(t, "grant", "bob", "read", "lab")
	changes.await(t, "everything")
	changes.forget()
	c.MustRun(t, "model-config", "-m", "prod", "automatically-retry-hooks=false")
	c.MustRun(t, "model-config", "-m", "lab", "automatically-retry-hooks=false")
	changes.await(t, "lab all machines", "audit")
	if heard := strings.Join(changes.heard, ","); strings.Contains(heard, "prod") || strings.Contains(heard, "controller") || strings.Contains(heard, "applications") {
		t.Errorf("a reader of an empty model heard %s", heard)
	}
	if found := quickFindings(t, client); len(found) != 1 || !strings.HasPrefix(found[0], "ok machines : 0 checked") {
		t.Errorf("a reader of an empty model found %q", found)
	}

	changes.forget()
	c.MustRun(t, "grant", "bob", "read", "--all-models")
	changes.await(t, "everything")
	changes = watchChanges(t, client)
	c.MustRun(t, "revoke", "bob", "read", "--all-models")
	changes.await(t, "everything")
	c.MustRun(t, "remove-user", "bob", "--no-prompt")
	for ctx, open := harness.Context(t), true; open; {
		_, open = changes.next(ctx, t, "the end of a removed user's stream")
	}
}

func describeFindings(diagnosis *musterv1.DiagnoseResponse) (cheap, costly []string) {
	for _, found := range diagnosis.GetFindings() {
		text := fmt.Sprintf("%s %s %s: %s; %s", found.GetSeverity(), found.GetCheck(), found.GetSubject(), found.GetMessage(), found.GetNextStep())
		switch {
		case found.GetCostly():
			costly = append(costly, found.GetCheck())
		case found.GetCheck() == "disks" || found.GetCheck() == "lag":
			// Their figures change from one moment to the next.
			cheap = append(cheap, found.GetCheck())
		default:
			cheap = append(cheap, text)
		}
	}
	return cheap, costly
}

func quickFindings(t *testing.T, client *api.Client) []string {
	t.Helper()
	cheap, costly := describeFindings(read(t, client.Doctor().DiagnoseQuickly, &musterv1.DiagnoseRequest{}))
	if len(costly) > 0 {
		t.Errorf("a quick diagnosis has costly findings of %q", costly)
	}
	return cheap
}

func checkDiagnoses(t *testing.T, client *api.Client) {
	harness.Eventually(t, "the two diagnoses to agree", func() error {
		cheap, costly := describeFindings(read(t, client.Doctor().Diagnose, &musterv1.DiagnoseRequest{}))
		if quick := quickFindings(t, client); !slices.Equal(quick, cheap) {
			return fmt.Errorf("quickly:\n%q\nin full:\n%q", quick, cheap)
		}
		if !slices.Contains(costly, "plugins") || !slices.Contains(costly, "instances") {
			return fmt.Errorf("the costly findings are of %q", costly)
		}
		return nil
	})
}

// checkLostController takes a stream that was open when the leader lost its power.
func checkLostController(t *testing.T, changes *watcher, id string) {
	down := func() bool {
		machines := read(t, changes.client.Controller().GetController, &musterv1.GetControllerRequest{}).GetMachines()
		return slices.ContainsFunc(machines, func(machine *musterv1.Machine) bool {
			return machine.GetId() == id && machine.GetController().GetHaState() == musterv1.HAState_HA_STATE_DOWN
		})
	}
	changes.follow(t, "cluster", down)
	has(t, strings.Join(quickFindings(t, changes.client), "\n"), "problem controllers machine "+id)
}

// checkLostQuorum stops the leader of a cluster that cannot spare it. A client
// tries another controller only if it is refused before the stream begins.
func checkLostQuorum(t *testing.T, c *harness.Cluster) {
	client := c.Dial(t)
	c.Node(t, c.Leader(t)).PowerCut(t)
	stream, err := client.Changes().WatchChanges(harness.Context(t), &musterv1.WatchChangesRequest{})
	if err == nil {
		stream.Receive()
		err = stream.Err()
		_ = stream.Close()
	}
	if !api.IsNoQuorum(err) {
		t.Errorf("without quorum, a stream was answered with %v", err)
	}
}
