package config_test

import (
	"maps"
	"testing"

	"github.com/muster-ha/muster/internal/core/config"
)

func TestAHostOfContainersIsSentOnlyWhatItReads(t *testing.T) {
	want := config.Values{"snap-https-proxy": "http://p", "no-proxy": "maas", "lxd-snap-channel": "6/stable", "container-networking-method": "local"}
	values := maps.Clone(want)
	values["cloudinit-userdata"] = "password: hunter2"
	sent := config.ForContainerHost(values)
	if model := config.ModelOf(sent); !maps.Equal(sent, want) || model.LXDSnapChannel != "6/stable" || model.ContainerNetworking.MakesBridges() {
		t.Errorf("sent %v, which reads as %+v", sent, model)
	}
}
