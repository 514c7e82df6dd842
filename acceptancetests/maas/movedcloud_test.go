package maas

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/maassim"
)

// moveTo makes the client's definition of the cloud lead to an address.
func (s *site) moveTo(t *testing.T, address string) {
	t.Helper()
	s.MustRun(t, "update-cloud", "maas", "--client", "-f",
		s.file(t, "clouds.yaml", cloudsFile(address)+"    config:\n      request-lifetime: 1s\n      ssh-port: "+s.sim.sshPort(t)+"\n"))
}

func TestKillFollowsASiteWhoseOldAddressStillAnswers(t *testing.T) {
	t.Parallel()
	s := newSite(t, maassim.Config{Inventory: inventory(t, "three-nodes")})
	other, err := maassim.Start(context.WithoutCancel(t.Context()), maassim.Config{Inventory: inventory(t, "three-nodes"), Dir: t.TempDir()})
	must(t, err)
	t.Cleanup(func() { must(t, other.Close()) })
	key := s.sim.APIKey(maassim.DefaultUser)
	var behind atomic.Pointer[httputil.ReverseProxy]
	leadTo := func(server *httptest.Server, hidden string) {
		target, err := url.Parse(server.URL)
		must(t, err)
		behind.Store(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			if hidden != "" && strings.HasSuffix(r.In.URL.Path, "/machines/") {
				r.Out.URL.RawQuery += "&not_id=" + hidden
			}
		}})
	}
	own := frontDoor(t, s.sim.Sim, key)
	leadTo(own, "")
	old := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { behind.Load().ServeHTTP(w, r) }))
	t.Cleanup(old.Close)
	s.moveTo(t, old.URL+"/MAAS")
	s.bootstrap(t, "--to", "node-a.maas")
	s.addMachine(t, "node-b.maas", "--wait")
	s.moveTo(t, s.sim.URL())

	step(t, "an older copy at the old address stops it", func(t *testing.T) {
		leadTo(own, s.sim.node(t, "node-b").SystemID)
		says(t, s.MustFail(t, "kill-controller", s.Name, "--no-prompt").Stderr, "a copy of the site")
		s.sim.wantOwned(t, "node-a", "node-b")
	})
	step(t, "another site there is passed over, though the key has changed too", func(t *testing.T) {
		leadTo(frontDoor(t, other, key), "")
		s.MustRun(t, "update-credential", "maas", "--client", "-f", s.credentialsFile(t, s.sim.ReplaceKey(maassim.DefaultUser)))
		says(t, s.MustRun(t, "kill-controller", s.Name, "--no-prompt").Stderr, "has moved")
		s.sim.wantOwned(t)
		equal(t, "changes asked of the other site", other.Count(maassim.Match{Method: "POST"}), 0)
	})
}

func TestDestroyFollowsAMoveThatTheControllerHasNotHeardOf(t *testing.T) {
	t.Parallel()
	s := newSite(t, maassim.Config{Inventory: inventory(t, "three-nodes")})
	old := frontDoor(t, s.sim.Sim, s.sim.APIKey(maassim.DefaultUser))
	s.moveTo(t, old.URL+"/MAAS")
	s.bootstrap(t)
	old.Close()
	s.moveTo(t, s.sim.URL())
	says(t, s.MustRun(t, "destroy-controller", s.Name, "--no-prompt").Stderr, "has moved")
	s.sim.wantOwned(t)
}
