package config_test

import (
	"testing"

	"github.com/muster-ha/muster/internal/core/config"
)

func TestRedact(t *testing.T) {
	for _, test := range []struct{ key, value, want string }{
		{"http-proxy", "http://proxy:3128", "http://proxy:3128"},
		{"http-proxy", "http://bob:pa@ss@proxy:3128", "http://(hidden)@proxy:3128"},
		{"apt-mirror", "https://token@mirror/ubuntu?key=1", "https://(hidden)@mirror/(hidden)"},
		{"apt-mirror", "https://mirror/t0ken/ubuntu/", "https://mirror/(hidden)"},
		{"apt-mirror", "https://mirror?key=1", "https://mirror?(hidden)"},
		{"apt-mirror", "https://mirror#t0ken", "https://mirror#(hidden)"},
		{"apt-mirror", "https://mirror/me@t0ken/ubuntu", "https://(hidden)"},
		{"http-proxy", "http://bob:12/34@proxy", "http://(hidden)"},
		{"http-proxy", "http://[::1]:3128/", "http://[::1]:3128/"},
		{"message", `Get "https://a/t0ken": refused; see http://b/t0ken.`, `Get "https://a/(hidden)": refused; see http://b/(hidden).`},
		{"cloudinit-userdata", "password: x", "(hidden)"},
		{"cloudinit-userdata", "", ""},
		{"authorized-keys", "ssh-ed25519 AAAA bob@laptop", "ssh-ed25519 AAAA bob@laptop"},
	} {
		// What has been redacted once, as in the audit log, stays as it is.
		for _, value := range []string{test.value, test.want} {
			if got := config.Redact(test.key, value); got != test.want {
				t.Errorf("%s=%s: got %q, want %q", test.key, value, got, test.want)
			}
		}
	}
}

func TestSizes(t *testing.T) {
	const key = "model-logs-size"
	for text, want := range map[string]int64{"5": 5 << 20, " 5mb": 5 << 20, "2GiB": 2 << 30, "0": 0, "-1M": 0, "65G": 0, "lots": 0} {
		values, err := config.Controller().Validate(config.Values{key: text})
		if got := config.ControllerOf(values).ModelLogsSize; (err == nil) != (want > 0) || err == nil && got != want {
			t.Errorf("%q: got %d, %v; want %d", text, got, err, want)
		}
	}
}
