//go:build bench

package bench

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/muster-ha/muster/acceptancetests/bench/internal/instant"
	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

const (
	model = "controller"
	// mostAtOnce is the API's limit on one request for machines.
	mostAtOnce = 1000
	// stepTimeout bounds the longest single step.
	stepTimeout = 15 * time.Minute
)

// site is three real controllers, on their defaults, and the instant cloud.
type site struct {
	*harness.Cluster
	client     *api.Client
	agents     *agents
	cloudCalls func() int
	nodes      map[string]harness.Node
}

func newSite(b *testing.B) *site {
	plugins := b.TempDir()
	build := exec.CommandContext(b.Context(), "go", "build", "-o", filepath.Join(plugins, "muster-provider-local"), "./internal/instant/plugin")
	if output, err := build.CombinedOutput(); err != nil {
		b.Fatalf("building the instant cloud's plugin: %v\n%s", err, output)
	}
	// The cloud outlasts the sandbox, which destroys the controller.
	s, stopCloud := &site{agents: newAgents(b), nodes: map[string]harness.Node{}}, func() error { return nil }
	b.Cleanup(func() { must(b, stopCloud()) })
	sandbox := harness.New(b)
	sandbox.Setenv("MUSTER_PLUGIN_PATH", plugins)
	must(b, os.MkdirAll(sandbox.Data, 0o700))
	var err error
	s.cloudCalls, stopCloud, err = instant.Serve(filepath.Join(sandbox.Data, "local"), s.agents)
	must(b, err)
	s.Cluster = sandbox.Bootstrap(b, "local", "bench")
	s.MustRun(b, "enable-ha", "--wait")
	for _, id := range s.WaitForControllers(b, "0", "1", "2").IDs() {
		s.nodes[id] = s.Node(b, id)
	}
	s.client = s.Dial(b)
	return s
}

func (s *site) controller(b *testing.B) *musterv1.GetControllerResponse {
	controller, err := s.client.Controller().GetController(harness.Context(b), &musterv1.GetControllerRequest{})
	must(b, err)
	return controller
}

// leader asks without the CLI, whose status costs more in a large fleet.
func (s *site) leader(b *testing.B) (id string) {
	harness.Eventually(b, "a leader", func() error {
		for _, machine := range s.controller(b).GetMachines() {
			if id = machine.GetId(); machine.GetController().GetLeader() {
				return nil
			}
		}
		return fmt.Errorf("nobody leads")
	})
	return id
}

// addresses returns each controller's API address, by machine id.
func (s *site) addresses(b *testing.B) map[string]string {
	controller, addresses := s.controller(b), map[string]string{}
	for _, address := range controller.GetApiAddresses() {
		host, _, _ := net.SplitHostPort(address)
		for _, machine := range controller.GetMachines() {
			if slices.Contains(machine.GetAddresses(), host) {
				addresses[machine.GetId()] = address
			}
		}
	}
	return addresses
}

// add adds machines on the instant cloud, and returns once all have started.
func (s *site) add(b *testing.B, count int) (ids []string) {
	for left := count; left > 0; left -= mostAtOnce {
		added, err := s.client.Machines().AddMachines(harness.Context(b), &musterv1.AddMachinesRequest{
			Model: model, Count: int32(min(left, mostAtOnce)), Constraints: "tags=" + instant.Tag,
		})
		must(b, err)
		ids = append(ids, added.GetMachines()...)
	}
	await(b, s.client, ids, hasStarted)
	return ids
}

func (s *site) remove(b *testing.B, ids []string) {
	for some := range slices.Chunk(ids, mostAtOnce) {
		_, err := s.client.Machines().RemoveMachines(harness.Context(b), &musterv1.RemoveMachinesRequest{Model: model, Machines: some})
		must(b, err)
		await(b, s.client, some, func(machine *musterv1.Machine) bool { return machine == nil })
	}
}

func hasStarted(machine *musterv1.Machine) bool {
	return machine.GetAgent().GetState() == musterv1.AgentState_AGENT_STATE_STARTED
}

// await watches machines until each has been accepted. One that is gone is nil.
func await(b *testing.B, client *api.Client, ids []string, accept func(*musterv1.Machine) bool) {
	ctx, cancel := context.WithTimeout(b.Context(), stepTimeout)
	defer cancel()
	err := watchUntil(ctx, client, ids, accept)
	// A controller that has lost contact with the leader ends its watches.
	for connect.CodeOf(err) == connect.CodeUnavailable {
		note("a watch is opened again, after: %v", err)
		err = watchUntil(ctx, client, ids, accept)
	}
	must(b, err)
}

func watchUntil(ctx context.Context, client *api.Client, ids []string, accept func(*musterv1.Machine) bool) error {
	stream, err := client.Machines().WatchMachines(ctx, &musterv1.WatchMachinesRequest{Model: model, Machines: ids})
	if err != nil {
		return err
	}
	waiting := map[string]bool{}
	for first := true; stream.Receive(); first = false {
		if first && !accept(nil) {
			for _, id := range ids {
				waiting[id] = true
			}
		}
		for _, machine := range stream.Msg().GetChanged() {
			if waiting[machine.GetId()] = true; accept(machine) {
				delete(waiting, machine.GetId())
			}
		}
		for _, id := range stream.Msg().GetRemoved() {
			if accept(nil) {
				delete(waiting, id)
			}
		}
		if len(waiting) == 0 {
			return nil
		}
	}
	return fmt.Errorf("the watch ended with %d machines to go: %w", len(waiting), stream.Err())
}
