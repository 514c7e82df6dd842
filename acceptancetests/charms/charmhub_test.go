package charms

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/fakecharmhub"
	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/testcharm"
)

func TestCharmhub(t *testing.T) {
	t.Parallel()
	hub := fakecharmhub.Start(t)
	c := harness.New(t).Bootstrap(t, "local", "test", "--config", "charmhub-url="+hub.URL)
	node := c.Node(t, "0")
	// The local cloud's machines have this host's base.
	var status struct {
		Machines map[string]struct {
			Base struct{ Name, Channel string }
		}
	}
	must(t, json.Unmarshal([]byte(c.MustRun(t, "status", "--format", "json").Stdout), &status))
	bases := []string{"ubuntu@24.04", status.Machines["0"].Base.Name + "@" + status.Machines["0"].Base.Channel}
	web := func(version string) []byte {
		return testcharm.Named("web").WithMetadata(dataResource).With(testcharm.Files{"version": version}).Zip(t)
	}
	release := func(revision int, channel, version string) {
		hub.Add(fakecharmhub.Release{
			Name: "web", Revision: revision, Channel: channel, Bases: bases, Archive: web(version),
			Resources: []fakecharmhub.Resource{{Name: "data", Revision: revision, Content: []byte(version)}},
		})
	}
	deploy := func(t *testing.T, args ...string) harness.Result {
		return c.Run(t, append([]string{"deploy", "--force"}, args...)...)
	}
	mustDeploy := func(t *testing.T, args ...string) {
		c.MustRun(t, append([]string{"deploy", "--force", "--to", "0"}, args...)...)
	}
	want := func(t *testing.T, name, channel string, revision int) {
		t.Helper()
		if got := applications(t, c)[name]; got != (application{"charmhub", channel, revision}) {
			t.Fatalf("%s: got %+v", name, got)
		}
	}
	release(1, "stable", "one")
	release(2, "edge", "two")

	step(t, "refusals record nothing", func(t *testing.T) {
		hub.Add(fakecharmhub.Release{Name: "stack", Bundle: true, Archive: []byte("x")})
		hub.Add(fakecharmhub.Release{Name: "pod", Archive: testcharm.Named("pod").WithMetadata("containers: {a: {}}").Zip(t)})
		hub.Add(fakecharmhub.Release{Name: "mainframe", Arches: []string{"z80"}, Archive: []byte("x")})
		wantRefusal(t, deploy(t, "absent"), `no charm named "absent"`)
		wantRefusal(t, deploy(t, "stack"), "is a bundle")
		wantRefusal(t, deploy(t, "pod"), "Kubernetes charm")
		wantRefusal(t, deploy(t, "mainframe"), "no release", "ubuntu@24.04 (z80)")
		wantRefusal(t, deploy(t, "web", "--channel", "beta"), "no release in channel beta", "latest/edge: ")
		wantRefusal(t, deploy(t, "web", "--base", "ubuntu@16.04"), "for ubuntu@16.04", "ubuntu@24.04")
		wantRefusal(t, deploy(t, "web", "--channel", "stable", "--revision", "9"), "no revision 9")
		for fault, text := range map[fakecharmhub.Fault]string{
			fakecharmhub.WrongBytes: "wrong checksum", fakecharmhub.CutShort: "wrong size", fakecharmhub.TooLong: "wrong size", fakecharmhub.Missing: "404",
		} {
			hub.BreakDownloads(fault)
			wantRefusal(t, deploy(t, "web"), "ch:web-1", text)
		}
		hub.BreakDownloads(fakecharmhub.NoFault)
		if holds(node, web("one")) {
			t.Error("a bad download was kept")
		}
		wantRefusal(t, deploy(t, "web", "--resource", "data=9"), `resource "data"`, "no revision 9")
		wantApplications(t, c)
		if machines := c.Status(t).IDs(); len(machines) != 1 {
			t.Errorf("machines: %q", machines)
		}
	})
	step(t, "by name, with its resource, downloaded once", func(t *testing.T) {
		c.MustRun(t, "deploy", "--force", "web", "--dry-run")
		wantApplications(t, c)
		before := hub.Counts().Downloads
		mustDeploy(t, "web", "--wait")
		want(t, "web", "latest/stable", 1)
		if !holds(node, []byte("one")) || hub.Counts().Downloads != before {
			t.Errorf("the resource is missing, or there were more than %d downloads: %+v", before, hub.Counts())
		}
	})
	step(t, "a revision gets its channel's resources", func(t *testing.T) {
		mustDeploy(t, "web", "pinned", "--channel", "edge", "--revision", "1")
		want(t, "pinned", "edge", 1)
		if !holds(node, []byte("two")) || holds(node, web("two")) {
			t.Error("want the resource of edge, and not its charm")
		}
	})
	step(t, "a refresh follows the channel, and keeps a user's own resource", func(t *testing.T) {
		c.MustRun(t, "refresh", "pinned", "--resource", "data="+writeFile(t, []byte("mine")))
		release(3, "edge", "three")
		c.MustRun(t, "refresh", "pinned")
		want(t, "pinned", "edge", 3)
		if holds(node, []byte("three")) {
			t.Error("Charmhub's resource was fetched")
		}
	})
	step(t, "through a proxy, unless no-proxy names the host", func(t *testing.T) {
		// This address reaches the same server, and is not exempt from proxies as 127.0.0.1 is.
		c.MustRun(t, "model-config", "charmhub-url="+strings.Replace(hub.URL, "127.0.0.1", "0.0.0.0", 1), "juju-http-proxy="+hub.URL)
		release(4, "stable", "four")
		before := hub.Counts()
		c.MustRun(t, "refresh", "web")
		want(t, "web", "latest/stable", 4)
		after := hub.Counts()
		if after.Downloads != before.Downloads+2 || after.Proxied != 2+after.Lookups-before.Lookups {
			t.Errorf("before: %+v; after: %+v", before, after)
		}
		c.MustRun(t, "model-config", "juju-no-proxy=0.0.0.0")
		c.MustRun(t, "deploy", "--force", "web", "direct", "--dry-run")
		if last := hub.Counts(); last.Proxied != after.Proxied || last.Lookups == after.Lookups {
			t.Errorf("before: %+v; after: %+v", after, last)
		}
	})
	step(t, "through the controller model's proxy, for a model that has writers", func(t *testing.T) {
		c.MustRun(t, "add-model", "team", "--no-switch", "--config", "juju-http-proxy="+hub.URL,
			"--config", "charmhub-url="+strings.Replace(hub.URL, "127.0.0.1", "0.0.0.0", 1))
		proxied := func() bool {
			before := hub.Counts()
			c.MustRun(t, "deploy", "-m", "team", "--force", "web", "--dry-run")
			return hub.Counts().Proxied > before.Proxied
		}
		if !proxied() {
			t.Error("a model with no writers did not use its own proxy")
		}
		c.MustRun(t, "add-user", "bob", "--access", "none")
		c.MustRun(t, "grant", "bob", "write", "team")
		if proxied() {
			t.Error("a controller used a proxy that a writer can set")
		}
		c.MustRun(t, "model-config", "--reset", "juju-no-proxy")
		if !proxied() {
			t.Error("the controller model's proxy was not used")
		}
	})
}
