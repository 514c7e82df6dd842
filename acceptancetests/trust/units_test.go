package trust

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

// writeCharm returns the folder of a charm that has no hooks.
func writeCharm(t *testing.T, name string) string {
	t.Helper()
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "metadata.yaml"), []byte("name: "+name+"\nsummary: s\ndescription: d\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	return folder
}

// incarnationOf attaches as a machine whose agent has stopped, and reads what it is told of a unit.
func incarnationOf(t *testing.T, as caller, unit string) string {
	t.Helper()
	update := toldOfUnits(t, as)
	if !update.GetComplete() || len(update.GetChanged()) != 1 {
		t.Fatalf("the machine has only %s, and was told %v", unit, update)
	}
	var told struct{ Unit struct{ Incarnation string } }
	if err := json.Unmarshal(update.GetChanged()[unit], &told); err != nil {
		t.Fatal(err)
	}
	return told.Unit.Incarnation
}

func TestAMachineReachesOnlyItsOwnUnits(t *testing.T) {
	t.Parallel()
	c := harness.New(t).Bootstrap(t, "local", "ours")
	ours := adminPapers(t, c)
	c.MustRun(t, "deploy", writeCharm(t, "vault"), "--trust", "--wait")
	c.MustRun(t, "deploy", writeCharm(t, "web"), "--wait")
	client := c.Dial(t)
	applications := must(client.Applications().GetApplications(harness.Context(t),
		&musterv1.GetApplicationsRequest{Model: "controller", Applications: []string{"vault", "web"}})).GetApplications()
	vault, web := applications[0], applications[1]
	vaultNode := c.Node(t, vault.GetUnits()[0].GetMachine())
	owner, neighbour := ours.as(agentPapers(t, vaultNode)), ours.as(agentPapers(t, c.Node(t, web.GetUnits()[0].GetMachine())))
	vaultNode.PowerCut(t)
	incarnation := incarnationOf(t, owner, "vault/0")
	about := func(unit, request string) string {
		return encodeBytes(strings.NewReplacer("UNIT", unit, "INCARNATION", incarnation).Replace(request))
	}

	t.Run("another machine's unit looks like one that does not exist", func(t *testing.T) {
		for name, row := range methods {
			if !strings.HasPrefix(name, "UnitService/") {
				continue
			}
			for _, who := range []caller{neighbour, ours.as(agentPapers(t, c.Node(t, "0")))} {
				existing := who.call(t, name, about("vault/0", row.aboutUnit)).want(t, name, notFound)
				absent := who.call(t, name, about("vault/7", row.aboutUnit)).want(t, name, notFound)
				if existing.Message != strings.ReplaceAll(absent.Message, "vault/7", "vault/0") {
					t.Errorf("%s tells the two apart: %q and %q", name, existing.Message, absent.Message)
				}
			}
		}
	})
	t.Run("bad input", func(t *testing.T) {
		commit := func(content string) answer {
			return owner.call(t, "UnitService/CommitHook", string(must(json.Marshal(map[string][]byte{"commit": []byte(content)}))))
		}
		withState := func(size int) string {
			return fmt.Sprintf(`{"unit": "vault/0", "incarnation": %q, "number": 500, "changes": {"state": {"key": %q}}}`, incarnation, strings.Repeat("x", size))
		}
		for _, content := range []string{"", "null", "[", `{"unit": "vault/0", "number": 1}`, `{"unit": "../0", "incarnation": "a", "number": 1}`, withState(17 << 20)} {
			commit(content).want(t, fmt.Sprintf("committing %.60s", content), invalid)
		}
		commit(withState(3<<19)).want(t, "a state that is larger than other requests may be", succeeded)
		state := owner.call(t, "UnitService/GetUnitState", `{"unit": "vault/0", "afterHook": 500}`).want(t, "reading it", succeeded)
		if err := holds(state.body, "xxxx"); err != nil {
			t.Error(err)
		}
	})
	t.Run("the same requests pass from the unit's own machine", func(t *testing.T) {
		ask := func(method string) answer {
			return owner.call(t, "UnitService/"+method, about("vault/0", methods["UnitService/"+method].aboutUnit))
		}
		for method, part := range map[string]string{"ConfirmLeader": "true", "GetCloudCredential": "local", "GetUnitApplication": "vault/0"} {
			if err := holds(ask(method).want(t, method, succeeded).body, part); err != nil {
				t.Error(err)
			}
		}
		for _, method := range []string{"GetUnitState", "ReportUnit", "CommitHook", "BeginUnit"} {
			ask(method).want(t, method, succeeded)
		}
		ask("FinishUnit").want(t, "finishing a unit that is alive", "failed_precondition")
	})
	t.Run("charms", func(t *testing.T) {
		download := func(who caller, application *musterv1.Application) answer {
			return who.send(t, http.MethodGet, "/binaries/"+application.GetCharm().GetSha256(), "", "")
		}
		download(neighbour, web).want(t, "its own unit's", succeeded)
		if got := download(neighbour, vault); got.Code != notFound && got.Code != denied {
			t.Errorf("another machine's: got %v", got)
		}
	})
	t.Run("the cloud's credential needs trust", func(t *testing.T) {
		refused := neighbour.call(t, "UnitService/GetCloudCredential", `{"unit": "web/0"}`).want(t, "with no trust", denied)
		if err := holds(refused.Message, "muster trust -m controller web"); err != nil {
			t.Error(err)
		}
		c.MustRun(t, "trust", "vault", "--remove")
		owner.call(t, "UnitService/GetCloudCredential", `{"unit": "vault/0"}`).want(t, "after trust is withdrawn", denied)
	})
	reader := userRoles(t, c, ours)[0]
	t.Run("secrets", func(t *testing.T) { secretsStayWithTheirUnits(t, c, owner, neighbour, reader) })
	t.Run("a read-only user cannot deploy", func(t *testing.T) {
		request := fmt.Sprintf(`{"model": "controller", "application": "again", "count": 0, "charm": {"sha256": %q}}`, web.GetCharm().GetSha256())
		reader.call(t, "ApplicationService/Deploy", request).want(t, reader.name, denied)
		ours.as(ours).call(t, "ApplicationService/Deploy", request).want(t, "admin", succeeded)
	})
}
