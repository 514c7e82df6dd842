package lxd

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster-ha/muster/plugins"
)

func succeeds(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func failsAs(t *testing.T, err error, kind plugins.Kind, text string) {
	t.Helper()
	if plugins.KindOf(err) != kind || !strings.Contains(err.Error(), text) {
		t.Errorf("got %q error %v, want %s with %q", plugins.KindOf(err), err, kind, text)
	}
}

func requestIn(project string) plugins.AcquireRequest {
	return plugins.AcquireRequest{Mark: testMark, Spec: plugins.Spec{Settings: map[string]string{settingProject: project, settingImageServer: ubuntuImageServer}}}
}

func acquireIn(t *testing.T, p *provider, project string) plugins.Instance {
	t.Helper()
	inst, err := p.Acquire(t.Context(), requestIn(project))
	succeeds(t, err)
	return inst
}

func startInstance(t *testing.T, p *provider, inst plugins.Instance) {
	t.Helper()
	succeeds(t, p.Start(t.Context(), plugins.StartRequest{Instance: inst.ID, Mark: testMark}))
}

func TestAnInstanceIsMadeInstalledAndReleased(t *testing.T) {
	inEachDialect(t, func(t *testing.T, f *fakeServer) {
		p := f.provider()
		inst := acquireIn(t, p, "team")
		same(t, inst.State, plugins.StateHeld)
		startInstance(t, p, inst)
		// An instance may report that it has booted, which changes its status.
		f.instances["team/"+inst.Name]["status"] = "Ready"
		inst, err := p.Inspect(t.Context(), inst.ID, testMark.Claim)
		succeeds(t, err)
		same(t, inst.State, plugins.StateBooting)

		succeeds(t, p.Install(t.Context(), plugins.InstallRequest{Instance: inst.ID, Mark: testMark, Files: []plugins.File{{Name: "musterd", Mode: 0o755}}}))
		same(t, f.files, map[string]string{stagingDir + "/musterd": "0755"})

		progress, err := p.Release(t.Context(), inst.ID, testMark)
		succeeds(t, err)
		same(t, progress.Done, true)
		same(t, len(f.instances), 0)
	})
}

func TestAFailedOperationGivesItsCauseAfterOneWait(t *testing.T) {
	inEachDialect(t, func(t *testing.T, f *fakeServer) {
		p := f.provider()
		f.failures["Creating instance"] = "no space left on device"
		_, err := p.Acquire(t.Context(), requestIn("default"))
		failsAs(t, err, plugins.Invalid, "no space left on device")
		same(t, f.count("/wait"), 1)

		f.failures = map[string]string{"Starting instance": "no such bridge", "Deleting instance": "Instance is protected"}
		inst := acquireIn(t, p, "default")
		startInstance(t, p, inst)
		inst, err = p.Inspect(t.Context(), inst.ID, testMark.Claim)
		succeeds(t, err)
		same(t, inst.State, plugins.StateFailed)
		same(t, strings.ToLower(inst.Message), f.product+": no such bridge")

		_, err = p.Release(t.Context(), inst.ID, testMark)
		failsAs(t, err, plugins.Transient, "Instance is protected")
		same(t, f.count("/wait"), 4)
	})
}

func TestAMissingCommandGivesItsStatusAndComplaint(t *testing.T) {
	inEachDialect(t, func(t *testing.T, f *fakeServer) {
		p := f.provider()
		inst := acquireIn(t, p, "team")
		startInstance(t, p, inst)
		f.failures["Executing command"], f.exitStatus = "Command not found", 127
		failsAs(t, p.Install(t.Context(), plugins.InstallRequest{Instance: inst.ID, Mark: testMark}), plugins.Transient, "exit status 127: last line")
	})
}

func TestACreationLeftRunningIsAwaitedAndNotRepeated(t *testing.T) {
	inEachDialect(t, func(t *testing.T, f *fakeServer) {
		f.breakWaits = true
		_, err := f.provider().Acquire(t.Context(), requestIn("team"))
		same(t, plugins.KindOf(err), plugins.Transient)
		// One wait for the creation, and one more before looking for what it made.
		same(t, f.count("/wait"), 2)

		f.breakWaits = false
		acquireIn(t, f.provider(), "team")
		same(t, f.count("POST /1.0/instances"), 1)
	})
}

func TestAnImageIsDownloadedOnceFromItsProductsServer(t *testing.T) {
	inEachDialect(t, func(t *testing.T, f *fakeServer) {
		f.images, f.breakWaits = nil, true
		_, err := f.provider().Acquire(t.Context(), requestIn("default"))
		failsAs(t, err, plugins.Transient, "downloading ubuntu@24.04")
		f.breakWaits = false
		acquireIn(t, f.provider(), "default")

		want := object{"type": "image", "mode": "pull", "protocol": "simplestreams", "image_type": "container", "server": ubuntuImageServer, "alias": "24.04/amd64"}
		if f.product == "incus" {
			want["server"], want["alias"] = incusImageServer, "ubuntu/24.04/cloud/amd64"
		}
		same(t, f.downloads, []object{want})
	})
}

func TestARestrictedCertificateWorksInItsProjects(t *testing.T) {
	inEachDialect(t, func(t *testing.T, f *fakeServer) {
		configuredBefore := f.provider()
		f.allowed = []string{"team"}
		p := f.provider()
		_, err := p.Candidates(t.Context(), requestIn("default").Spec)
		failsAs(t, err, plugins.Invalid, "set the model config key project to team")
		_, err = p.Acquire(t.Context(), requestIn("default"))
		failsAs(t, err, plugins.Invalid, "set the model config key project to team")

		inst := acquireIn(t, p, "team")
		same(t, acquireIn(t, p, "default").ID, inst.ID)
		same(t, f.count("all-projects"), 0)
		for range 2 {
			listed, err := configuredBefore.List(t.Context(), testMark.Cluster)
			succeeds(t, err)
			same(t, len(listed), 1)
		}
		if !f.filtersAllProjects {
			same(t, f.count("all-projects"), 1)
		}

		spaces, err := p.Spaces(t.Context())
		succeeds(t, err)
		same(t, spaces, []plugins.Space{{ID: "br0", Name: "br0", Subnets: []plugins.Subnet{{ID: "br0/192.0.2.0/24", CIDR: "192.0.2.0/24"}}}})
	})
}

func TestOnlyADeletedProjectProvesItsInstancesGone(t *testing.T) {
	inEachDialect(t, func(t *testing.T, f *fakeServer) {
		p := f.provider()
		inst := acquireIn(t, p, "team")

		f.allowed, f.hides = []string{"default"}, f.identities
		_, err := p.Release(t.Context(), inst.ID, testMark)
		same(t, plugins.KindOf(err), plugins.Unauthorised)
		_, err = p.Inspect(t.Context(), inst.ID, testMark.Claim)
		same(t, plugins.KindOf(err), plugins.Unauthorised)

		f.allowed = nil
		clear(f.instances)
		delete(f.projects, "team")
		progress, err := p.Release(t.Context(), inst.ID, testMark)
		succeeds(t, err)
		same(t, progress.Done, true)
		_, err = p.Acquire(t.Context(), requestIn("team"))
		failsAs(t, err, plugins.Invalid, `no project "team"`)
	})
}

func fakeMember(name, scheduler, group string) object {
	return object{"server_name": name, "status": "Online", "architecture": "x86_64", "config": object{keyScheduler: scheduler}, "groups": []string{group}}
}

// offered returns the zones on offer, or else the shortfall.
func offered(t *testing.T, p *provider, spec plugins.Spec) string {
	t.Helper()
	offer, err := p.Candidates(t.Context(), spec)
	succeeds(t, err)
	if len(offer.Candidates) == 0 {
		return offer.Shortfall
	}
	var zones []string
	for _, candidate := range offer.Candidates {
		zones = append(zones, candidate.Hardware.Zone)
	}
	return fmt.Sprintf("%q", zones)
}

func TestReservedMembersTakeOnlyWhatNamesThem(t *testing.T) {
	inEachDialect(t, func(t *testing.T, f *fakeServer) {
		f.members = []object{fakeMember("a", "", "default"), fakeMember("b", "all", "default"), fakeMember("c", "manual", "default"), fakeMember("d", "group", "gpu")}
		p := f.provider()
		for want, spec := range map[string]plugins.Spec{
			`["a" "b"]`: {},
			`["b"]`:     {Constraints: plugins.Constraints{Zones: plugins.Filter{Exclude: []string{"a"}}}},
			`["c"]`:     {Placement: plugins.Placement{Host: "c"}},
			`["d"]`:     {Placement: plugins.Placement{Zone: "d"}},
			`["a" "c"]`: {Constraints: plugins.Constraints{Zones: plugins.Filter{Include: []string{"a", "c"}}}},
		} {
			same(t, offered(t, p, spec), want)
		}

		// The member was reserved after muster chose it.
		req := requestIn("default")
		req.Candidate.ID = "c"
		_, err := p.Acquire(t.Context(), req)
		same(t, plugins.KindOf(err), plugins.NoCapacity)
		req.Spec.Placement.Host = "c"
		inst, err := p.Acquire(t.Context(), req)
		succeeds(t, err)
		same(t, inst.Hardware.Zone, "c")
	})
}

func TestARestrictedProjectLimitsTheChoiceOfMembers(t *testing.T) {
	inEachDialect(t, func(t *testing.T, f *fakeServer) {
		f.members = []object{fakeMember("a", "", "web"), fakeMember("b", "", "default"), fakeMember("c", "", "gpu")}
		f.projects["team"] = object{"restricted": "true", "restricted.cluster.groups": "web, gpu"}
		p, spec := f.provider(), requestIn("team").Spec
		same(t, offered(t, p, spec), `["a" "c"]`)

		f.allowed = []string{"team"}
		same(t, offered(t, p, spec), `[""]`)
		same(t, acquireIn(t, p, "team").Hardware.Zone, "a")
		spec.Placement.Host = "c"
		if got := offered(t, p, spec); !strings.Contains(got, "restricted.cluster.target=allow") {
			t.Errorf("a host that cannot be chosen gave %s", got)
		}
		f.projects["team"]["restricted.cluster.target"] = "allow"
		same(t, offered(t, p, spec), `["c"]`)
	})
}

func TestOfTwoLocalDaemonsTheOneInUseIsChosen(t *testing.T) {
	serve := func(variable, product string, instances *[]string) *http.Server {
		dir := t.TempDir()
		t.Setenv(variable, dir)
		listener, err := new(net.ListenConfig).Listen(t.Context(), "unix", filepath.Join(dir, "unix.socket"))
		succeeds(t, err)
		// A daemon that is killed leaves its socket.
		listener.(*net.UnixListener).SetUnlinkOnClose(false)
		routes := http.NewServeMux()
		routes.HandleFunc("/1.0/instances", func(w http.ResponseWriter, _ *http.Request) { reply(w, *instances) })
		routes.HandleFunc("/1.0", func(w http.ResponseWriter, _ *http.Request) {
			reply(w, object{"auth": "trusted", "api_extensions": []string{"instance_all_projects"}, "environment": object{"server_name": product}})
		})
		server := &http.Server{Handler: routes}
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(func() { _ = server.Close() })
		return server
	}
	chosen := func() string {
		p := &provider{}
		_, err := p.Configure(t.Context(), plugins.Cloud{})
		succeeds(t, err)
		return p.configured.Load().name
	}
	var onIncus []string
	onLXD := []string{"/1.0/instances/someone-elses"}
	serve("LXD_DIR", "lxd", &onLXD)
	incus := serve("INCUS_DIR", "incus", &onIncus)
	same(t, chosen(), "lxd")
	onIncus = []string{instanceLink("team", nameFor(testMark.Claim))}
	same(t, chosen(), "incus")
	found, err := New().Configure(t.Context(), plugins.Cloud{})
	succeeds(t, err)
	same(t, found.Endpoint, "unix://"+filepath.Join(os.Getenv("INCUS_DIR"), "unix.socket"))

	onLXD = []string{instanceLink("default", nameFor("another cluster's"))}
	_, err = New().Configure(t.Context(), plugins.Cloud{})
	failsAs(t, err, plugins.Invalid, "choose one with LXD_DIR or INCUS_DIR")
	incusDir := os.Getenv("INCUS_DIR")
	t.Setenv("INCUS_DIR", os.Getenv("LXD_DIR"))
	same(t, chosen(), "lxd")
	t.Setenv("INCUS_DIR", incusDir)

	onLXD = nil
	succeeds(t, incus.Close())
	_, err = New().Configure(t.Context(), plugins.Cloud{})
	failsAs(t, err, plugins.Transient, "choose one with LXD_DIR or INCUS_DIR")
}
