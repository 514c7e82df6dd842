// Package balanced holds the steps that test docs/examples/bundle.yaml, so that
// a suite can run them on any cloud.
package balanced

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

// The default ports of the example charms.
const (
	BalancerPort = "8400"
	VitalsPort   = "8440"
)

// Site is a model in which the bundle has been deployed.
type Site struct {
	Cluster *harness.Cluster
	Model   string
	// Get returns the text at a URL. If it is nil, the test's own process asks.
	Get func(t testing.TB, url string) (string, error)
	// PowerCut stops a controller machine at once, and leaves it stopped.
	PowerCut func(t testing.TB, machine string)
}

// Exercise fetches pages through the balancer, adds a unit, removes one, kills the controllers' leader, and
// adds and removes again. The cluster needs three controllers. addFlags, such as --to lxd:0, are for the first add-unit.
func (s Site) Exercise(t testing.TB, addFlags ...string) {
	t.Helper()
	s.Check(t, "hello/0", "hello/1", "hello/2")

	s.Change(t, append([]string{"add-unit", "hello"}, addFlags...)...)
	s.Check(t, "hello/0", "hello/1", "hello/2", "hello/3")

	s.Change(t, "remove-unit", "hello/1", "--no-prompt")
	s.Check(t, "hello/0", "hello/2", "hello/3")

	killed := s.Cluster.Leader(t)
	s.PowerCut(t, killed)
	s.Cluster.WaitFor(t, "another controller to lead", func(status harness.Status) error {
		if !slices.ContainsFunc(status.IDs(), func(id string) bool { return id != killed && status.Machines[id].Leader }) {
			return fmt.Errorf("none does, of %v", status.IDs())
		}
		return nil
	})
	s.Cluster.WaitForModel(t, s.Model, "every agent to be attached again", func(status harness.Status) error {
		for name, unit := range status.Units() {
			if unit.Agent.Current != "idle" {
				return fmt.Errorf("%s is %+v", name, unit)
			}
		}
		return nil
	})
	s.Check(t, "hello/0", "hello/2", "hello/3")

	s.Change(t, "remove-unit", "hello/2", "--no-prompt")
	s.Change(t, "add-unit", "hello")
	s.Check(t, "hello/0", "hello/3", "hello/4")
}

// Change runs a command with --wait, and the patience that real boots need.
func (s Site) Change(t testing.TB, args ...string) harness.Result {
	t.Helper()
	args = append(args, "-m", s.Cluster.Name+":"+s.Model, "--wait", "--timeout", "5m")
	result := s.Cluster.StartWithin(t, 6*time.Minute, args...).Wait()
	if result.Code != 0 {
		t.Fatalf("the command failed:\n%s", result)
	}
	return result
}

// Check fails unless the balancer lists exactly these units, serves each one's page, and each has its subordinate.
// It does not wait, since --wait has.
func (s Site) Check(t testing.TB, live ...string) {
	t.Helper()
	units := s.principals(t)
	if len(units["hello"]) != len(live) {
		t.Fatalf("hello has %v, want %v", units["hello"], live)
	}
	if listed := s.Backends(t); !slices.Equal(listed, live) {
		t.Fatalf("the balancer lists %v, want %v", listed, live)
	}
	var pages string
	for range live {
		pages += s.page(t, units["balancer"]["balancer/0"].Address, BalancerPort, "/")
	}
	for _, name := range live {
		unit := units["hello"][name]
		if !strings.Contains(pages, " from "+name+"\n") {
			t.Errorf("no request reached %s:\n%s", name, pages)
		}
		if len(unit.Subordinates) != 1 {
			t.Fatalf("%s has the subordinates %v, want one", name, unit.Subordinates)
		}
		if report := s.page(t, unit.Address, VitalsPort, "/"); !strings.HasPrefix(report, name+" load ") {
			t.Errorf("the subordinate of %s says %q", name, report)
		}
	}
}

// Backends returns the units that the balancer lists.
func (s Site) Backends(t testing.TB) (units []string) {
	t.Helper()
	for line := range strings.Lines(s.page(t, s.principals(t)["balancer"]["balancer/0"].Address, BalancerPort, "/backends")) {
		units = append(units, strings.Fields(line)[0])
	}
	return units
}

type principal struct {
	Address      string                  `json:"public-address"`
	Subordinates map[string]harness.Unit `json:"subordinates"`
}

// principals returns units by application and name.
func (s Site) principals(t testing.TB) map[string]map[string]principal {
	t.Helper()
	var status struct {
		Applications map[string]struct {
			Units map[string]principal `json:"units"`
		} `json:"applications"`
	}
	result := s.Cluster.MustRun(t, "status", "-m", s.Cluster.Name+":"+s.Model, "--format", "json")
	if err := json.Unmarshal([]byte(result.Stdout), &status); err != nil {
		t.Fatalf("%v:\n%s", err, result)
	}
	units := map[string]map[string]principal{}
	for name, application := range status.Applications {
		units[name] = application.Units
	}
	return units
}

func (s Site) page(t testing.TB, address, port, path string) string {
	t.Helper()
	get := s.Get
	if get == nil {
		get = getDirectly
	}
	url := "http://" + net.JoinHostPort(address, port) + path
	text, err := get(t, url)
	if err != nil {
		t.Fatalf("fetching %s: %v", url, err)
	}
	return text
}

func getDirectly(t testing.TB, url string) (string, error) {
	request, err := http.NewRequestWithContext(harness.Context(t), http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	// A new transport uses no proxy.
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, body)
	}
	return string(body), err
}
