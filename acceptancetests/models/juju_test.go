package models

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

type addition struct {
	Model    string
	Machines []string
	DryRun   bool `json:"dry-run"`
	Results  map[string]struct {
		Status     string
		InstanceID string `json:"instance-id"`
	}
}

type shownModel struct {
	Name, Owner  string
	ShortName    string `json:"short-name"`
	Cloud, Life  string
	IsController bool `json:"is-controller"`
	Users        map[string]struct{ Access string }
	Machines     map[string]struct{ Cores int }
}

func TestAScriptWrittenForJuju(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	wantOutput(t, s.MustFail(t, "bootstrap", "local", "ci", "--add-model", "not a name"), "--add-model")
	wantOutput(t, s.MustFail(t, "bootstrap", "local", "ci", "--agent-version", "3.6.0"), "only its own release")
	wantList(t, "instances", s.Instances())
	version, _, _ := strings.Cut(s.MustRun(t, "--version").Stdout, "-linux")
	c := s.Bootstrap(t, "local", "ci", "--add-model", "testing", "--agent-version", version, "--force",
		"--config", "provisioning-retries=2", "--constraints", "cores=1")

	step(t, "the first model is current, and has bootstrap's settings", func(t *testing.T) {
		wantList(t, "models", modelNames(t, c), "controller", "testing")
		wantOutput(t, c.MustRun(t, "whoami"), "Controller: ci Model: testing User: admin")
		wantList(t, "config", strings.Fields(c.MustRun(t, "model-config", "provisioning-retries").Stdout), "2")
		wantOutput(t, c.MustRun(t, "model-constraints"), "cores=1")
	})
	step(t, "add-machine says what it added", func(t *testing.T) {
		wantOutput(t, c.MustFail(t, "add-machine", "--format", "json", "-o", filepath.Join(c.Home, "no", "folder")), "nothing was added")
		plan := decode[addition](t, c, "add-machine", "-n", "2", "--dry-run", "--format", "json")
		if wantList(t, "planned", plan.Machines, "0", "1"); !plan.DryRun || plan.Model != "testing" {
			t.Fatalf("got %+v", plan)
		}
		added := decode[addition](t, c, "add-machine", "--wait", "--format", "json")
		wantList(t, "added", added.Machines, "0")
		if got := added.Results["0"]; got.Status != "started" || got.InstanceID != machinesOf(t, c, "testing")["0"].InstanceID {
			t.Fatalf("got %+v", added)
		}
		var late addition
		result := c.MustFail(t, "add-machine", "--wait", "--timeout", "1ns", "--format", "json")
		if err := json.Unmarshal([]byte(result.Stdout), &late); err != nil {
			t.Fatalf("%v\n%s", err, result)
		}
		wantList(t, "added, though the wait failed", late.Machines, "1")
	})
	step(t, "models and users are shown", func(t *testing.T) {
		c.MustRun(t, "add-user", "bob")
		shown := decode[map[string]shownModel](t, c, "show-model", "--format", "json")["testing"]
		wantList(t, "machines", keys(shown.Machines), "0", "1")
		wantList(t, "facts", []string{shown.Cloud, shown.Life, shown.Users["admin"].Access, shown.Users["bob"].Access}, "local", "alive", "admin", "read")
		wantList(t, "names", []string{shown.Name, shown.Owner, shown.ShortName}, "admin/testing", "admin", "testing")
		wantOutput(t, c.MustRun(t, "show-model", "ci:"+shown.Name), "short-name: testing")
		if !decode[map[string]shownModel](t, c, "show-model", "ci:controller", "--format", "json")["controller"].IsController {
			t.Error("the controller model is not shown as that")
		}
		wantOutput(t, c.MustFail(t, "show-model", "tesing"), `"tesing"`)
		wantOutput(t, c.MustRun(t, "show-user"), "user-name: admin access: superuser")
		wantOutput(t, c.MustRun(t, "show-user", "bob"), "user-name: bob access: read state: invited")
		wantOutput(t, c.MustFail(t, "show-user", "eve"), `no user "eve"`)
	})
	step(t, "logs and status take Juju's flags", func(t *testing.T) {
		wantOutput(t, c.MustRun(t, "status", "--relations", "--storage"), "testing", "started")
		path := filepath.Join(c.Home, "log")
		c.MustRun(t, "debug-log", "-m", "controller", "--limit", "0", "-o", path)
		if log, err := os.ReadFile(path); err != nil || !strings.HasPrefix(string(log), "machine-0: ") {
			t.Errorf("the log is %q, %v", log, err)
		}
		wantOutput(t, c.MustRun(t, "show-status-log", "0", "--days", "1"), "started")
		wantList(t, "future statuses", strings.Fields(c.MustRun(t, "show-status-log", "0", "--from-date", "2999-01-01", "--format", "json").Stdout), "[]")
	})
	step(t, "trust takes a scope", func(t *testing.T) {
		c.MustRun(t, "deploy", filepath.Dir(writeFile(t, "metadata.yaml", "name: web\n")), "--to", "0")
		c.MustRun(t, "trust", "web", "--scope", "cluster")
		wantList(t, "trust", strings.Fields(c.MustRun(t, "config", "web", "trust").Stdout), "true")
		c.MustRun(t, "trust", "web", "--scope", "cluster", "--remove")
		wantList(t, "trust", strings.Fields(c.MustRun(t, "config", "web", "trust").Stdout), "false")
	})
	step(t, "exec on a missing unit is a failed task with no results", func(t *testing.T) {
		result := c.MustFail(t, "exec", "--unit", "web/42", "--format", "json", "--", "true")
		wantOutput(t, result, `unit "web/42" not found (task failed)`)
		wantList(t, "results", strings.Fields(result.Stdout))
	})
	step(t, "defaults for another cloud change nothing", func(t *testing.T) {
		wantOutput(t, c.MustFail(t, "model-defaults", "--cloud", "aws", "ssh-port=2200"), `no cloud "aws"`)
		wantOutput(t, c.MustFail(t, "model-defaults", "--region", "local/east", "ssh-port=2200"), `no region "east"`)
		if defaults := c.MustRun(t, "model-defaults", "--cloud", "local", "--region", "default").Stdout; strings.Contains(defaults, "2200") {
			t.Errorf("the defaults are:\n%s", defaults)
		}
	})
	step(t, "it cleans up", func(t *testing.T) {
		wantOutput(t, c.MustRun(t, "switch", "-m", "controller"), "ci:testing -> ci:controller")
		c.MustRun(t, "destroy-model", "testing", "--no-prompt", "--destroy-storage", "--force", "--no-wait", "-t", "0")
		c.MustRun(t, "destroy-controller", "ci", "--yes", "--destroy-all-models", "--release-storage")
		wantList(t, "instances", s.Instances())
	})
}
