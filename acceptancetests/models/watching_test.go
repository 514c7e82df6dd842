package models

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

func TestWatchingAModel(t *testing.T) {
	t.Parallel()
	c := harness.New(t).Bootstrap(t, "local", "test")
	mustEndWell := func(t *testing.T, command *harness.Command) harness.Result {
		t.Helper()
		result := command.Wait()
		if result.Code != 0 {
			t.Fatal(result)
		}
		return result
	}

	step(t, "wait-for says what is missing at its timeout", func(t *testing.T) {
		wantOutput(t, c.MustRun(t, "wait-for", "controller", "test"), "status: available")
		wantOutput(t, c.MustFail(t, "wait-for", "machine", "7", "--query", `status!="pending"`, "--timeout", "300ms"), "timed out")
		wantOutput(t, c.MustFail(t, "wait-for", "controller", "--query", "voters==3", "--timeout", "300ms"), "timed out")
		wantOutput(t, c.MustFail(t, "wait-for", "machine", "0", "--query", `staus=="x"`), `did you mean "status"`)
		wantOutput(t, c.MustFail(t, "wait-for", "modle", "web", "--timeout", "1s"), `did you mean "model"`)
	})

	step(t, "wait-for and --watch follow a model that is yet to be made", func(t *testing.T) {
		model := c.Start(t, "wait-for", "model", "web", "--query", `len(machines)==1 && forEach(machines, m => m.status=="started")`)
		c.MustRun(t, "add-model", "web")
		screen := filepath.Join(t.TempDir(), "screen")
		watch := c.Start(t, "status", "--watch", "100ms", "-o", screen)
		shows := func(text string) {
			harness.Eventually(t, "status to show "+text, func() error {
				if shown, _ := os.ReadFile(screen); !strings.Contains(string(shown), text) {
					return fmt.Errorf("it shows %q", shown)
				}
				return nil
			})
		}
		shows("web")
		machine := c.Start(t, "wait-for", "machine", "0")
		c.MustRun(t, "add-machine", "zone=b")
		wantOutput(t, mustEndWell(t, machine), "properties: life: alive status: started")
		wantOutput(t, mustEndWell(t, model), "machines: 1 started")
		shows("started")
		watch.Signal(t, os.Interrupt)
		mustEndWell(t, watch)
	})

	step(t, "the inventory groups the machine by its zone", func(t *testing.T) {
		var inventory map[string]struct {
			Hosts    map[string]map[string]string
			Children map[string]struct{ Hosts map[string]struct{} }
		}
		if err := yaml.Unmarshal([]byte(c.MustRun(t, "status", "--format", "ansible").Stdout), &inventory); err != nil {
			t.Fatal(err)
		}
		wantList(t, "zone b", keys(inventory["all"].Children["zone_b"].Hosts), "web-0")
		wantList(t, "address", machinesOf(t, c, "web")["0"].Addresses[:1], inventory["all"].Hosts["web-0"]["ansible_host"])
	})

	step(t, "what has gone is dead", func(t *testing.T) {
		c.MustRun(t, "remove-machine", "0", "--no-prompt")
		if result := c.MustRun(t, "wait-for", "machine", "0", "--query", `life=="dead"`, "--summary=false"); result.Stdout != "" {
			t.Error(result)
		}
		c.MustRun(t, "destroy-model", "web", "--no-prompt")
		wantOutput(t, c.MustRun(t, "wait-for", "model", "web", "--query", `life=="dead"`), "life: dead")
	})
}
