package cli_test

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"
)

// scriptedWeb is an application "web", whose unit has machine 3 to itself.
type scriptedWeb struct {
	musterv1connect.UnimplementedApplicationServiceHandler
	// unit answers each read, of which the first is 1.
	unit  func(look int32) (*musterv1.Unit, error)
	looks atomic.Int32

	mu       sync.Mutex
	removals []*musterv1.RemoveUnitsRequest
}

func serveWeb(t *testing.T, web *scriptedWeb) {
	serve(t, &scripted{applications: web, status: func(*musterv1.StatusRequest) (*musterv1.StatusResponse, error) {
		status := machineThree(musterv1.AgentState_AGENT_STATE_STARTED)
		status.Machines[0].Hostname = "db1"
		return status, nil
	}})
}

func (s *scriptedWeb) GetApplications(context.Context, *musterv1.GetApplicationsRequest) (*musterv1.GetApplicationsResponse, error) {
	unit, err := s.unit(s.looks.Add(1))
	if err != nil {
		return nil, err
	}
	unit.Name, unit.Life, unit.Machine = "web/0", musterv1.Life_LIFE_ALIVE, "3"
	return &musterv1.GetApplicationsResponse{Applications: []*musterv1.Application{{Name: "web", Life: musterv1.Life_LIFE_ALIVE, Units: []*musterv1.Unit{unit}}}}, nil
}

// WatchApplications reports changes as fast as they are read.
func (*scriptedWeb) WatchApplications(_ context.Context, _ *musterv1.WatchApplicationsRequest, stream *connect.ServerStream[musterv1.WatchApplicationsResponse]) error {
	for {
		if err := stream.Send(&musterv1.WatchApplicationsResponse{}); err != nil {
			return err
		}
	}
}

func (*scriptedWeb) AddUnits(context.Context, *musterv1.AddUnitsRequest) (*musterv1.AddUnitsResponse, error) {
	return &musterv1.AddUnitsResponse{Units: []*musterv1.PlacedUnit{{Unit: "web/0", Machine: "3"}}, Machines: []string{"3"}}, nil
}

func (s *scriptedWeb) RemoveUnits(_ context.Context, request *musterv1.RemoveUnitsRequest) (*musterv1.RemoveUnitsResponse, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !request.GetDryRun() {
		s.removals = append(s.removals, request)
	}
	return &musterv1.RemoveUnitsResponse{
		Units:    []*musterv1.UnitRemoval{{Unit: "web/0", Machine: "3", Storage: []string{"data/0"}}},
		Machines: []*musterv1.Removal{{Machine: "3", InstanceId: "node3", Started: true}},
	}, nil
}

func (s *scriptedWeb) removed() []*musterv1.RemoveUnitsRequest {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.removals)
}

func TestAUnitIsRemovedOnlyWithTheMachinesThatWereShown(t *testing.T) {
	web := &scriptedWeb{unit: func(int32) (*musterv1.Unit, error) { return &musterv1.Unit{}, nil }}
	serveWeb(t, web)
	expect(t, "remove-unit web/0", "", 1, "in model demo:controller", "will remove unit web/0 from machine 3; its storage (data/0) is lost with the machine",
		"will remove machine 3, releasing node3 (host db1", "--no-prompt")
	expect(t, "remove-unit web/0", "n\n", 1, "ERROR aborted")
	expect(t, "remove-unit web/0 --dry-run --no-prompt --destroy-storage", "", 0, "(data/0) is deleted", "dry run")
	if sent := web.removed(); len(sent) != 0 {
		t.Fatalf("removed without consent: %v", sent)
	}
	expect(t, "remove-unit web/0", "y\n", 0, "removing unit web/0", "removing machine 3")
	if sent := web.removed(); len(sent) != 1 || !slices.Equal(sent[0].GetConfirmed().GetMachines(), []string{"3"}) {
		t.Fatalf("sent %v, want one request that confirms machine 3", sent)
	}
}

func TestWaitForAUnitOutlastsLostQuorumAndEndsAtAFailedHook(t *testing.T) {
	serveWeb(t, &scriptedWeb{unit: func(look int32) (*musterv1.Unit, error) {
		switch look {
		case 1, 2:
			return &musterv1.Unit{Waiting: "waiting for the install hook"}, nil
		case 3:
			return nil, noQuorum()
		default:
			return &musterv1.Unit{Waiting: "the install hook failed", Failure: &musterv1.HookFailure{Hook: "install", Output: []string{"no \x1b[2Jspace"}}}, nil
		}
	}})
	expect(t, "add-unit web --wait", "", 1, "added unit web/0 on new machine 3\n", "unit web/0: waiting for the install hook\n",
		`  no \x1b[2Jspace`, "ERROR unit web/0: the install hook failed\n")
}

func TestAFloodOfChangesDoesNotBecomeAFloodOfReads(t *testing.T) {
	web := &scriptedWeb{unit: func(int32) (*musterv1.Unit, error) { return &musterv1.Unit{Waiting: "waiting for the start hook"}, nil }}
	serveWeb(t, web)
	began := time.Now()
	expect(t, "add-unit web --wait --timeout 1s", "", 1, "ERROR timed out after 1s: ")
	if looks, most := web.looks.Load(), int32(time.Since(began).Seconds()*4)+2; looks > most {
		t.Fatalf("%d reads, want at most %d", looks, most)
	}
}
