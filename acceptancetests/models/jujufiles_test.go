package models

import (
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
		const warning = unused + "automatically-retry-hooks, image-stream, test-mode"
		wantOutput(t, c.MustRun(t, "model-config", "--file", defaults), warning)
		wantValue(t, "false", "model-config", "enable-os-upgrade")
		wantOutput(t, c.MustRun(t, "add-model", "web", "--config", defaults, "--config", "default-series=focal", "--no-switch"), warning)
		wantValue(t, "ubuntu@20.04", "model-config", "-m", "web", "default-base")
	})

	step(t, "a model may be named with its owner", func(t *testing.T) {
		wantOutput(t, c.MustRun(t, "switch", "admin/web"), "-> test:web")
		c.MustRun(t, "model-config", "-m", "test:admin/web", "--reset", "default-series,test-mode")
		wantValue(t, "ubuntu@22.04", "model-config", "default-base")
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
