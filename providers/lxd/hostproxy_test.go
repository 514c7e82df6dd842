package lxd

import (
	"testing"

	"github.com/muster-ha/muster/providers/lxd/internal/rest"
)

func TestAHostsLXDFollowsTheModelsProxiesButKeepsAnOperators(t *testing.T) {
	server := rest.Server{Config: map[string]any{}}
	expect := func(model string, changes bool, want string) {
		t.Helper()
		update := proxyUpdate(server, proxySettings(map[string]string{"https-proxy": model}))
		for key, value := range update {
			server.Config[key] = value
		}
		if got := server.Setting("core.proxy_https"); got != want || (update != nil) != changes {
			t.Errorf("for the model's %q LXD has %q, after the update %v; want %q", model, got, update, want)
		}
	}
	expect("", false, "")
	expect("http://a", true, "http://a")
	expect("http://a", false, "http://a")
	expect("http://b", true, "http://b")
	expect("", true, "")
	expect("http://a", true, "http://a")
	server.Config["core.proxy_https"] = "http://own"
	expect("http://b", false, "http://own")
	expect("", false, "http://own")
}
