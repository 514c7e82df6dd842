package plugins

import (
	"context"

	"github.com/muster-ha/muster/plugins/internal/wire"
)

// ReinstallChecker is a provider that can tell, before a machine is wiped to be
// installed again, that it would not come back.
type ReinstallChecker interface {
	// CheckReinstall fails with Invalid if the claim's instance cannot be released, or if
	// the spec could not be met afterwards: the cloud has no image for its base, say, or
	// its placement names this same instance, which no longer matches. Whether other
	// instances are free is for [CandidateLister] to say. It changes nothing, and passes
	// whatever it cannot know. An instance that the claim no longer holds is no error.
	CheckReinstall(ctx context.Context, req ReinstallRequest) error
}

// ReinstallRequest describes an instance, and what is to take its place.
type ReinstallRequest struct {
	// Instance is "" for a machine that has none just now.
	Instance InstanceID
	Claim    Claim
	Spec     Spec
}

// CheckReinstall implements [ReinstallChecker].
func (c *Client) CheckReinstall(ctx context.Context, req ReinstallRequest) error {
	_, err := call(ctx, c, c.rpc.CheckReinstall, &wire.ReinstallRequest{Instance: string(req.Instance), Claim: string(req.Claim), Spec: encodeSpec(req.Spec)})
	return err
}

func (s *server) CheckReinstall(ctx context.Context, req *wire.ReinstallRequest) (*wire.Empty, error) {
	checker, ok := s.provider.(ReinstallChecker)
	if !ok {
		return &wire.Empty{}, nil
	}
	return &wire.Empty{}, checker.CheckReinstall(ctx, ReinstallRequest{Instance: InstanceID(req.GetInstance()), Claim: Claim(req.GetClaim()), Spec: decodeSpec(req.GetSpec())})
}
