package records

import (
	"crypto/tls"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/testcharm"
	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

const teamKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g bobs-key"

// team is a cluster in which bob may write to the model web, and has nothing in the model other.
type team struct {
	*harness.Cluster
	laptop laptop
}

func (m team) bob(t *testing.T, line string) harness.Result {
	t.Helper()
	return m.laptop.run(t, strings.Fields(line)...)
}

func (m team) admin(t *testing.T, line string) harness.Result {
	t.Helper()
	return m.Run(t, strings.Fields(line)...)
}

func TestATeamRunsItsOwnModel(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	cloud := s.StartMAAS(t, "testdata/teams.yaml")
	s.MustRun(t, "add-cloud", "maas", "-f", filepath.Join(cloud, "clouds.yaml"))
	s.MustRun(t, "add-credential", "maas", "-f", filepath.Join(cloud, "credentials.yaml"))
	m := team{s.Bootstrap(t, "maas", "teams"), newLaptop(t)}
	succeeded(t, m.admin(t, "add-model web --no-switch"))
	succeeded(t, m.admin(t, "add-model other --no-switch"))

	succeeded(t, m.laptop.register(t, succeeded(t, m.admin(t, "add-user bob --access none")).Stdout), "no models yet")
	failed(t, m.bob(t, "status"), "muster grant bob")
	failed(t, m.admin(t, "grant bob write controller"), "only superusers")
	failed(t, m.admin(t, "grant bob write web wbe"), `no model "wbe"`)
	failed(t, m.admin(t, "grant bob read"), "no model given")
	succeeded(t, m.admin(t, "grant bob write web"), `now has write access to model "web"`)
	succeeded(t, m.admin(t, "grant bob read web"), "nothing changed")
	failed(t, m.bob(t, "status"), "muster switch web")
	succeeded(t, m.laptop.register(t, succeeded(t, m.admin(t, "reset-user bob --no-prompt")).Stdout, "--replace"), `write access to model "web"`)
	succeeded(t, m.admin(t, "users"), "web:write")
	succeeded(t, m.admin(t, "show-user bob"), "access: none", "web: write")
	succeeded(t, m.admin(t, "show-model web --format json"), `"bob":{"access":"write"`)

	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"ordinary commands", m.ordinaryCommands}, {"nothing beyond the model", m.nothingBeyond},
		{"trusted charms", m.trustedCharms}, {"revoking", m.revoking},
	} {
		if !t.Run(step.name, step.run) {
			return
		}
	}
}

func teamCharm(name string) testcharm.Files {
	return testcharm.Named(name).With(testcharm.Files{"config.yaml": "options: {password: {type: string}}\n"})
}

func (m team) ordinaryCommands(t *testing.T) {
	succeeded(t, m.bob(t, "deploy --wait "+teamCharm("site").Archive(t)))
	succeeded(t, m.bob(t, "config site password=https://db/hunter2 --wait"))
	succeeded(t, m.bob(t, "config site password"), "https://db/hunter2")
	succeeded(t, m.bob(t, "exec --unit site/0 -- echo https://host/path"), "https://host/path")
	succeeded(t, m.laptop.run(t, "add-ssh-key", teamKey))
	for _, line := range []string{
		"status", "show-machine 0", "show-unit site/0", "show-model", "show-controller", "show-user", "users web", "spaces", "model-config", "export-bundle",
		"model-config logging-config=<root>=DEBUG", "debug-log --no-tail", "show-status-log 0", "engine-report 0", "operations", "add-machine --dry-run",
		"add-secret token key=value", "secrets", "wait-for application site --query life==\"alive\"", "switch web", "renew-certificate",
		"set-label front 0", "lock-machine front", "unlock-machine front", "exec --rolling --machine front -- true", "reconnect",
	} {
		succeeded(t, m.bob(t, line))
	}
	succeeded(t, m.bob(t, "audit-log -m web"), "deploy")
	if listed := succeeded(t, m.bob(t, "models"), "web*", "write").Stdout; strings.Contains(listed, "other") {
		t.Errorf("bob is shown another model:\n%s", listed)
	}
}

func fleetFile(t *testing.T, content string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "fleet.yaml")
	if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func (m team) nothingBeyond(t *testing.T) {
	controllers, pool := fleetFile(t, "controllers: 3"), fleetFile(t, "machines: {more: {pool: theirs}}")
	held := m.Status(t).Machines["0"].InstanceID
	for line, refusal := range map[string]string{
		"exec -m controller --machine 0 -- true": `no access to model "controller"`,
		"debug-log -m other --no-tail":           "was granted web",
		"audit-log -m other":                     "was granted web",
		"wait-for controller":                    "no access",
		"doctor":                                 "the whole controller",
		"model-config maas-pool=theirs":          "only a superuser",
		"add-model mine":                         "superuser",
		"quarantine third":                       "only a superuser",
		"apply " + pool:                          "only a superuser",
		"apply " + controllers:                   "only a superuser",
		"add-machine system-id=" + held:          "another model holds that node",
		"grant bob admin web":                    "this needs admin",
		"show-secret token --reveal":             "this needs admin",
	} {
		failed(t, m.bob(t, line), refusal)
	}

	theirs := teamCharm("theirs")
	succeeded(t, m.admin(t, "deploy -m other -n 0 "+theirs.Archive(t)))
	_, err := m.laptop.dial(t, m.Name).Applications().Deploy(harness.Context(t), &musterv1.DeployRequest{
		Model: "web", Count: new(int32(0)), Charm: &musterv1.CharmSource{Sha256: testcharm.SHA256(theirs.Zip(t))},
	})
	if err == nil || !strings.Contains(err.Error(), "upload it again") {
		t.Errorf("deploying another model's charm by its SHA-256: got %v", err)
	}
	succeeded(t, m.bob(t, "deploy -n 0 "+theirs.Archive(t)))
}

func (m team) trustedCharms(t *testing.T) {
	failed(t, m.bob(t, "trust site"), "only a superuser may trust")
	succeeded(t, m.admin(t, "trust -m web site --wait"), "is refused the cloud's credential")
	failed(t, m.bob(t, "refresh site --path "+teamCharm("site").With(testcharm.Files{"more": "code"}).Archive(t)), "only a superuser")
	failed(t, m.bob(t, "exec --unit site/0 -- credential-get"), "root on its machines (bob)")

	succeeded(t, m.admin(t, "add-unit -m other theirs --wait"))
	succeeded(t, m.admin(t, "trust -m other theirs --wait"))
	succeeded(t, m.admin(t, "exec -m other --unit theirs/0 -- credential-get"), "maas-oauth")
	failed(t, m.admin(t, "grant bob write other"), "has read the cloud's credential")
}

func (m team) revoking(t *testing.T) {
	watch, err := m.laptop.dial(t, m.Name).Machines().WatchMachines(harness.Context(t), &musterv1.WatchMachinesRequest{Model: "web"})
	if err != nil || !watch.Receive() {
		t.Fatalf("watching: %v", err)
	}
	defer func() { _ = watch.Close() }()
	succeeded(t, m.admin(t, "revoke bob write web"), `now has read access`, "removed SSH key")
	for watch.Receive() {
		t.Log("the watch had one more change on its way")
	}
	if watch.Err() == nil || strings.Contains(watch.Err().Error(), "deadline") {
		t.Errorf("the watch ended with %v", watch.Err())
	}
	succeeded(t, m.bob(t, "config site password"), "(hidden)")
	succeeded(t, m.bob(t, "apply --dry-run "+fleetFile(t, "machines: {spare: {count: 0}}")))
	failed(t, m.bob(t, "add-machine"), "muster grant bob write web")
	succeeded(t, m.Run(t, "revoke", "bob", "read", "web"), "no access")
	failed(t, m.bob(t, "status"), "no access")

	succeeded(t, m.admin(t, "grant bob superuser"))
	succeeded(t, m.bob(t, "grant bob admin web"))
	succeeded(t, m.bob(t, "revoke bob superuser"))
	failed(t, m.bob(t, "status -m other"), "no access")
	succeeded(t, m.bob(t, "destroy-model web --no-prompt"))
	succeeded(t, m.admin(t, "add-model web --no-switch"))
	failed(t, m.bob(t, "status -m web"), "no access")
	succeeded(t, m.admin(t, "grant bob read web"))
	if log := succeeded(t, m.bob(t, "audit-log -m web"), "grant").Stdout; strings.Contains(log, "deploy") {
		t.Errorf("bob reads of an earlier model of that name:\n%s", log)
	}
}

// dial returns a client with the laptop's certificate for a controller.
func (l laptop) dial(t *testing.T, controller string) *api.Client {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(l.data, "controllers", controller, "controller.json"))
	if err != nil {
		t.Fatal(err)
	}
	record := decode[struct {
		Data struct {
			Addresses []string `json:"api-addresses"`
			CACert    string   `json:"ca-cert"`
			Cert, Key string
		}
	}](t, string(content)).Data
	pair, err := tls.X509KeyPair([]byte(record.Cert), []byte(record.Key))
	if err != nil {
		t.Fatal(err)
	}
	client, err := api.New(api.Config{Addresses: record.Addresses, CACert: record.CACert, Certificate: func() (*tls.Certificate, error) { return &pair, nil }})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}
