package store

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
	"github.com/muster-ha/muster/plugins"
)

const fixtureModel domain.ModelUUID = "model-uuid"

// fixture is a store with a log of one member, and machine 0 started.
type fixture struct {
	*testing.T
	*Store
	index  uint64
	claims int
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	f := emptyFixture(t)
	f.configure(domain.Member{ID: "m0", Voter: true})
	must(f, Initialise{Role: domain.Role{Member: "m0"}, Seed: domain.Seed{
		Cluster: domain.Cluster{UUID: "cluster", Generation: 1},
		Model:   domain.Model{UUID: fixtureModel, Name: domain.ControllerModelName},
		Cloud: domain.Cloud{
			Name: "cloud", Description: plugins.Description{NamedHosts: true, Constraints: []string{"spaces"}},
			Spaces: []plugins.Space{{Name: "ha"}, {Name: "mgmt"}},
		},
		Admin:    domain.User{Name: domain.AdminUser, Access: domain.Superuser},
		Binaries: []domain.Binary{{Name: domain.AgentBinary, Arch: "amd64"}},
		Machine:  domain.Machine{Constraints: parseConstraints(f, "mem=4G tags=juju")},
		Attempt:  domain.Attempt{Claim: "claim-0", Instance: nodeNamed("node-0")},
	}})
	must(f, ReportStarted{Claim: "claim-0"})
	return f
}

func emptyFixture(t *testing.T) *fixture {
	t.Helper()
	opened, err := Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := opened.Close(); err != nil {
			t.Error(err)
		}
	})
	return &fixture{T: t, Store: opened}
}

func nodeNamed(name string) plugins.Instance {
	return plugins.Instance{ID: plugins.InstanceID(name), Name: name, Interfaces: []plugins.Interface{
		{Name: "eth0", Space: "mgmt", Addresses: []netip.Addr{netip.MustParseAddr("127.0.1.1")}},
		{Name: "eth1", Space: "ha", Addresses: []netip.Addr{netip.MustParseAddr("127.0.2.1")}},
	}}
}

func (f *fixture) Propose(_ context.Context, envelope Envelope) (Outcome, error) {
	command, err := json.Marshal(envelope)
	if err != nil {
		return Outcome{}, err
	}
	f.index++
	outcomes, err := f.Apply([]Entry{{Index: f.index, Term: 1, Command: command}})
	if err != nil {
		return Outcome{}, err
	}
	return outcomes[0], nil
}

func (f *fixture) configure(members ...domain.Member) {
	f.Helper()
	f.index++
	if _, err := f.Apply([]Entry{{Index: f.index, Term: 1, Members: members}}); err != nil {
		f.Fatal(err)
	}
}

func must[R any](f *fixture, command Command[R]) R {
	f.Helper()
	result, err := Do(f.Context(), f, command)
	if err != nil {
		f.Fatalf("%s: %v", KindOf(command), err)
	}
	return result
}

// refused checks that a command is refused for a cause, and changes no machine.
func refused[R any](f *fixture, command Command[R], cause string) {
	f.Helper()
	before := f.everything()
	_, err := Do(f.Context(), f, command)
	if !domain.IsRefusal(err) || !strings.Contains(err.Error(), cause) {
		f.Fatalf("%s: got %v, want a refusal with %q", KindOf(command), err, cause)
	}
	if after := f.everything(); after != before {
		f.Fatalf("%s was refused, yet changed\n%s\nto\n%s", KindOf(command), before, after)
	}
}

func read[T any](f *fixture, get func(Reader) (T, error)) T {
	f.Helper()
	value, err := Read(f.Context(), f.Store, get)
	if err != nil {
		f.Fatal(err)
	}
	return value
}

func (f *fixture) everything() string {
	f.Helper()
	text, err := json.Marshal(read(f, func(r Reader) ([]domain.Provisioning, error) { return r.Provisionings(fixtureModel) }))
	if err != nil {
		f.Fatal(err)
	}
	return string(text)
}

func keyOf(id domain.MachineID) domain.MachineKey {
	return domain.MachineKey{Model: fixtureModel, ID: id}
}

func (f *fixture) machine(id domain.MachineID) domain.Machine {
	f.Helper()
	return read(f, func(r Reader) (domain.Machine, error) { return r.Machine(keyOf(id)) })
}

func parseConstraints(f *fixture, text string) constraints.Value {
	f.Helper()
	value, err := constraints.Parse(text)
	if err != nil {
		f.Fatal(err)
	}
	return value
}

func parsePlacements(f *fixture, text string) []placement.Directive {
	f.Helper()
	directives, err := placement.ParseList(text)
	if err != nil {
		f.Fatal(err)
	}
	return directives
}

// acquire gives a machine a node, and returns the claim.
func (f *fixture) acquire(id domain.MachineID, node string) plugins.Claim {
	f.Helper()
	f.claims++
	event := domain.Event{
		Machine: keyOf(id), Claim: plugins.Claim(fmt.Sprint("claim-", f.claims)), Round: f.machine(id).Round,
		Candidate: plugins.Candidate{ID: node}, Instance: nodeNamed(node),
	}
	for _, event.Kind = range []domain.EventKind{domain.EventClaimed, domain.EventAcquired} {
		must(f, Progress{event})
	}
	return event.Claim
}

// enlist brings a controller machine up as member "m" and its number.
func (f *fixture) enlist(id domain.MachineID) plugins.Claim {
	f.Helper()
	claim := f.acquire(id, "node-"+string(id))
	must(f, ReportStarted{Claim: claim})
	must(f, Enlist{Claim: claim, Member: domain.MemberID("m" + id)})
	return claim
}
