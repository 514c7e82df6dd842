package models

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

const cloudWithConfig = `clouds:
  lab:
    type: local
    config:
      default-series: jammy
      enable-os-upgrad: false
      api-port: 17171
      apt-mirror: http://127.0.0.1/ubuntu
      features: [developer-mode]
`

const exportedBundle = `default-base: ubuntu@22.04/stable
applications:
  store: {charm: store, num_units: 1, to: ["0"]}
machines:
  "0": {}
--- # overlay.yaml
applications:
  store:
    offers:
      db-offer: {endpoints: [db], acl: {admin: admin}}
`

func TestJujuUsersFiles(t *testing.T) {
	t.Parallel()
	c := &harness.Cluster{Sandbox: harness.New(t), Name: "test"}
	wantValue := func(t *testing.T, want string, args ...string) {
		t.Helper()
		if got := strings.TrimSpace(c.MustRun(t, args...).Stdout); got != want {
			t.Errorf("%q: got %q, want %q", args, got, want)
		}
	}
	const unused = "ignoring Juju config that muster has no use for: "
	defaults := writeFile(t, "ci.yaml", "test-mode: true\nautomatically-retry-hooks: false\nimage-stream: released\nenable-os-upgrade: false\n")

	step(t, "every key of a cloud's config is used or named", func(t *testing.T) {
		c.MustRun(t, "add-cloud", "lab", writeFile(t, "clouds.yaml", cloudWithConfig))
		wantOutput(t, c.MustRun(t, "bootstrap", "lab", c.Name, "--model-default", "test-mode=true"),
			`"enable-os-upgrad" (did you mean "enable-os-upgrade"?)`, unused+"features, test-mode")
		wantValue(t, "17171", "controller-config", "api-port")
		wantValue(t, "ubuntu@22.04", "model-config", "default-base")
		wantValue(t, "jammy", "model-config", "default-series")
		wantValue(t, "http://127.0.0.1/ubuntu", "model-config", "apt-mirror")
	})

	step(t, "Juju's other keys get one warning, and a key that Juju lacks too is refused", func(t *testing.T) {
		wantOutput(t, c.MustFail(t, "model-config", "--file", defaults, "tset-mode=true"), `unknown model config key "tset-mode"`)
		wantValue(t, "true", "model-config", "enable-os-upgrade")
		const warning = unused + "image-stream, test-mode"
		wantOutput(t, c.MustRun(t, "model-config", "--file", defaults), warning)
		wantValue(t, "false", "model-config", "enable-os-upgrade")
		wantValue(t, "false", "model-config", "automatically-retry-hooks")
		wantOutput(t, c.MustRun(t, "add-model", "web", "--config", defaults, "--config", "default-series=focal", "--no-switch"), warning)
		wantValue(t, "ubuntu@20.04", "model-config", "-m", "web", "default-base")
	})

	step(t, "a model may be named with its owner", func(t *testing.T) {
		wantOutput(t, c.MustRun(t, "switch", "admin/web"), "-> test:web")
		c.MustRun(t, "model-config", "-m", "test:admin/web", "--reset", "default-series,test-mode")
		wantValue(t, "ubuntu@22.04", "model-config", "default-base")
	})

	step(t, "any other word before the slash finds no model", func(t *testing.T) {
		wantOutput(t, c.MustFail(t, "destroy-model", "prod/web", "--no-prompt"), `no model "prod/web"`)
		wantOutput(t, c.MustFail(t, "add-machine", "-m", "bob/web"), "bob/web")
		pinned := writeFile(t, "pinned.yaml", "model: admin/web\nmachines: {}\n")
		c.MustRun(t, "apply", pinned, "-m", "web")
		wantOutput(t, c.MustFail(t, "apply", pinned, "-m", "prod/web"), "the file is for model")
	})

	step(t, "update-cloud names the keys that it does not act on", func(t *testing.T) {
		wantOutput(t, c.MustRun(t, "update-cloud", "lab", "-c", c.Name), "already")
		changed := strings.NewReplacer("17171", "17172", "jammy", "noble").Replace(cloudWithConfig)
		wantOutput(t, c.MustRun(t, "update-cloud", "lab", "-f", writeFile(t, "changed.yaml", changed)), "api-port, default-series;", `"enable-os-upgrad"`)
	})

	step(t, "Juju's own listing of a controller is read", func(t *testing.T) {
		c.MustRun(t, "controller-config", "--ignore-read-only-fields",
			writeFile(t, "controller.yaml", "api-port: 17070\naudit-log-max-size: 300M\naudit-log-exclude-methods: [ReadOnlyMethods]\nstate-port: 37017\n"))
		wantValue(t, "300M", "controller-config", "audit-log-max-size")
	})

	step(t, "Juju's further arguments are taken", func(t *testing.T) {
		wantOutput(t, c.MustRun(t, "add-user", "bob", "Bob Brown"), "no display names", "with read access")
		wantOutput(t, c.MustRun(t, "users", "admin/web"), "bob")
		wantOutput(t, c.MustFail(t, "users", "nowhere"), "nowhere")
		wantOutput(t, c.MustRun(t, "create-backup", "before the move", "--unencrypted", "--filename", filepath.Join(t.TempDir(), "b.tar")), "keeps no notes")
	})

	step(t, "a file may be given without --file", func(t *testing.T) {
		c.MustRun(t, "model-config", writeFile(t, "userdata.yaml", "cloudinit-userdata: |\n  packages: [htop]\n"), "logging-config=#http=DEBUG")
		wantValue(t, "packages: [htop]", "model-config", "cloudinit-userdata")
		wantValue(t, "#http=DEBUG", "model-config", "logging-config")
		wantOutput(t, c.MustFail(t, "model-config", "missing.yaml"), "no such file")
		wantOutput(t, c.MustRun(t, "model-config", writeFile(t, "empty.yaml", "")), "empty.yaml is empty")
	})

	step(t, "Juju's own listing of a model is read", func(t *testing.T) {
		c.MustRun(t, "model-config", writeFile(t, "listing.yaml", `name: {value: old, source: model}
resource-tags: {value: {}, source: model}
default-base: {value: "", source: default}
default-series: {value: noble, source: model}
`))
		wantValue(t, "ubuntu@24.04", "model-config", "default-base")
	})

	step(t, "an exported bundle is applied", func(t *testing.T) {
		wantOutput(t, c.MustRun(t, "apply", writeFile(t, "bundle.yaml", exportedBundle), "--dry-run"), "add machine 0", "ignoring offers: db-offer")
	})
}
