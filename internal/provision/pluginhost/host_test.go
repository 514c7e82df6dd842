package pluginhost_test

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/juju/clock/testclock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/provision/pluginhost"
	"github.com/muster-ha/muster/plugins"
)

const pluginName = "muster-provider-test"

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == pluginName {
		plugins.Serve(&provider{})
		return
	}
	m.Run()
}

// provider's endpoint is a folder. A file "refuse" there holds the kind that
// Configure fails with.
type provider struct {
	plugins.Provider
	dir string
}

func (*provider) Describe(context.Context) (plugins.Description, error) {
	return plugins.Description{Type: "test"}, nil
}

func (p *provider) Configure(_ context.Context, cloud plugins.Cloud) (plugins.Site, error) {
	if kind, err := os.ReadFile(filepath.Join(cloud.Endpoint, "refuse")); err == nil {
		return plugins.Site{}, plugins.Errorf(plugins.Kind(kind), "refused")
	}
	p.dir = cloud.Endpoint
	return plugins.Site{RequestLifetime: time.Hour}, nil
}

// Zones gives away the plugin's pid.
func (p *provider) Zones(context.Context) ([]string, error) {
	if p.dir == "" {
		return nil, errors.New("not configured")
	}
	return []string{strconv.Itoa(os.Getpid())}, nil
}

// List hangs, whatever its context says.
func (p *provider) List(context.Context, plugins.ClusterID) ([]plugins.Instance, error) {
	if err := os.WriteFile(filepath.Join(p.dir, "hanging"), nil, 0o600); err != nil {
		return nil, err
	}
	select {}
}

type fixture struct {
	*pluginhost.Host
	t         *testing.T
	clock     *testclock.Clock
	dir, path string
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{t: t, clock: testclock.NewClock(time.Now()), dir: t.TempDir()}
	f.path = filepath.Join(f.dir, pluginName)
	f.installPlugin()
	f.Host = pluginhost.New(pluginhost.Config{Path: f.path, Cloud: plugins.Cloud{Endpoint: f.dir}, Clock: f.clock})
	t.Cleanup(f.Close)
	return f
}

func (f *fixture) installPlugin() {
	self, err := os.Executable()
	check(f.t, err)
	check(f.t, os.Symlink(self, f.path))
}

func (f *fixture) pid() int {
	f.t.Helper()
	zones, err := f.Zones(f.t.Context())
	check(f.t, err)
	pid, err := strconv.Atoi(zones[0])
	check(f.t, err)
	return pid
}

// hang returns once a call is hanging in the plugin.
func (f *fixture) hang(ctx context.Context) <-chan error {
	f.t.Helper()
	result := make(chan error, 1)
	go func() {
		_, err := f.List(ctx, "")
		result <- err
	}()
	flag := filepath.Join(f.dir, "hanging")
	for deadline := time.Now().Add(time.Minute); os.Remove(flag) != nil; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.t.Fatal("the call never reached the plugin")
		}
	}
	return result
}

// crash kills the plugin in the middle of a call.
func (f *fixture) crash() (pid int) {
	f.t.Helper()
	pid = f.pid()
	result := f.hang(f.t.Context())
	check(f.t, syscall.Kill(pid, syscall.SIGKILL))
	expectError(f.t, <-result, plugins.Transient, "killed")
	return pid
}

func (f *fixture) expectFailure(kind plugins.Kind, text string) {
	f.t.Helper()
	_, err := f.Zones(f.t.Context())
	expectError(f.t, err, kind, text)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectError(t *testing.T, err error, kind plugins.Kind, text string) {
	t.Helper()
	if plugins.KindOf(err) != kind || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, of kind %q; want kind %q with %q", err, plugins.KindOf(err), kind, text)
	}
}

func expectGone(t *testing.T, pid int) {
	t.Helper()
	if err := syscall.Kill(pid, 0); !errors.Is(err, syscall.ESRCH) {
		t.Errorf("process %d is still there", pid)
	}
}

func TestCallersShareOneLaunch(t *testing.T) {
	f := newFixture(t)
	var calls sync.WaitGroup
	var zones [8][]string
	for i := range zones {
		calls.Go(func() { zones[i], _ = f.Zones(t.Context()) })
	}
	calls.Wait()
	want := strconv.Itoa(f.pid())
	for _, got := range zones {
		if len(got) != 1 || got[0] != want {
			t.Errorf("a call reached plugin %v; want %s", got, want)
		}
	}
	info, err := f.Info(t.Context())
	check(t, err)
	if info.Description.Type != "test" || info.Site.RequestLifetime != time.Hour || info.Abilities != (plugins.Abilities{Zones: true}) {
		t.Errorf("info is %+v", info)
	}
}

func TestACrashingPluginIsRelaunchedWithBackoff(t *testing.T) {
	f := newFixture(t)
	f.crash()
	for _, delay := range []time.Duration{250 * time.Millisecond, 500 * time.Millisecond, time.Second} {
		f.crash()
		f.expectFailure(plugins.Transient, "died or hung; next launch in "+delay.String())
		f.clock.Advance(delay)
	}

	// A good run wipes the slate.
	f.pid()
	f.clock.Advance(time.Minute)
	f.crash()
	f.crash()
	f.expectFailure(plugins.Transient, "next launch in 250ms")
}

func TestAFailedLaunchIsTransientAndSaysWhy(t *testing.T) {
	f := newFixture(t)
	check(t, os.Remove(f.path))
	for range 9 {
		f.clock.Advance(15 * time.Second)
		f.expectFailure(plugins.Transient, "no such file")
	}
	f.installPlugin()
	f.expectFailure(plugins.Transient, "no such file or directory; next launch in 15s")
	f.clock.Advance(15 * time.Second)
	f.pid()
}

func TestAPluginThatDoesNotAnswerIsReplaced(t *testing.T) {
	for name, frozen := range map[string]bool{"hung": false, "frozen": true} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			first := f.pid()
			if frozen {
				check(t, syscall.Kill(first, syscall.SIGSTOP))
			}
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
			defer cancel()
			_, err := f.List(ctx, "")
			expectError(t, err, plugins.Transient, "did not answer")
			expectGone(t, first)
			if f.pid() == first {
				t.Error("the plugin was not replaced")
			}
		})
	}
}

func TestACancelledCallSparesThePlugin(t *testing.T) {
	f := newFixture(t)
	first := f.pid()
	ctx, cancel := context.WithCancel(t.Context())
	result := f.hang(ctx)
	cancel()
	if err := <-result; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v; want it cancelled", err)
	}
	if f.pid() != first {
		t.Error("the plugin was replaced")
	}
}

func TestAFailedConfigureIsTriedAgain(t *testing.T) {
	f := newFixture(t)
	refuse := filepath.Join(f.dir, "refuse")
	for returned, want := range map[plugins.Kind]plugins.Kind{
		plugins.Unauthorised: plugins.Unauthorised,
		plugins.Invalid:      plugins.Invalid,
		plugins.Transient:    plugins.Transient,
		plugins.NotFound:     plugins.Transient,
		plugins.NoCapacity:   plugins.Transient,
		plugins.Fenced:       plugins.Transient,
	} {
		check(t, os.WriteFile(refuse, []byte(returned), 0o600))
		f.expectFailure(want, "refused")
	}
	check(t, os.Remove(refuse))
	f.pid()
}

func TestCloseEndsThePluginAndItsCalls(t *testing.T) {
	f := newFixture(t)
	pid := f.pid()
	result := f.hang(t.Context())
	f.Close()
	expectGone(t, pid)
	expectError(t, <-result, plugins.Transient, pluginName)
	f.expectFailure(plugins.Transient, "shut down")
}

func TestDescribeChecksTheChecksum(t *testing.T) {
	path := newFixture(t).path
	if description, err := pluginhost.Describe(t.Context(), path, ""); err != nil || description.Type != "test" {
		t.Errorf("described as %+v, %v", description, err)
	}
	_, err := pluginhost.Describe(t.Context(), path, "0123")
	expectError(t, err, plugins.Invalid, "checksum")

	host := pluginhost.New(pluginhost.Config{Path: path, SHA256: "0123"})
	defer host.Close()
	_, err = host.Info(t.Context())
	expectError(t, err, plugins.Transient, "checksum")
}
