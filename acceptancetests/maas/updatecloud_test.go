package maas

import (
	"context"
	"encoding/json"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/maassim"
)

// frontDoor gives a MAAS one more address, at which it takes the given key.
func frontDoor(t *testing.T, sim *maassim.Sim, key string) *httptest.Server {
	t.Helper()
	target, err := url.Parse(strings.TrimSuffix(sim.URL(), "/MAAS"))
	must(t, err)
	given, own := strings.Split(key, ":"), strings.Split(sim.APIKey(maassim.DefaultUser), ":")
	rekey := strings.NewReplacer(given[0], own[0], given[1], own[1], given[2], own[2])
	server := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.Header.Set("Authorization", rekey.Replace(r.In.Header.Get("Authorization")))
	}})
	t.Cleanup(server.Close)
	return server
}

func TestACloudMovesButNeverToAnotherSite(t *testing.T) {
	t.Parallel()
	const password = "hunter2hunter2"
	s := newSite(t, maassim.Config{Inventory: inventory(t, "three-nodes")})
	other, err := maassim.Start(context.WithoutCancel(t.Context()), maassim.Config{Inventory: inventory(t, "three-nodes"), Dir: t.TempDir()})
	must(t, err)
	t.Cleanup(func() { must(t, other.Close()) })
	key := s.sim.APIKey(maassim.DefaultUser)
	first, second, third, wrong := frontDoor(t, s.sim.Sim, key), frontDoor(t, s.sim.Sim, key), frontDoor(t, s.sim.Sim, key), frontDoor(t, other, key)
	at := func(server *httptest.Server) string {
		return s.file(t, "clouds.yaml", cloudsFile(server.URL+"/MAAS")+"    config:\n      request-lifetime: 1s\n      ssh-port: "+s.sim.sshPort(t)+
			"\n      ftp-proxy: http://me:"+password+"@127.0.0.1:1\n")
	}
	endpoints := func() (all []string) {
		var copies []struct{ Endpoint string }
		must(t, json.Unmarshal([]byte(s.MustRun(t, "show-cloud", "maas", "--format", "json").Stdout), &copies))
		for _, shown := range copies {
			all = append(all, strings.TrimSuffix(shown.Endpoint, "/MAAS"))
		}
		return all
	}
	s.MustRun(t, "update-cloud", "maas", "-f", at(first))
	s.bootstrap(t, "--to", "node-a.maas", "--config", "provider-call-timeout=4s")
	backup := filepath.Join(s.Home, "backup.tar")
	s.MustRun(t, "create-backup", "--unencrypted", "--filename", backup)

	step(t, "another site is refused, though it takes the key", func(t *testing.T) {
		says(t, s.MustFail(t, "update-cloud", "maas", "-f", at(wrong)).Stderr, "must lead to the same site")
		wantSet(t, "endpoints", endpoints(), first.URL, first.URL)
		says(t, s.MustRun(t, "update-cloud", "maas", "-c", s.Name).Stderr, "already")
	})
	step(t, "a node that the site lacks stops the update until its machine is removed", func(t *testing.T) {
		id := s.addMachine(t, "untagged.maas", "--wait")
		first.Close()
		must(t, s.sim.Operator.Release("untagged"))
		s.sim.waitUntilReady(t, "untagged")
		says(t, s.MustFail(t, "update-cloud", "maas", "-f", at(second)).Stderr, "such as untagged", "remove-machine --force")
		s.MustRun(t, "remove-machine", id, "--force", "--no-prompt")
	})
	step(t, "the controller follows its site to a new address", func(t *testing.T) {
		says(t, s.MustRun(t, "update-cloud", "maas", "-f", at(second)).Stderr, "now uses the new definition", "is updated")
		wantSet(t, "endpoints", endpoints(), second.URL, second.URL)
		s.MustRun(t, "add-machine", "node-c.maas", "--wait")
		s.sim.wantOwned(t, "node-a", "node-c")
		says(t, s.MustRun(t, "audit-log", "--action", "update-cloud").Stdout, second.URL)
	})
	step(t, "nobody is shown a secret, and a reader changes nothing", func(t *testing.T) {
		reader := harness.New(t)
		reader.MustRun(t, "register", strings.TrimSpace(s.MustRun(t, "add-user", "bob").Stdout))
		defer reader.MustRun(t, "unregister", s.Name, "--no-prompt")
		for _, client := range []*harness.Sandbox{s.Sandbox, reader} {
			shown := client.MustRun(t, "show-cloud", "maas", "--include-config").Stdout
			says(t, shown, "ftp-proxy: http://(hidden)@", "request-lifetime: 1s", "maas-pool:")
			shown += client.MustRun(t, "show-model").Stdout + client.MustRun(t, "clouds", "-c", s.Name, "--format", "yaml").Stdout
			s.wantNoKey(t, "what is shown", shown)
			equal(t, "the password is shown", strings.Contains(shown, password), false)
		}
		reader.MustFail(t, "update-cloud", "maas", "-f", at(third))
		wantSet(t, "endpoints", endpoints(), second.URL, second.URL)
	})
	step(t, "a backup from before the move is restored at the new address", func(t *testing.T) {
		s.MAASNode("node-a").PowerCut(t)
		says(t, s.MustRun(t, "restore-backup", backup, "--no-prompt", "--to", "node-b.maas").Stderr, "has moved")
		wantSet(t, "endpoints", endpoints(), second.URL, second.URL)
	})
	step(t, "kill-controller follows a move that only the client knows of", func(t *testing.T) {
		second.Close()
		s.MustRun(t, "update-cloud", "maas", "-f", at(wrong), "--client")
		says(t, s.MustFail(t, "kill-controller", s.Name, "--no-prompt").Stderr, "shows none of the controller's instances")
		s.sim.wantOwned(t, "node-a", "node-b", "node-c")
		s.MustRun(t, "update-cloud", "maas", "-f", at(third), "--client")
		s.MustRun(t, "kill-controller", s.Name, "--no-prompt")
		equal(t, "changes asked of the other site", other.Count(maassim.Match{Method: "POST"}), 0)
	})
}
