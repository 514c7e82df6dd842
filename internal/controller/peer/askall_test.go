package peer_test

import (
	"context"
	"maps"
	"sync"
	"testing"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/core/domain"
)

var members = []domain.MemberID{"a", "b", "c"}

func TestEveryMemberIsAskedAtOnce(t *testing.T) {
	var allAsked sync.WaitGroup
	allAsked.Add(len(members))
	errDown := errors.New("down")
	values, err := peer.AskAll(t.Context(), members, func(_ context.Context, member domain.MemberID) (string, error) {
		allAsked.Done()
		allAsked.Wait()
		if member == "b" {
			return "", errDown
		}
		return "from " + string(member), nil
	}).Collect()
	if want := map[domain.MemberID]string{"a": "from a", "c": "from c"}; !maps.Equal(values, want) || !errors.Is(err, errDown) {
		t.Fatalf("got %v and %v; want %v and b's error", values, err, want)
	}
}

func TestLeavingEarlyEndsTheOtherCalls(t *testing.T) {
	cancelled := make(chan domain.MemberID, len(members))
	for answer := range peer.AskAll(t.Context(), members, func(ctx context.Context, member domain.MemberID) (struct{}, error) {
		if member != "c" {
			<-ctx.Done()
			cancelled <- member
		}
		return struct{}{}, ctx.Err()
	}) {
		if answer.Member != "c" || answer.Err != nil {
			t.Errorf("the first answer is %+v; want c's", answer)
		}
		break
	}
	if len(cancelled) != 2 {
		t.Fatalf("%d of the 2 silent calls had returned when the loop ended", len(cancelled))
	}
}
