package maasprovider

import (
	"crypto/rand"
	"encoding/hex"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/maassim"
	"github.com/muster-ha/muster/plugins"
)

const cluster = "cluster"

var (
	allocateNode = maassim.Match{Op: "allocate", Node: "metal"}
	composeVM    = maassim.Match{Op: "allocate", Where: func(r maassim.Request) bool { return !r.Params.Has("system_id") }}
	deploy       = maassim.Match{Op: "deploy"}
	release      = maassim.Match{Op: "release"}
	annotate     = maassim.Match{Op: "set_workload_annotations"}
)

// site is a simulator with a provider configured for it. Only metal is in
// zone1, and only a VM can be had in zone2.
type site struct {
	*maassim.Sim
	t        *testing.T
	cloud    plugins.Cloud
	provider *plugins.Client
}

func simulate(t *testing.T, config maassim.Config) *site {
	t.Helper()
	both := []string{"first", "second"}
	config.Dir, config.Booter = t.TempDir(), maassim.NoOpBooter()
	config.Inventory.Spaces = map[string]netip.Prefix{
		"first": netip.MustParsePrefix("127.91.1.0/24"), "second": netip.MustParsePrefix("127.91.2.0/24"),
	}
	config.Inventory.Nodes = []maassim.Node{{Name: "metal", Zone: "zone1", Tags: []string{"juju"}, Cores: 4, Mem: 8192, Spaces: both}}
	config.Inventory.VMHosts = []maassim.VMHost{{Name: "pod", Zone: "zone2", Tags: []string{"vm"}, Cores: 16, Mem: 65536, Spaces: both}}
	sim, err := maassim.Start(t.Context(), config)
	must(t, err)
	t.Cleanup(func() {
		if wrong := sim.MisdirectedReleases(); len(wrong) > 0 {
			t.Errorf("misdirected releases: %+v", wrong)
		}
		must(t, sim.Close())
	})
	s := &site{Sim: sim, t: t, cloud: plugins.Cloud{Name: "maas", Endpoint: sim.URL(), Credential: credential(sim.APIKey(maassim.DefaultUser))}}
	if config.HTTPS {
		s.cloud.CACertificates = []string{sim.CACert()}
	}
	return s
}

func credential(key string) plugins.Credential {
	return plugins.Credential{AuthType: "oauth1", Attributes: map[string]string{"maas-oauth": key}}
}

func newSite(t *testing.T, config maassim.Config) *site {
	t.Helper()
	s := simulate(t, config)
	s.relaunch()
	return s
}

func binary(t *testing.T) string { return harness.Binary(t, "muster-provider-maas") }

func launch(t *testing.T) *plugins.Client {
	t.Helper()
	provider, err := plugins.Launch(t.Context(), plugins.LaunchConfig{Path: binary(t)})
	must(t, err)
	t.Cleanup(provider.Close)
	return provider
}

// relaunch replaces the provider with one that remembers nothing.
func (s *site) relaunch() {
	s.t.Helper()
	if s.provider != nil {
		s.provider.Close()
	}
	s.use(launch(s.t))
}

func (s *site) use(provider *plugins.Client) {
	s.t.Helper()
	s.provider = provider
	_, err := s.provider.Configure(s.t.Context(), s.cloud)
	must(s.t, err)
}

func inZone(zone string) plugins.Spec {
	return plugins.Spec{
		Base: plugins.Base{OS: "ubuntu", Channel: "24.04"}, Arches: []string{"amd64"}, Placement: plugins.Placement{Zone: zone},
	}
}

func (s *site) offer(spec plugins.Spec) plugins.Offer {
	s.t.Helper()
	offer, err := s.provider.Candidates(s.t.Context(), spec)
	must(s.t, err)
	return offer
}

// attempt is one claim on the best candidate.
type attempt struct {
	*site
	plugins.AcquireRequest
	id plugins.InstanceID
}

func (s *site) attempt(spec plugins.Spec) *attempt {
	s.t.Helper()
	offer := s.offer(spec)
	if len(offer.Candidates) == 0 {
		s.t.Fatalf("no candidates: %s", offer.Shortfall)
	}
	claim := make([]byte, 16)
	_, _ = rand.Read(claim)
	return &attempt{site: s, AcquireRequest: plugins.AcquireRequest{
		Spec: spec, Candidate: offer.Candidates[0],
		Mark: plugins.Mark{Cluster: cluster, Generation: 1, Claim: plugins.Claim(hex.EncodeToString(claim)), Model: "model", Machine: "0"},
	}}
}

func (a *attempt) acquire() error {
	instance, err := a.provider.Acquire(a.t.Context(), a.AcquireRequest)
	a.id = instance.ID
	return err
}

func (a *attempt) start() error {
	return a.provider.Start(a.t.Context(), plugins.StartRequest{Instance: a.id, Mark: a.Mark, Spec: a.Spec, UserData: []byte("#cloud-config\n{}\n")})
}

func (a *attempt) release() (plugins.ReleaseProgress, error) {
	return a.provider.Release(a.t.Context(), a.id, a.Mark)
}

func (a *attempt) lookUp() []plugins.Instance {
	a.t.Helper()
	found, err := a.provider.Lookup(a.t.Context(), plugins.LookupRequest{Claim: a.Mark.Claim})
	must(a.t, err)
	return found
}

func (s *site) list() []plugins.Instance {
	s.t.Helper()
	listed, err := s.provider.List(s.t.Context(), cluster)
	must(s.t, err)
	return listed
}

func (s *site) await(state plugins.State) (instance plugins.Instance) {
	s.t.Helper()
	eventually(s.t, "one instance that is "+string(state), func() bool {
		if listed := s.list(); len(listed) == 1 {
			instance = listed[0]
		}
		return instance.State == state
	})
	return instance
}

func (s *site) running(spec plugins.Spec) *attempt {
	s.t.Helper()
	a := s.attempt(spec)
	must(s.t, a.acquire())
	must(s.t, a.start())
	s.await(plugins.StateRunning)
	return a
}

// finish releases the instance, and checks that nothing has leaked.
func (a *attempt) finish() {
	a.t.Helper()
	eventually(a.t, "the release", func() bool {
		progress, err := a.release()
		must(a.t, err)
		return progress.Done
	})
	equal(a.t, "nodes owned", len(a.Owned()), 0)
	equal(a.t, "instances listed", len(a.list()), 0)
	for _, vm := range a.Composed() {
		equal(a.t, vm.Hostname+" deleted", vm.Deleted, true)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	timeout := time.After(time.Minute)
	for !done() {
		select {
		case <-timeout:
			t.Fatalf("gave up waiting for %s", what)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v; want %v", what, got, want)
	}
}

func says(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Fatalf("got %q; want it to say %q", got, want)
	}
}

func fails(t *testing.T, err error, kind plugins.Kind, text string) {
	t.Helper()
	if plugins.KindOf(err) != kind {
		t.Fatalf("got %q error %v; want %s", plugins.KindOf(err), err, kind)
	}
	says(t, err.Error(), text)
}
