package api

import (
	"testing"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

func TestASecretIsReadWithNoBarrierUnlessTheReplicaIsBehind(t *testing.T) {
	ctx, service, replica := newLaggingService(t)
	if err := replica.CatchUp(ctx); err != nil {
		t.Fatal(err)
	}
	const id = "secret00000000000000"
	commit := func(number domain.HookNumber, change domain.SecretChange) {
		commitElsewhere(replica, store.CommitHook{Claim: "claim", Commit: domain.HookCommit{
			Unit: "web/0", Incarnation: "first", Number: number,
			Changes: domain.UnitChanges{Secrets: &domain.SecretChanges{Secrets: map[domain.SecretID]domain.SecretChange{id: change}}},
		}})
	}
	commit(1, domain.SecretChange{AddFor: "web/0", Edit: domain.SecretEdit{Content: domain.SecretContent{"key": []byte("value")}, Label: new("mine")}})
	if got, err := service.FindUnitSecret(ctx, &musterv1.FindUnitSecretRequest{Unit: "web/0", AfterHook: 1, Label: "mine"}); len(got.GetSecret()) == 0 {
		t.Fatalf("what the last hook added: got %v, %v", got, err)
	}

	commit(2, domain.SecretChange{Remove: true})
	read := &musterv1.ReadUnitSecretRequest{Unit: "web/0", AfterHook: 1, Id: id, Revision: 1}
	_, readErr := service.ReadUnitSecret(ctx, read)
	_, findErr := service.FindUnitSecret(ctx, &musterv1.FindUnitSecretRequest{Unit: "web/0", AfterHook: 1, Label: "unused"})
	if readErr != nil || findErr != nil || len(replica.pending) == 0 {
		t.Errorf("got %v and %v, with %d entries left to apply; want no catching up", readErr, findErr, len(replica.pending))
	}
	replica.cutOff = errors.New("no quorum")
	if _, err := service.ReadUnitSecret(ctx, read); !errors.Is(err, replica.cutOff) {
		t.Errorf("with no leader: got %v", err)
	}
}
