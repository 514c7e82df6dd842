package config_test

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/plugins"
)

func TestJujusKeysAreDroppedUnlessAProviderHasThem(t *testing.T) {
	schema := config.AllScopes([]plugins.Setting{{Key: "image-stream", Type: plugins.SettingString}})
	values := config.Values{"test-mode": "true", "state-port": "1", "image-stream": "daily", "provisioner-harvest-mode": "destroyed", "tset-mode": "", "zz": ""}
	dropped, err := values.DropJujuKeys(schema.Has)
	if err != nil {
		t.Fatal(err)
	}
	same(t, []string{"provisioner-harvest-mode", "state-port", "test-mode"}, dropped)
	same(t, config.Values{"image-stream": "daily", "tset-mode": "", "zz": ""}, values)
	if _, err := schema.Validate(values); err == nil || !strings.Contains(err.Error(), `"tset-mode" (also unknown: "zz")`) {
		t.Errorf("got %v, want both unknown keys", err)
	}
}

func TestAHarvestModeThatKeepsInstancesIsRefused(t *testing.T) {
	for _, mode := range []string{"none", "Unknown"} {
		_, err := config.Values{"provisioner-harvest-mode": mode}.DropJujuKeys(config.Model(nil).Has)
		if err == nil || !strings.Contains(err.Error(), "--keep-instance") {
			t.Errorf("%s: got %v", mode, err)
		}
	}
}

func TestDefaultSeriesBecomesDefaultBase(t *testing.T) {
	for _, c := range []struct{ series, base, want, fault string }{
		{series: "jammy", want: "ubuntu@22.04"},
		{series: "20.04", want: "ubuntu@20.04"},
		{series: "jammy", base: "ubuntu@22.04/stable", want: "ubuntu@22.04/stable"},
		{base: "debian@12", want: "debian@12"},
		{},
		{series: "focal", base: "ubuntu@22.04", fault: "give only one"},
		{series: "jamy", fault: `did you mean "jammy"?`},
	} {
		values := config.Values{"default-series": c.series, "default-base": c.base}
		if err := values.TranslateSeries(); err == nil && c.fault == "" {
			same(t, config.Values{"default-base": c.want}, values)
		} else if err == nil || c.fault == "" || !strings.Contains(err.Error(), c.fault) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestJujusLoggingConfig(t *testing.T) {
	const text = "<root>=WARNING;#http=TRACE;unit.mysql/0.juju-log=DEBUG;juju.worker.instancepoller=DEBUG;juju.apiserver=ERROR;juju.worker.reaper=DEBUG;reaper=INFO"
	stored, err := config.Model(nil).Validate(config.Values{"logging-config": text})
	if err != nil {
		t.Fatal(err)
	}
	same(t, text, stored["logging-config"])
	sent := config.ModelOf(stored).LoggingConfig
	if strings.ContainsAny(sent, "#/") {
		t.Errorf("agents are sent %q, which 0.1.0 refuses", sent)
	}
	logging, err := config.ParseLogging(sent)
	if err != nil {
		t.Fatal(err)
	}
	for module, want := range map[string]slog.Level{
		"instance-poller": slog.LevelDebug, "api-server": slog.LevelError, "reaper": slog.LevelInfo, "machiner": slog.LevelWarn,
	} {
		same(t, want, logging.Level(module))
	}
}

func TestValuesThatNeedFormat2(t *testing.T) {
	for _, c := range []struct {
		key, value string
		needs      bool
	}{
		{"logging-config", "info; juju.worker=DEBUG;unit=DEBUG;", false},
		{"logging-config", "#http=DEBUG", true},
		{"audit-log-max-size", "256M", false},
		{"charmhub-url", "http://127.0.0.1:8080", true},
		{"update-status-hook-interval", "1m", true},
		{"automatically-retry-hooks", "false", true},
		{"audit-log-max-size", "300M", true},
		{"cloudinit-userdata", "packages: [a]\npreruncmd: [[a, b], c]\npostruncmd:", false},
		{"cloudinit-userdata", "packages: a", false},
		{"cloudinit-userdata", "packages: [[a, 1]]", true},
		{"cloudinit-userdata", "packages: [{snap: [a]}]", true},
		{"cloudinit-userdata", "a: 1\na: 2", true},
		{"cloudinit-userdata", "postruncmd: date", true},
	} {
		values, err := config.AllScopes(nil).Validate(config.Values{c.key: c.value})
		if _, needs := values.KeyNeedingFormat2(); err != nil || needs != c.needs {
			t.Errorf("%q: got %v, %v", c.value, needs, err)
		}
	}
}

func TestMalformedPackagesAreRefused(t *testing.T) {
	for _, packages := range []string{"[{jq: 1.6}]", "[[jq]]", "[[jq, 1, 2]]", "[{apt: jq}]", "[{apt: [{jq: 1}]}]", "{apt: [jq]}"} {
		if _, err := config.ParseCloudInit("packages: " + packages); err == nil {
			t.Errorf("%s was taken", packages)
		}
	}
}
