package bootstrap

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/muster-ha/muster/internal/client/clientstore"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
	"github.com/muster-ha/muster/plugins"
)

func metal() site {
	return site{zones: []string{"az1", "az2"}, cloud: domain.Cloud{
		Name:        "metal",
		Description: plugins.Description{Constraints: []string{"arch", "mem", "tags", "spaces", "zones"}, NamedHosts: true},
		Spaces:      []plugins.Space{{Name: "public"}, {Name: "isolated"}},
	}}
}

func cons(text string) constraints.Value { return must(constraints.Parse(text)) }
func to(text string) placement.Directive { return must(placement.Parse(text)) }

func TestTheFirstControllersConstraints(t *testing.T) {
	spaces := config.Values{"juju-ha-space": "isolated", "juju-mgmt-space": "public"}
	for want, request := range map[string]Request{
		"mem=3584M":            {},
		"mem=8192M tags=juju":  {Constraints: cons("mem=8G tags=any"), ControllerConstraints: cons("tags=juju")},
		"tags=own":             {Constraints: cons("zones=az1"), ControllerConstraints: cons("tags=own"), Placement: to("node1.maas")},
		"mem=3584M tags=zoned": {Constraints: cons("zones=az1 tags=zoned"), Placement: to("zone=az2")},

		"mem=3584M spaces=isolated,public": {Config: spaces},
	} {
		if got := must(newPlan(request, metal(), "amd64")).Machine.Constraints; !got.Equal(cons(want)) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if got := must(newPlan(Request{}, site{}, "amd64")).Machine.Constraints; !got.IsZero() {
		t.Errorf("got %q on a cloud that ignores mem, want nothing", got)
	}
}

func TestABadRequestIsRefused(t *testing.T) {
	for want, request := range map[string]Request{
		"api-prot":                        {Config: config.Values{"api-prot": "1"}},
		"--model-default":                 {ModelDefaults: config.Values{"api-port": "1"}},
		`space "ha" not found`:            {Config: config.Values{"juju-ha-space": "ha"}},
		`space "hidden" not found`:        {ModelDefaults: config.Values{"default-space": "hidden"}, Config: config.Values{"default-space": "public"}},
		`space "dmz" not found`:           {Constraints: cons("spaces=^dmz")},
		`zone "az3" not found`:            {ControllerConstraints: cons("zones=az3")},
		`zone "az4" not found`:            {Placement: to("zone=az4")},
		"no agent for architecture arm64": {ControllerConstraints: cons("arch=arm64")},
		"cannot bootstrap --to lxd":       {Placement: to("lxd")},
		"isolated":                        {Constraints: cons("spaces=^isolated"), Config: config.Values{"juju-ha-space": "isolated"}},
	} {
		_, err := newPlan(request, metal(), "amd64")
		wantError(t, err, want)
	}
	_, err := newPlan(Request{Placement: to("node1")}, site{}, "amd64")
	wantError(t, err, "no named hosts")
}

func TestModelDefaultsLieOverTheCloudsConfig(t *testing.T) {
	site := metal()
	site.cloud.Spec.Config = map[string]string{"ssh-port": "2222", "provisioning-timeout": "1m", "not-a-model-key": "x"}
	p := must(newPlan(Request{ModelDefaults: config.Values{"provisioning-timeout": "2m"}}, site, "amd64"))
	if port := p.modelSettings().SSHPort; port != 2222 || p.settings.Timeout != 2*time.Minute {
		t.Errorf("got ssh-port %d and a timeout of %s, want 2222 and 2m", port, p.settings.Timeout)
	}
	if len(p.Cloud.Spec.Config) != 3 {
		t.Errorf("the cloud's config became %v", p.Cloud.Spec.Config)
	}
}

func TestAuthorizedKeysDefaultToTheClients(t *testing.T) {
	store := must(clientstore.Open(t.TempDir()))
	own, personal := must(ClientKey(store)).PublicKey(), must(ClientKey(must(clientstore.Open(t.TempDir())))).PublicKey()
	sshDir := t.TempDir()
	for name, content := range map[string]string{"id.pub": keyLine(personal, "me") + "\r\n", "notes.pub": "no key", "known_hosts": keyLine(own, "host")} {
		if err := os.WriteFile(filepath.Join(sshDir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	request := Request{ClientKeys: AuthorizedKeys(sshDir, must(ClientKey(store)).PublicKey())}
	got := must(newPlan(request, metal(), "amd64")).modelSettings().AuthorizedKeys
	if want := []string{keyLine(personal, "me"), keyLine(own, clientKeyComment)}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}

	// Keys that are given replace all but muster's own.
	ownLine, other := keyLine(own, clientKeyComment), keyLine(personal, "other")
	for given, want := range map[string][]string{other: {other, ownLine}, "": {ownLine}, keyLine(own, "mine"): {keyLine(own, "mine")}} {
		values := config.Values{authorizedKeysKey: given}
		for _, request := range []Request{{ClientKeys: request.ClientKeys, Config: values}, {ClientKeys: request.ClientKeys, ModelDefaults: values}} {
			if got := must(newPlan(request, metal(), "amd64")).modelSettings().AuthorizedKeys; !slices.Equal(got, want) {
				t.Errorf("given %q: got %q, want %q", given, got, want)
			}
		}
	}
}
