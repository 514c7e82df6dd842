package config_test

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/plugins"
)

var (
	publicKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI" + strings.Repeat("A", 43) + " laptop"
	provider  = []plugins.Setting{
		{Key: "compose", Type: plugins.SettingString, Default: "fallback", Choices: []string{"fallback", "never"}},
		{Key: "boot-delay", Type: plugins.SettingDuration, Default: "0s"},
		{Key: "nested", Type: plugins.SettingBool, Default: "false"},
		{Key: "slots", Type: plugins.SettingInt},
	}
)

func same[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestDefaultsAreValidAndNormal(t *testing.T) {
	for _, schema := range []config.Schema{config.Controller(), config.Model(provider)} {
		defaults := schema.WithDefaults(nil)
		got, err := schema.Validate(defaults)
		if err != nil {
			t.Fatal(err)
		}
		same(t, defaults, got)
		same(t, len(schema.Keys()), len(defaults))
	}
}

func TestControllerOf(t *testing.T) {
	want := config.ControllerSettings{
		APIPort: 17070, RaftPort: 17071, ReplaceAfter: 30 * time.Minute, ElectionTimeout: 400 * time.Millisecond,
		CertificateLifetime: 365 * 24 * time.Hour, JoinBurst: 100, JoinInterval: 5 * time.Millisecond,
		Auditing: true, AuditLogSize: 16 << 20, ModelLogsSize: 20 << 20,
	}
	same(t, want, config.ControllerOf(nil))
	want.APIPort, want.ReplaceAfter, want.HASpace = 443, 0, "ha"
	same(t, want, config.ControllerOf(config.Values{"api-port": "443", "ha-replace-after": "never", "juju-ha-space": "ha", "raft-port": "damaged"}))
}

func TestModelOf(t *testing.T) {
	const local = "127.0.0.1,localhost,::1"
	same(t, config.ModelSettings{
		DefaultBase:          plugins.Base{OS: "ubuntu", Channel: "22.04"},
		CharmhubURL:          "https://api.charmhub.io",
		UpdateStatusInterval: 5 * time.Minute,
		RetryHooks:           true,
		ProvisioningTimeout:  45 * time.Minute, ProviderCallTimeout: 30 * time.Second, ProvisionWorkers: 16, ContainerProvisionWorkers: 4, SSHPort: 22,
		AuthorizedKeys: []string{publicKey}, LXDSnapChannel: "5.21/stable", OSRefreshUpdate: true,
		Proxy: config.Proxy{NoProxy: local}, JujuProxy: config.Proxy{HTTPS: "http://j", NoProxy: local},
		AptProxy: config.Proxy{HTTP: "http://a"},
	}, config.ModelOf(config.Values{
		"default-base": "ubuntu@22.04", "provisioning-retries": "0", "authorized-keys": publicKey,
		"enable-os-upgrade": "false", "juju-https-proxy": "http://j", "apt-http-proxy": "http://a",
	}))
}

func TestValidateNormalises(t *testing.T) {
	got, err := config.Model(provider).Validate(config.Values{
		"enable-os-upgrade": "No", "ssh-port": " 022", "default-base": "ubuntu@22.04/stable", "http-proxy": "squid:3128",
		"no-proxy": "a, 10.0.0.0/8 ,", "authorized-keys": "# mine\r\n" + publicKey + "\r\n\r\n" + publicKey, "nested": "YES",
	})
	if err != nil {
		t.Fatal(err)
	}
	same(t, config.Values{
		"enable-os-upgrade": "false", "ssh-port": "22", "default-base": "ubuntu@22.04", "http-proxy": "http://squid:3128",
		"no-proxy": "a,10.0.0.0/8", "authorized-keys": publicKey, "nested": "true",
	}, got)
}

func TestBadValuesNameKeyAndCauseButNoSecret(t *testing.T) {
	for _, c := range []struct{ key, value, want string }{
		{"api-port", "0", "api-port: \"0\" is not from 1 to 65535"},
		{"api-port", "17071", "must differ"},
		{"ha-election-timeout", "99ms", "less than 100ms"},
		{"ha-election-timeout", "61s", "more than 1m"},
		{"ha-replace-after", "0", `"never" turns it off`},
		{"juju-ha-space", "a,b", "not a valid space name"},
		{"provisioning-timeout", "45", "not a duration"},
		{"provisioning-retries", "", "not a whole number"},
		{"bootstrap-timeout", "-5", "less than"},
		{"enable-os-upgrade", "maybe", "neither true nor false"},
		{"default-base", "jamy", `did you mean "jammy"?`},
		{"default-bsae", "", `did you mean "default-base"?`},
		{"http-proxy:http://me:hunter2@p", "", `"http-proxy..."`},
		{"http-proxy", "http://me:hunter2@p:port", "http-proxy: not a URL"},
		{"http-proxy", "http://me:hunter2/x@p", "not a URL"},
		{"apt-http-proxy", "gopher://me:hunter2@p", "scheme"},
		{"snap-http-proxy", `http://me:hunter2"@p`, "percent-encoded"},
		{"apt-mirror", "me:hunter2@mirror", "not a URL"},
		{"no-proxy", "a,me:hunter2@p", "entry 2"},
		{"authorized-keys", publicKey + "\nhunter2", "line 2 is not"},
		{"authorized-keys", "-----BEGIN OPENSSH PRIVATE KEY-----\nhunter2", "private key"},
		{"logging-config", "<root>=DEBGU", `did you mean "DEBUG"?`},
		{"logging-config", "=INFO", "not a module name"},
		{"cloudinit-userdata", "runcmd: [hunter2]", "use preruncmd or postruncmd"},
		{"cloudinit-userdata", "a: b\nbootcmd: []", ":2: bootcmd is not allowed"},
		{"cloudinit-userdata", "users: []", "users is not allowed"},
		{"cloudinit-userdata", "#!/bin/sh\nhunter2", "not a script"},
		{"cloudinit-userdata", "hunter2", "must be a mapping"},
		{"cloudinit-userdata", "preruncmd:\n- echo password: hunter2", "must be quoted"},
		{"cloudinit-userdata", "write_files: hunter2", "must be a list"},
		{"compose", "nevre", `did you mean "never"?`},
		{"boot-delay", "-1s", "less than"},
		{"slots", "x", "not a whole number"},
	} {
		_, _, _, err := config.SplitBootstrap(config.Values{c.key: c.value}, provider)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s=%q: got %v, want %q", c.key, c.value, err, c.want)
		}
	}
}

func TestValidateChange(t *testing.T) {
	for key, want := range map[string]string{"api-port": "fixed at bootstrap", "raft-port": "fixed at bootstrap", "ssh-port": "is model config"} {
		if _, err := config.Controller().ValidateChange(config.Values{key: "1"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", key, err, want)
		}
	}
	got, err := config.Controller().ValidateChange(config.Values{"ha-replace-after": "Never"})
	if err != nil {
		t.Fatal(err)
	}
	same(t, config.Values{"ha-replace-after": "never"}, got)
}

func TestProviderCannotRedefineAKey(t *testing.T) {
	schema := config.Model([]plugins.Setting{{Key: "ssh-port", Type: plugins.SettingString, Default: "x"}})
	same(t, config.Model(nil).Keys(), schema.Keys())
}

func TestProviderSettings(t *testing.T) {
	same(t, map[string]string{"compose": "never", "boot-delay": "0s", "nested": "false", "slots": ""},
		config.ProviderSettings(provider, config.Values{"compose": "never", "ssh-port": "2"}))
}

func TestSplitBootstrap(t *testing.T) {
	values := config.Values{"api-port": "443", "provisioning-timeout": "1h", "compose": "never"}
	controller, model, bootstrap, err := config.SplitBootstrap(values, provider)
	if err != nil {
		t.Fatal(err)
	}
	same(t, config.Values{"api-port": "443"}, controller)
	same(t, config.Values{"provisioning-timeout": "1h", "compose": "never"}, model)
	same(t, config.BootstrapSettings{Timeout: time.Hour, RetryDelay: 5 * time.Second}, bootstrap)

	_, model, bootstrap, err = config.SplitBootstrap(config.Values{"bootstrap-timeout": "1200", "bootstrap-retry-delay": "50ms"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	same(t, config.Values{}, model)
	same(t, config.BootstrapSettings{Timeout: 20 * time.Minute, RetryDelay: 50 * time.Millisecond}, bootstrap)
}

func TestModulesInheritLogLevels(t *testing.T) {
	logging, err := config.ParseLogging("warning; worker=DEBUG;worker.Reaper = error;")
	if err != nil {
		t.Fatal(err)
	}
	for module, want := range map[string]slog.Level{
		"": slog.LevelWarn, "workers": slog.LevelWarn, "worker": slog.LevelDebug,
		"worker.machiner": slog.LevelDebug, "worker.reaper.sweep": slog.LevelError,
	} {
		same(t, want, logging.Level(module))
	}
	same(t, slog.LevelInfo, config.Logging{}.Level("worker"))
}
