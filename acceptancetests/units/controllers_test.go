package units

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/testcharm"
)

// workload starts a process that counts for as long as it lives. The stop hook leaves it, so the release of its machine must end it.
const workload = `case $hook in
start) setsid sh -c 'while :; do echo . >> "$0"; sleep 0.1; done' "$notes.beats" < /dev/null > /dev/null 2>&1 & ;;
esac`

// TestWhatTheWholeClusterSees has a cluster to itself, since it reads the totals of all models, and stops the controller.
func TestWhatTheWholeClusterSees(t *testing.T) {
	t.Parallel()
	c := harness.New(t).Bootstrap(t, "local", "alone", "--config", "ha-election-timeout=1500ms")
	c.MustRun(t, "add-model", "prod", "--config", "automatically-retry-hooks=false")
	m := modelNamed(t, c, "prod")
	m.MustRun(t, "deploy", m.Charm("web", `juju-log -l WARNING "in $hook"`+"\n"+workload).Archive(t), "--wait")

	step(t, "a unit in error", func(t *testing.T) { everyViewShowsAFailure(t, m) })
	step(t, "the controller goes away in the middle of a hook", func(t *testing.T) { hooksOutliveTheController(t, m) })
	step(t, "the controller application", func(t *testing.T) { controllersAreUnits(t, modelNamed(t, c, "controller")) })
	step(t, "destroy-controller runs the last hooks, and ends the workloads", func(t *testing.T) {
		says(t, logged(t, c.MustFail(t, "destroy-controller", c.Name, "--no-prompt")).Stderr, "--destroy-all-models")
		logged(t, c.MustRun(t, "destroy-controller", c.Name, "--destroy-all-models", "--no-prompt"))
		hooks := m.Hooks(t, "web/0")
		wantList(t, "the last hooks", hooks[len(hooks)-2:], "stop", "remove")
		c.WaitForNoProcesses(t)
	})
}

func everyViewShowsAFailure(t *testing.T, m model) {
	mend := m.Fail(t, "web/0", "config-changed")
	m.MustFail(t, "config", "web", "greeting=private-words", "--wait")

	says(t, logged(t, m.cluster.MustFail(t, "doctor")).Stdout, "web/0", "config-changed hook has failed", "muster resolved")
	says(t, metrics(t, m.cluster), `muster_applications{state="error"} 1`, `muster_units{state="error"} 1`, `muster_hook_errors{hook="config-changed"} 1`)
	says(t, m.MustRun(t, "show-status-log", "web/0").Stdout, "running install hook", "active", `hook failed: "config-changed"`)
	says(t, m.MustRun(t, "status", "--format", "ansible").Stdout, "app_web:", "muster_units:", "web/0")
	harness.Eventually(t, "the hook's output to be in the log", func() error {
		log := m.Run(t, "debug-log", "--include", "web/0", "--replay", "--no-tail").Output()
		for _, want := range []string{"unit-web-0", "unit.web/0.juju-log in install", "unit.web/0.config-changed config-changed was told to fail"} {
			if !strings.Contains(log, want) {
				return fmt.Errorf("%q is missing from:\n%s", want, log)
			}
		}
		return nil
	})
	equal(t, "a command on a unit in error", m.inUnit(t, "web/0", "config-get greeting"), "private-words")

	mend()
	m.MustRun(t, "resolved", "web/0", "--wait")
	says(t, metrics(t, m.cluster), `muster_units{state="active"} 1`, `muster_units{state="error"} 0`)
	reason := fmt.Sprint("exit status ", testcharm.FailureCode)
	says(t, m.MustRun(t, "show-status-log", "web/0").Stdout, `hook failed: "config-changed" (`+reason+")")
	says(t, m.MustRun(t, "show-status-log", "web/0", "--format", "yaml").Stdout, `message: 'hook failed: "config-changed"'`, "reason: "+reason)
	audit := logged(t, m.cluster.MustRun(t, "audit-log", "--application", "web")).Stdout
	says(t, audit, "deploy", "config", "greeting", "exec", "resolved", "web/0")
	omits(t, audit, "private-words")
}

func hooksOutliveTheController(t *testing.T, m model) {
	m.MustRun(t, "deploy", m.Charm("db", `if [ $hook = config-changed ] && [ "$(config-get greeting)" = grow ]; then
	storage-add data
	open-port 5432
fi`).WithMetadata("storage: {data: {type: filesystem, multiple: {range: 0-}}}").Archive(t), "--to", "0", "--wait")
	controller, node := m.cluster.Node(t, "0"), m.nodeOf(t, "db/0")
	release := m.Hold(t, "db/0", "config-changed")
	m.MustRun(t, "config", "db", "greeting=grow")
	m.waitForHook(t, "db/0", "config-changed")

	controller.PowerCut(t)
	release()
	harness.Eventually(t, "the hook's changes to be saved on its machine", func() error {
		state, err := os.ReadFile(filepath.Join(node.Dir, "units", "unit-db-0", "state.json"))
		if err == nil && !strings.Contains(string(state), "5432/tcp") {
			return fmt.Errorf("the unit's record is %s", state)
		}
		return err
	})
	node.PowerCut(t)
	node.PowerOn(t)
	beats := len(m.Note(t, "web/0", "beats"))
	harness.Eventually(t, "the workload to go on", func() error {
		if len(m.Note(t, "web/0", "beats")) == beats {
			return fmt.Errorf("it has stopped at %d", beats)
		}
		return nil
	})

	controller.PowerOn(t)
	m.waitForUnit(t, "db/0", "to commit", func(u harness.Unit) bool { return len(u.OpenPorts) > 0 })
	m.settle(t, "db/0")
	wantList(t, "the storage", m.showUnit(t, "db/0").Storage, "data/0")
	m.wantHooks(t, "db/0", leaderSetup, "config-changed data-storage-attached")
}

func controllersAreUnits(t *testing.T, m model) {
	says(t, m.MustRun(t, "show-application", "controller").Stdout, "controller:", "units: [controller/0]")
	says(t, m.MustFail(t, "add-unit", "controller").Stderr, "odd")
	says(t, m.MustRun(t, "add-unit", "controller", "-n", "2", "--wait").Output(), "controller/1", "controller/2")
	m.cluster.WaitForControllers(t, "0", "1", "2")
	says(t, m.MustRun(t, "show-application", "controller").Stdout, "units: [controller/0, controller/1, controller/2]")
	says(t, m.MustFail(t, "exec", "--unit", "controller/1", "true").Stderr, "muster exec -m controller --machine 1")
	says(t, m.MustFail(t, "exec", "--application", "controller", "true").Stderr, "muster exec -m controller --machine")
	says(t, m.MustFail(t, "ssh", "controller/1").Stderr, "no SSH server", "--machine 1")
	says(t, m.MustFail(t, "ssh", "controller/7").Stderr, "machine 7 is not a controller")
	says(t, m.MustFail(t, "ssh", "controller/leader").Stderr, "by its number")
	says(t, m.MustFail(t, "remove-application", "controller", "--no-prompt").Stderr, "destroy-controller")
	says(t, m.MustFail(t, "remove-unit", "controller/1", "--no-prompt").Stderr, "remove-machine")
}

// metrics scrapes a cluster's only controller, as Prometheus would.
func metrics(t *testing.T, c *harness.Cluster) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "exported")
	c.MustRun(t, "export-certificate", dir)
	certificate, err := tls.LoadX509KeyPair(filepath.Join(dir, "client.crt"), filepath.Join(dir, "client.key"))
	must(t, err)
	details, roots := c.Show(t).Details, x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(details.CACert))
	transport := &http.Transport{TLSClientConfig: &tls.Config{Certificates: []tls.Certificate{certificate}, RootCAs: roots, ServerName: "muster-controller"}}
	defer transport.CloseIdleConnections()
	request, err := http.NewRequestWithContext(harness.Context(t), http.MethodGet, "https://"+details.APIEndpoints[0]+"/introspection/metrics", nil)
	must(t, err)
	response, err := transport.RoundTrip(request)
	must(t, err)
	defer func() { _ = response.Body.Close() }()
	page, err := io.ReadAll(response.Body)
	must(t, err)
	return string(page)
}
