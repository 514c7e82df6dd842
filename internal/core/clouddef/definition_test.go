package clouddef

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster-ha/muster/plugins"
)

func TestAnEndpointIsShownWithoutItsLogin(t *testing.T) {
	for endpoint, want := range map[string]string{
		"https://maas.example:5443/MAAS":        "https://maas.example:5443/MAAS",
		"https://me:p/a?ss@x@maas.example/MAAS": "https://(hidden)@maas.example/MAAS",
		"https://maas.example/MAAS?token=x":     "https://maas.example/MAAS?(hidden)",
		"me:pass@lxd.example:8443":              "(hidden)@lxd.example:8443",
		"ubuntu@node1:2222":                     "ubuntu@node1:2222",
	} {
		if got := RedactEndpoint(endpoint); got != want {
			t.Errorf("%s is shown as %s; want %s", endpoint, got, want)
		}
	}
}

func TestACloudsConfigIsShownWithoutSecrets(t *testing.T) {
	got := RedactConfig(map[string]string{
		"default-base": "ubuntu@24.04", "maas-pool": "lab", "request-lifetime": "90s", "api-token": "12345678",
		"http-proxy": "http://me:pass@proxy:3128", "https-proxy": "me:pass@proxy:3128", "cloudinit-userdata": "password: x",
	}, []plugins.Setting{{Key: "maas-pool", Type: plugins.SettingString}})
	want := map[string]string{
		"default-base": "ubuntu@24.04", "maas-pool": "lab", "request-lifetime": "90s", "api-token": "(hidden)",
		"http-proxy": "http://(hidden)@proxy:3128", "https-proxy": "(hidden)@proxy:3128", "cloudinit-userdata": "(hidden)",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
