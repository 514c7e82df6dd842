package maas

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/providers/maas/internal/api"
)

func (p *provider) Release(ctx context.Context, id plugins.InstanceID, mark plugins.Mark) (plugins.ReleaseProgress, error) {
	s, end, err := p.begin(ctx, mark.Claim)
	if err != nil {
		return plugins.ReleaseProgress{}, err
	}
	defer end()
	progress, err := s.release(ctx, api.SystemID(id), mark)
	if errors.Is(err, errUnconfirmed) {
		// An error would say that a release may be on its way.
		return plugins.ReleaseProgress{Message: err.Error()}, nil
	}
	if progress.Done {
		s.memory.releases.forget(nodeClaim{api.SystemID(id), mark.Claim})
	}
	return progress, err
}

var released = plugins.ReleaseProgress{Done: true}

func (s *site) release(ctx context.Context, id api.SystemID, mark plugins.Mark) (plugins.ReleaseProgress, error) {
	node, claimed, err := s.ownership.readClaimed(ctx, id, mark.Claim)
	if err != nil {
		return plugins.ReleaseProgress{}, err
	}
	if !claimed {
		s.memory.disproved.add(nodeClaim{id, mark.Claim}, staleMarkMemory)
		return released, nil
	}
	if err := checkGeneration(node, mark); err != nil {
		return plugins.ReleaseProgress{}, err
	}
	if readMark(node, mark.Claim).Keep {
		return plugins.ReleaseProgress{Done: true, Kept: true}, nil
	}
	wasAdopted := adopted.reached(node, mark.Claim) || mark.Tenure != plugins.Acquired
	if wasAdopted && mark.Tenure != plugins.Surrendered {
		return s.unmark(ctx, node)
	}
	if node.Locked || !node.Status.Releasable() {
		return plugins.ReleaseProgress{Message: releaseMessage(node)}, nil
	}
	tries, key := &s.memory.releases, nodeClaim{id, mark.Claim}
	if node.Status.Leaving() {
		tries.fail(key, releaseMessage(node), time.Now())
	}
	if obstacle := tries.of(key).obstacle(time.Now()); obstacle != "" {
		return plugins.ReleaseProgress{Message: obstacle}, nil
	}
	if node.Status == api.Broken {
		latest, err := s.reader.latestAllocation(ctx, node)
		if err != nil {
			return plugins.ReleaseProgress{}, plugins.Settled(err)
		}
		// A controller's erase is ordered before it is started, in case keys reach it.
		mayHoldData := latest.deployed || erase.reached(node, mark.Claim)
		if latest.allocator == byMuster && (mark.Unused || !mayHoldData) {
			return s.leaveBroken(ctx, node, mark.Claim)
		}
		// Its disks have been used, and only a release has them erased as the site or the mark asks.
		slog.WarnContext(ctx, "releasing a node that is marked broken, which makes it Ready; mark it again if it still is",
			"node", node.Hostname, "reason", api.OneLine(node.ErrorDescription))
	}
	// From here MAAS may drop the agent_name and yet keep the node for us.
	if _, err := s.record(ctx, node, mark, releasing); err != nil {
		return plugins.ReleaseProgress{}, err
	}
	s.memory.lastReleased.Store(&id)
	tries.try(key, time.Now())
	after, err := s.client.Release(ctx, id, comment(mark), erase.reached(node, mark.Claim))
	if api.RefusalOf(err).Status >= http.StatusInternalServerError {
		tries.fail(key, err.Error(), time.Now())
	}
	if err != nil {
		progress, failed := s.releaseRefused(ctx, node, mark.Claim, err)
		return progress, settledIf(err, failed)
	}
	if after.Owner != s.user {
		return released, nil
	}
	s.clearReleasing(ctx, after)
	if node.Status.Leaving() {
		return plugins.ReleaseProgress{Message: releaseMessage(node) + "; trying again"}, nil
	}
	return plugins.ReleaseProgress{Message: releaseMessage(after)}, nil
}

// leaveBroken gives back a Broken node without making it Ready, which would put it
// straight back into use. Marking it broken again does that, once its power is off.
func (s *site) leaveBroken(ctx context.Context, node api.Node, claim plugins.Claim) (plugins.ReleaseProgress, error) {
	tries, key := &s.memory.releases, nodeClaim{node.ID, claim}
	s.memory.lastReleased.Store(&node.ID)
	tries.try(key, time.Now())
	after, err := s.client.MarkBroken(ctx, node.ID, node.ErrorDescription)
	if err != nil {
		tries.fail(key, err.Error(), time.Now())
		progress, failed := s.releaseRefused(ctx, node, claim, err)
		return progress, settledIf(err, failed)
	}
	if after.Owner != s.user {
		return released, nil
	}
	waiting := statusWith(after, "MAAS has yet to switch it off")
	tries.fail(key, waiting, time.Now())
	return plugins.ReleaseProgress{Message: waiting}, nil
}

func (s *site) releaseRefused(ctx context.Context, node api.Node, claim plugins.Claim, refused error) (plugins.ReleaseProgress, error) {
	if refusal := api.RefusalOf(refused); refusal.MayNotOwn() {
		now, claimed, err := s.ownership.readClaimed(ctx, node.ID, claim)
		switch {
		case err != nil:
			return plugins.ReleaseProgress{}, err
		case !claimed:
			return released, nil
		case now.Locked || !now.Status.Releasable():
			return plugins.ReleaseProgress{Message: releaseMessage(now)}, nil
		}
	}
	return plugins.ReleaseProgress{}, failure("releasing "+node.Hostname, refused)
}

// clearReleasing removes the releasing annotation, now that the status shows the release.
// If the node were marked broken, the annotation could outlive this allocation. MAAS 3.7 answers
// a release only once the power is off, so the node is often gone already, and its
// annotations with it.
func (s *site) clearReleasing(ctx context.Context, node api.Node) {
	_, err := s.client.Annotate(ctx, node.ID, url.Values{string(releasing): {""}})
	if refusal := api.RefusalOf(err); err != nil && !refusal.MayNotOwn() {
		slog.WarnContext(ctx, "cannot tidy a node's annotations", "node", node.Hostname, "error", err)
	}
}

func releaseMessage(node api.Node) string {
	switch status := node.Status; {
	case node.Locked:
		return statusWith(node, "locked in MAAS; unlock it so that muster can release it")
	case status == api.FailedReleasing, status == api.FailedDiskErasing:
		return statusWith(node, node.StatusMessage)
	case status.Leaving():
		return statusName(node)
	default:
		return statusWith(node, "waiting for MAAS to leave this state")
	}
}
