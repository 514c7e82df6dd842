package plugins_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/muster-ha/muster/plugins"
)

const patience = time.Minute

// TestMain lets the test binary play other parts, chosen by the name it is run under.
func TestMain(m *testing.M) {
	switch filepath.Base(os.Args[0]) {
	case "muster-provider-mirror":
		plugins.Serve(mirror{})
	case "muster-provider-puppet":
		plugins.Serve(puppet{})
	case "host":
		client, err := plugins.Launch(context.Background(), plugins.LaunchConfig{Path: os.Args[1]})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(client.Pid())
		<-client.Exited()
	default:
		m.Run()
	}
}

func selfAs(t *testing.T, name string) string {
	t.Helper()
	self, err := os.Executable()
	check(t, err)
	path := filepath.Join(t.TempDir(), name)
	check(t, os.Symlink(self, path))
	return path
}

func launch(t *testing.T, config plugins.LaunchConfig) *plugins.Client {
	t.Helper()
	client, err := plugins.Launch(t.Context(), config)
	check(t, err)
	t.Cleanup(client.Close)
	return client
}

func launchPuppet(t *testing.T) *plugins.Client {
	t.Helper()
	return launch(t, plugins.LaunchConfig{Path: selfAs(t, "muster-provider-puppet")})
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// puppet has no optional interface, and does what List's cluster id says.
type puppet struct{ plugins.Provider }

func (puppet) Describe(context.Context) (plugins.Description, error) {
	return plugins.Description{Type: "puppet"}, nil
}

func (puppet) List(ctx context.Context, order plugins.ClusterID) ([]plugins.Instance, error) {
	say := func(text string) []plugins.Instance { return []plugins.Instance{{Message: text}} }
	switch verb, object, _ := strings.Cut(string(order), " "); verb {
	case "fail":
		return nil, fmt.Errorf("listing: %w", plugins.Errorf(plugins.Kind(object), "100%% \xff"))
	case "fail-plainly":
		return nil, errors.New("no kind")
	case "wait":
		<-ctx.Done()
		return nil, fmt.Errorf("the cloud is slow: %w", ctx.Err())
	case "deadline":
		_, ok := ctx.Deadline()
		return say(strconv.FormatBool(ok)), nil
	case "environ":
		return say(strings.Join(os.Environ(), "\n")), nil
	case "print":
		fmt.Println("to stdout")
		fmt.Fprintln(os.Stderr, "to stderr")
		log.Print("to the log")
	case "panic":
		panic("out of string")
	case "spawn":
		child := exec.Command("sleep", "600")
		child.Stdout, child.Stderr = firstStdout, firstStderr
		if err := child.Start(); err != nil {
			return nil, err
		}
		return say(strconv.Itoa(child.Process.Pid)), nil
	case "garble":
		return []plugins.Instance{{State: "molten", Message: "\xff", Interfaces: []plugins.Interface{{Addresses: []netip.Addr{{}}}}}}, nil
	case "crowd":
		instances := make([]plugins.Instance, 10_000)
		for i := range instances {
			instances[i] = plugins.Instance{ID: plugins.InstanceID(strconv.Itoa(i)), Message: strings.Repeat("x", 1000)}
		}
		return instances, nil
	}
	return nil, nil
}

func (puppet) Start(_ context.Context, req plugins.StartRequest) error {
	return plugins.Errorf(plugins.Invalid, "got %d bytes", len(req.Files[0].Content))
}

// The real streams, before Serve replaces them.
var firstStdout, firstStderr = os.Stdout, os.Stderr

// mirror accepts only full requests, and gives full replies.
type mirror struct{}

func expectFull[T any](got T) error { return expectEqual(got, full[T]()) }

func expectEqual[T any](got, want T) error {
	if !reflect.DeepEqual(got, want) {
		return fmt.Errorf("the plugin got %+v; want %+v", got, want)
	}
	return nil
}

func (mirror) Describe(context.Context) (plugins.Description, error) {
	return full[plugins.Description](), nil
}

func (mirror) Configure(_ context.Context, cloud plugins.Cloud) (plugins.Site, error) {
	return full[plugins.Site](), expectFull(cloud)
}

func (mirror) Acquire(_ context.Context, req plugins.AcquireRequest) (plugins.Instance, error) {
	return full[plugins.Instance](), expectEqual(req, fullAcquisition())
}

func (mirror) Lookup(_ context.Context, req plugins.LookupRequest) ([]plugins.Instance, error) {
	return full[[]plugins.Instance](), expectFull(req)
}

func (mirror) Mark(_ context.Context, id plugins.InstanceID, mark plugins.Mark) error {
	return errors.Join(expectFull(id), expectFull(mark))
}

func (mirror) Start(_ context.Context, req plugins.StartRequest) error {
	return expectEqual(req, fullStart())
}

func (mirror) List(_ context.Context, cluster plugins.ClusterID) ([]plugins.Instance, error) {
	return full[[]plugins.Instance](), expectFull(cluster)
}

func (mirror) ListOnly(_ context.Context, cluster plugins.ClusterID, ids []plugins.InstanceID) ([]plugins.Instance, error) {
	return full[[]plugins.Instance](), errors.Join(expectFull(cluster), expectFull(ids))
}

func (mirror) NoteSuccessor(_ context.Context, id plugins.InstanceID, mark plugins.Mark, successor plugins.InstanceID) error {
	return errors.Join(expectFull(id), expectFull(mark), expectEqual(successor, "successor"))
}

func (mirror) Release(_ context.Context, id plugins.InstanceID, mark plugins.Mark) (plugins.ReleaseProgress, error) {
	return full[plugins.ReleaseProgress](), errors.Join(expectFull(id), expectFull(mark))
}

func (mirror) Inspect(_ context.Context, id plugins.InstanceID, claim plugins.Claim) (plugins.Instance, error) {
	return full[plugins.Instance](), errors.Join(expectFull(id), expectFull(claim))
}

func (mirror) EraseOnRelease(_ context.Context, id plugins.InstanceID, mark plugins.Mark) error {
	return errors.Join(expectFull(id), expectFull(mark))
}

func (mirror) PowerOff(_ context.Context, id plugins.InstanceID, mark plugins.Mark) (plugins.PowerProgress, error) {
	return full[plugins.PowerProgress](), errors.Join(expectFull(id), expectFull(mark))
}

func (mirror) PowerOn(_ context.Context, id plugins.InstanceID, mark plugins.Mark) (plugins.PowerProgress, error) {
	return full[plugins.PowerProgress](), errors.Join(expectFull(id), expectFull(mark))
}

func (mirror) CheckReinstall(_ context.Context, req plugins.ReinstallRequest) error {
	return expectFull(req)
}

func (mirror) Candidates(_ context.Context, spec plugins.Spec) (plugins.Offer, error) {
	return full[plugins.Offer](), expectFull(spec)
}

func (mirror) Zones(context.Context) ([]string, error) { return full[[]string](), nil }

func (mirror) Spaces(context.Context) ([]plugins.Space, error) { return full[[]plugins.Space](), nil }

func (mirror) Install(_ context.Context, req plugins.InstallRequest) error { return expectFull(req) }

func (mirror) Delegate(_ context.Context, cluster plugins.ClusterID) (plugins.Cloud, error) {
	return full[plugins.Cloud](), expectFull(cluster)
}

func (mirror) ExchangeCredential(_ context.Context, cloud plugins.Cloud) (plugins.Exchange, error) {
	return full[plugins.Exchange](), expectFull(cloud)
}

func (mirror) Revoke(_ context.Context, cluster plugins.ClusterID) error { return expectFull(cluster) }

func (mirror) Adoptees(context.Context) ([]plugins.Adoptee, error) {
	return full[[]plugins.Adoptee](), nil
}

func (mirror) Adopt(_ context.Context, id plugins.InstanceID, mark plugins.Mark) (plugins.Instance, error) {
	return full[plugins.Instance](), errors.Join(expectFull(id), expectFull(mark))
}

// Acquire and Start reach a provider with one tenure only.

func fullAcquisition() plugins.AcquireRequest {
	req := full[plugins.AcquireRequest]()
	req.Mark.Tenure = plugins.Acquired
	return req
}

func fullStart() plugins.StartRequest {
	req := full[plugins.StartRequest]()
	req.Mark.Tenure = plugins.Acquired
	return req
}

// full returns a T with its own value in every field, so that one which the wire
// drops or swaps is noticed, even if it was added after this test.
func full[T any]() (value T) {
	count := 0
	fill(reflect.ValueOf(&value).Elem(), &count)
	return value
}

func fill(v reflect.Value, count *int) {
	*count++
	switch {
	case v.Type() == reflect.TypeFor[netip.Addr]():
		v.Set(reflect.ValueOf(netip.MustParseAddr(fmt.Sprintf("fd00::%d", *count))))
	case v.Type() == reflect.TypeFor[plugins.State]():
		v.SetString(string(plugins.StateBooting))
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i), count)
		}
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fill(v.Index(0), count)
		fill(v.Index(1), count)
	case v.Kind() == reflect.Map:
		element := reflect.New(v.Type().Elem()).Elem()
		fill(element, count)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf("key"), element)
	case v.Kind() == reflect.Pointer:
		// A pointer to false must not arrive as nil.
		v.Set(reflect.New(v.Type().Elem()))
		if v.Elem().Kind() == reflect.Struct {
			fill(v.Elem(), count)
		}
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(int64(*count))
	case v.CanUint():
		v.SetUint(uint64(*count))
	default:
		v.SetString(fmt.Sprintf("text %d", *count))
	}
}
