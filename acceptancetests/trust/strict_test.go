package trust

import (
	"net/http"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

func TestOnlyAgentsMaySendUnknownFields(t *testing.T) {
	t.Parallel()
	c := harness.New(t).Bootstrap(t, "local", "ours")
	ours := adminPapers(t, c)
	admin, agent := ours.as(ours), ours.as(agentPapers(t, c.Node(t, "0")))
	refused := func(what string, got answer, naming string) {
		t.Helper()
		if got.Code != invalid || !strings.Contains(got.Message, naming) {
			t.Errorf("%s: got %v; want a refusal that names %s", what, got, naming)
		}
	}

	for name, row := range methods {
		if row.audience == readers || row.audience == admins {
			refused(name, admin.call(t, name, `{"dryrun": true}`), `"dryrun"`)
		}
	}
	const add, one = "/muster.v1.MachineService/AddMachines", `{"model": "controller"}`
	refused("a nested field", admin.call(t, "DeclarationService/Apply", `{"model": "controller", "machines": [{"label": "a", "count": 1, "bsae": "x"}]}`), `"bsae"`)
	refused("with a charset", admin.send(t, http.MethodPost, add, "application/json; charset=utf-8", `{"model": "controller", "dryrun": true}`), `"dryrun"`)
	refused("a field in the query", admin.send(t, http.MethodPost, add+"?dryRun=true", "application/json", one), `"dryRun"`)
	refused("a GET", admin.send(t, http.MethodGet, "/backup?encrypt=true", "", ""), `"encrypt"`)
	admin.send(t, http.MethodGet, "/introspection/debug/pprof/goroutine?debug=1", "", "").want(t, "a known parameter", succeeded)
	admin.call(t, "MachineService/AddMachines", `{"model": "controller", "dry_run": true}`).want(t, "a field's other spelling", succeeded)

	newer := protowire.AppendVarint(protowire.AppendTag(nil, 999, protowire.VarintType), 1)
	group := &musterv1.MachineGroup{Label: "a", Count: 1}
	group.ProtoReflect().SetUnknown(newer)
	_, err := c.Dial(t).Declarations().Apply(harness.Context(t), &musterv1.ApplyRequest{Model: "controller", Machines: []*musterv1.MachineGroup{group}})
	if err == nil || !strings.Contains(err.Error(), "field number 999 in muster.v1.MachineGroup") {
		t.Errorf("a newer client's field: got %v", err)
	}
	if ids := c.Status(t).IDs(); len(ids) != 1 {
		t.Errorf("the machines are %v", ids)
	}

	agent.call(t, "LogService/SendLogs", `{"fromANewerAgent": true}`).want(t, "an agent's JSON", succeeded)
	agent.send(t, http.MethodPost, "/muster.v1.LogService/SendLogs", "application/proto", string(newer)).want(t, "an agent's protobuf", succeeded)
}
