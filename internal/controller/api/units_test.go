package api

import (
	"context"
	"encoding/json"
	stderrors "errors"
	"testing"

	"connectrpc.com/connect"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/version"
	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
	"github.com/muster-ha/muster/internal/pki"
)

// laggingReplica is a store that applies what another controller has committed only when it catches up.
type laggingReplica struct {
	*testing.T
	local   *store.Store
	index   uint64
	pending []store.Entry
	// cutOff is why it cannot catch up, and superseded why its fence refuses.
	cutOff, superseded error
}

func (l *laggingReplica) Peers() *peer.Network        { return nil }
func (l *laggingReplica) Check(context.Context) error { return l.superseded }

func (l *laggingReplica) Leader() (domain.MemberID, <-chan struct{}) {
	if l.cutOff != nil {
		return "", nil
	}
	return "leader", nil
}

func (l *laggingReplica) CatchUp(context.Context) error {
	if l.cutOff != nil || len(l.pending) == 0 {
		return l.cutOff
	}
	outcomes, err := l.local.Apply(l.pending)
	l.pending = nil
	for _, outcome := range outcomes {
		if outcome.Refusal != nil {
			l.Fatal(outcome.Refusal)
		}
	}
	return err
}

func (l *laggingReplica) Propose(_ context.Context, envelope store.Envelope) (store.Outcome, error) {
	command, err := json.Marshal(envelope)
	l.index++
	l.pending = append(l.pending, store.Entry{Index: l.index, Term: 1, Command: command})
	return store.Outcome{}, err
}

func commitElsewhere[R any](l *laggingReplica, command store.Command[R]) {
	envelope, err := store.Seal(store.Origin{}, command)
	if err == nil {
		_, err = l.Propose(l.Context(), envelope)
	}
	if err != nil {
		l.Fatal(err)
	}
}

// newLaggingService has yet to apply the deployment of web/0 to the caller's machine.
func newLaggingService(t *testing.T) (context.Context, *UnitService, *laggingReplica) {
	local, err := store.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = local.Close() })
	replica := &laggingReplica{T: t, local: local}
	commitElsewhere(replica, store.Initialise{Role: domain.Role{Member: "m0"}, Seed: domain.Seed{
		Cluster: domain.Cluster{UUID: "cluster", Generation: 1}, Model: domain.Model{UUID: "model", Name: domain.ControllerModelName},
		Cloud: domain.Cloud{Name: "cloud"}, Attempt: domain.Attempt{Claim: "claim"},
	}})
	commitElsewhere(replica, store.ReportStarted{Claim: "claim", Agent: domain.Agent{Version: version.Number}})
	onZero, err := placement.ParseList("0")
	if err = stderrors.Join(err, replica.CatchUp(t.Context())); err != nil {
		t.Fatal(err)
	}
	commitElsewhere(replica, store.Deploy{
		Application: domain.ApplicationKey{Model: "model", Name: "web"}, UUID: "uuid", Count: 1, Placements: onZero, Trust: true,
		Charm:    domain.Charm{SHA256: "charm", Definition: charm.Definition{Name: "web"}},
		Revision: domain.CharmRevision{SHA256: "charm", Name: "web", Origin: domain.LocalCharm},
	})
	commitElsewhere(replica, store.BeginUnit{Claim: "claim", Unit: "web/0", Incarnation: "first"})
	who := Caller{Identity: pki.Identity{Machine: domain.MachineKey{Model: "model", ID: "0"}, Claim: "claim"}}
	return WithCaller(t.Context(), who), &UnitService{Store: local, Replica: replica, Fence: replica}, replica
}

func TestAReplicaThatIsBehindRefusesNoUnit(t *testing.T) {
	ctx, service, replica := newLaggingService(t)
	request := &musterv1.GetUnitApplicationRequest{Unit: "web/0"}
	replica.cutOff = errors.New("no quorum")
	if _, err := service.GetUnitApplication(ctx, request); !errors.Is(err, replica.cutOff) {
		t.Errorf("while it cannot catch up: got %v", err)
	}
	replica.cutOff = nil
	if _, err := service.GetUnitApplication(ctx, request); err != nil {
		t.Errorf("once it can: got %v", err)
	}
}

func TestAReplicaThatIsBehindGivesNoOldStateAndNoCredential(t *testing.T) {
	ctx, service, replica := newLaggingService(t)
	credential := &musterv1.GetCloudCredentialRequest{Unit: "web/0"}
	if got, err := service.GetCloudCredential(ctx, credential); got.GetName() != "cloud" {
		t.Fatalf("with trust: got %v, %v", got, err)
	}
	commitElsewhere(replica, store.CommitHook{Claim: "claim", Commit: domain.HookCommit{
		Unit: "web/0", Incarnation: "first", Number: 3, Changes: domain.UnitChanges{State: map[string]*string{"key": new("value")}},
	}})
	if got, err := service.GetUnitState(ctx, &musterv1.GetUnitStateRequest{Unit: "web/0", AfterHook: 3}); got.GetState()["key"] != "value" {
		t.Errorf("the state: got %v, %v", got, err)
	}
	commitElsewhere(replica, store.Configure{Application: domain.ApplicationKey{Model: "model", Name: "web"}, Trust: new(false)})
	if _, err := service.GetCloudCredential(ctx, credential); !errors.Is(err, errors.Forbidden) {
		t.Errorf("without trust: got %v", err)
	}
}

func TestASupersededClusterLeavesAHookWithItsAgent(t *testing.T) {
	ctx, service, replica := newLaggingService(t)
	replica.superseded = domain.Conflictf("generation 2 has replaced this cluster")
	before := replica.index
	_, err := service.CommitHook(ctx, &musterv1.CommitHookRequest{Commit: []byte(`{"unit": "web/0", "incarnation": "first", "number": 1}`)})
	if code := apierror.Encode(err).Code(); code != connect.CodeUnavailable || replica.index != before {
		t.Errorf("got %v and %d commands; want it unavailable, and none", err, replica.index-before)
	}
}
