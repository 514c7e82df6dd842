package local_test

import (
	"os"
	"strings"
	"testing"

	"github.com/muster-ha/muster/plugins"
)

func TestEditingTheRecordReaddressesTheInstance(t *testing.T) {
	c := newCloud(t)
	i := c.acquire()
	edit := strings.NewReplacer(i.Interfaces[0].Addresses[0].String(), "127.200.1.2", "\n", "\r\n")
	c.write(i, "instance.json", "\uFEFF"+edit.Replace(c.read(i, "instance.json")))
	check(t, c.Mark(t.Context(), i.ID, i.Mark))
	if got := c.look(i).Interfaces[0].Addresses[0].String(); got != "127.200.1.2" {
		t.Errorf("the address is %s", got)
	}
}

func TestADamagedInstanceIsNeitherGoneNorReleased(t *testing.T) {
	c := newCloud(t)
	i := c.running()
	good := c.read(i, "instance.json")
	for name, damage := range map[string]func(){
		"cut short":      func() { c.write(i, "instance.json", good[:20]) },
		"a later format": func() { c.write(i, "instance.json", strings.Replace(good, `"version": 1`, `"version": 2`, 1)) },
		"no address":     func() { c.write(i, "instance.json", strings.Replace(good, "address", "adress", 1)) },
		"deleted":        func() { check(t, os.Remove(c.path(i, "instance.json"))) },
	} {
		damage()
		if got := c.look(i); got.State != plugins.StateUnknown || got.Mark != (plugins.Mark{}) || !strings.Contains(got.Message, "instance.json") {
			t.Errorf("%s: listed as %+v; want it unknown and unmarked, naming the file", name, got)
		}
		if _, err := c.Lookup(t.Context(), plugins.LookupRequest{Claim: i.Mark.Claim}); err == nil {
			t.Errorf("%s: Lookup claims to know", name)
		}
		if _, err := c.Release(t.Context(), i.ID, i.Mark); err == nil || !alive(c.pid(i)) {
			t.Errorf("%s: released without proof", name)
		}
		c.write(i, "instance.json", good)
	}
}

func TestAnInterruptedReleaseIsFinished(t *testing.T) {
	c := newCloud(t)
	begun := c.acquire()
	c.write(begun, "instance.json", strings.Replace(c.read(begun, "instance.json"), "{", `{"releasing": true,`, 1))
	if err := c.start(begun, "0s", agentFiles); plugins.KindOf(err) != plugins.NotFound || c.look(begun).State != plugins.StateReleasing {
		t.Errorf("Start returned %v, and the instance is %s; want it left releasing", err, c.look(begun).State)
	}
	c.release(begun)

	emptied := c.acquire()
	check(t, os.Remove(c.path(emptied, "instance.json")))
	c.release(emptied)
}

func TestAnIDCannotNameAnotherFolder(t *testing.T) {
	c := newCloud(t)
	i := c.acquire()
	for _, id := range []plugins.InstanceID{"", ".", "../local/" + i.ID} {
		if progress, err := c.Release(t.Context(), id, i.Mark); err != nil || !progress.Done {
			t.Errorf("releasing %q: %+v, %v", id, progress, err)
		}
	}
	c.look(i)
}

func TestBadStartsChangeNothing(t *testing.T) {
	c := newCloud(t)
	i := c.acquire()
	expectInvalid(t, c.start(i, "soon", agentFiles), `boot-delay "soon"`)
	expectInvalid(t, c.start(i, "-1s", agentFiles), `boot-delay "-1s"`)
	for name, want := range map[string]string{"../escape": "outside", "./instance.json": "keeps for itself", "agent.conf": "do not include musterd"} {
		expectInvalid(t, c.start(i, "0s", []plugins.File{{Name: name}}), want)
	}
	if entries, err := os.ReadDir(c.path(i, "")); err != nil || len(entries) != 1 || c.look(i).State != plugins.StateHeld {
		t.Errorf("the folder holds %v, %v; want only the record of a held instance", entries, err)
	}
}

func TestPlacement(t *testing.T) {
	c := newCloud(t)
	zones := func(include, exclude []string) plugins.Spec {
		return plugins.Spec{Constraints: plugins.Constraints{Zones: plugins.Filter{Include: include, Exclude: exclude}}}
	}
	for want, spec := range map[string]plugins.Spec{
		"a": {Constraints: plugins.Constraints{MemMiB: 1 << 40}},
		"b": {Placement: plugins.Placement{Zone: "b"}},
		"c": zones([]string{"b", "c"}, []string{"b"}),
	} {
		if got, err := c.Acquire(t.Context(), c.request(spec)); err != nil || got.Hardware.Zone != want {
			t.Errorf("%+v got zone %q, %v; want %s", spec, got.Hardware.Zone, err, want)
		}
	}
	for want, spec := range map[string]plugins.Spec{
		`unknown zone "d"`: {Placement: plugins.Placement{Zone: "d"}},
		`unknown zone "e"`: zones([]string{"a", "e"}, nil),
		"every zone":       zones(nil, []string{"a", "b", "c"}),
		`not "vax"`:        {Constraints: plugins.Constraints{Arch: "vax"}},
		"no named hosts":   {Placement: plugins.Placement{Host: "node1"}},
	} {
		_, err := c.Acquire(t.Context(), c.request(spec))
		expectInvalid(t, err, want)
	}
}

func TestConfigureChecksTheRootAndMakesNothing(t *testing.T) {
	c := newCloud(t)
	if _, err := os.Stat(c.root); !os.IsNotExist(err) {
		t.Errorf("Configure made the root: %v", err)
	}
	for endpoint, want := range map[string]string{"": "absolute", "local": "absolute", os.DevNull: "not a folder"} {
		_, err := c.Configure(t.Context(), plugins.Cloud{Endpoint: endpoint})
		expectInvalid(t, err, want)
	}
}
