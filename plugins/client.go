package plugins

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/muster-ha/muster/plugins/internal/process"
	"github.com/muster-ha/muster/plugins/internal/wire"
)

// defaultTimeout bounds a call whose context has no deadline.
const defaultTimeout = 5 * time.Minute

// Client is a running plugin. It has the methods of [Provider] and of all the
// optional interfaces; those missing from [Client.Abilities] fail with Invalid.
//
// A call that gets no answer is Transient. If that is because its context
// ended, the error wraps the context's.
type Client struct {
	name        string
	plugin      *process.Plugin
	rpc         wire.ProviderClient
	description Description
	abilities   Abilities
}

// Description returns what the provider said about itself at launch.
func (c *Client) Description() Description { return c.description }

// Abilities returns the optional interfaces that the provider implements.
func (c *Client) Abilities() Abilities { return c.abilities }

// Pid returns the plugin's process id.
func (c *Client) Pid() int { return c.plugin.Pid() }

// Exited is closed once the plugin's process has ended. Close is still needed.
func (c *Client) Exited() <-chan struct{} { return c.plugin.Exited() }

// Close kills the plugin, and waits until it has gone. It may be repeated.
func (c *Client) Close() { c.plugin.Close() }

// Describe implements [Provider].
func (c *Client) Describe(ctx context.Context) (Description, error) {
	reply, err := call(ctx, c, c.rpc.Describe, &wire.Empty{})
	return decodeDescription(reply), err
}

// Configure implements [Provider].
func (c *Client) Configure(ctx context.Context, cloud Cloud) (Site, error) {
	reply, err := call(ctx, c, c.rpc.Configure, encodeCloud(cloud))
	return Site{
		RequestLifetime: time.Duration(reply.GetRequestLifetimeNanos()), ExactListings: reply.GetExactListings(), SparesKept: reply.GetSparesKept(),
		AppliesLXDProfiles: reply.GetAppliesLxdProfiles(),
		Endpoint:           reply.GetEndpoint(),
	}, err
}

// Acquire implements [Provider]. If the mark's tenure is not Acquired, it calls
// Adopt on the candidate instead, so that such a claim never takes a free instance.
func (c *Client) Acquire(ctx context.Context, req AcquireRequest) (Instance, error) {
	if req.Mark.Tenure != Acquired {
		return c.Adopt(ctx, InstanceID(req.Candidate.ID), req.Mark)
	}
	reply, err := call(ctx, c, c.rpc.Acquire, &wire.AcquireRequest{
		Mark:      encodeMark(req.Mark),
		Spec:      encodeSpec(req.Spec),
		Candidate: encodeCandidate(req.Candidate),
	})
	if err != nil {
		return Instance{}, err
	}
	return decodeInstance(reply), nil
}

// Lookup implements [Provider].
func (c *Client) Lookup(ctx context.Context, req LookupRequest) ([]Instance, error) {
	reply, err := call(ctx, c, c.rpc.Lookup, &wire.LookupRequest{
		Claim:     string(req.Claim),
		Candidate: encodeCandidate(req.Candidate),
	})
	return each(reply.GetInstances(), decodeInstance), err
}

// keepsInstead reports whether Keep must stand in for a tenure that the provider would ignore.
func (c *Client) keepsInstead(mark Mark) bool {
	return !c.abilities.Adopt && mark.Tenure != Acquired && mark.Tenure != Surrendered
}

// Mark implements [Provider]. A provider that is not an [Adopter] is told to keep
// an adopted instance.
func (c *Client) Mark(ctx context.Context, id InstanceID, mark Mark) error {
	if c.keepsInstead(mark) {
		mark.Tenure, mark.Keep = Acquired, true
	}
	_, err := call(ctx, c, c.rpc.Mark, &wire.MarkedInstance{Id: string(id), Mark: encodeMark(mark)})
	return err
}

// Start implements [Provider]. It refuses an adopted instance.
func (c *Client) Start(ctx context.Context, req StartRequest) error {
	if req.Mark.Tenure != Acquired {
		return Errorf(Invalid, "%s was adopted, and a start could wipe it", req.Instance)
	}
	_, err := call(ctx, c, c.rpc.Start, &wire.StartRequest{
		Instance: string(req.Instance),
		Mark:     encodeMark(req.Mark),
		Spec:     encodeSpec(req.Spec),
		UserData: req.UserData,
		Files:    each(req.Files, encodeFile),
	})
	return err
}

// List implements [Provider].
func (c *Client) List(ctx context.Context, cluster ClusterID) ([]Instance, error) {
	reply, err := call(ctx, c, c.rpc.List, &wire.ListRequest{Cluster: string(cluster)})
	return each(reply.GetInstances(), decodeInstance), err
}

// Release implements [Provider]. A provider that is not an [Adopter] is never asked
// to release an adopted instance, unless that is surrendered.
func (c *Client) Release(ctx context.Context, id InstanceID, mark Mark) (ReleaseProgress, error) {
	if c.keepsInstead(mark) {
		if err := c.Mark(ctx, id, mark); err != nil && KindOf(err) != NotFound {
			return ReleaseProgress{}, err
		}
		return ReleaseProgress{Done: true}, nil
	}
	reply, err := call(ctx, c, c.rpc.Release, &wire.MarkedInstance{Id: string(id), Mark: encodeMark(mark)})
	return ReleaseProgress{Done: reply.GetDone(), Kept: reply.GetKept(), Message: reply.GetMessage()}, err
}

// Inspect implements [Inspector].
func (c *Client) Inspect(ctx context.Context, id InstanceID, claim Claim) (Instance, error) {
	reply, err := call(ctx, c, c.rpc.Inspect, &wire.InspectRequest{Id: string(id), Claim: string(claim)})
	if err != nil {
		return Instance{}, err
	}
	return decodeInstance(reply), nil
}

// EraseOnRelease implements [Eraser].
func (c *Client) EraseOnRelease(ctx context.Context, id InstanceID, mark Mark) error {
	_, err := call(ctx, c, c.rpc.EraseOnRelease, &wire.MarkedInstance{Id: string(id), Mark: encodeMark(mark)})
	return err
}

// Candidates implements [CandidateLister].
func (c *Client) Candidates(ctx context.Context, spec Spec) (Offer, error) {
	reply, err := call(ctx, c, c.rpc.Candidates, encodeSpec(spec))
	return Offer{Candidates: each(reply.GetCandidates(), decodeCandidate), Shortfall: reply.GetShortfall(), Pending: reply.GetPending(), Room: reply.GetRoom()}, err
}

// Zones implements [ZoneLister].
func (c *Client) Zones(ctx context.Context) ([]string, error) {
	reply, err := call(ctx, c, c.rpc.Zones, &wire.Empty{})
	return reply.GetNames(), err
}

// Spaces implements [SpaceLister].
func (c *Client) Spaces(ctx context.Context) ([]Space, error) {
	reply, err := call(ctx, c, c.rpc.Spaces, &wire.Empty{})
	return each(reply.GetSpaces(), decodeSpace), err
}

// Install implements [Installer].
func (c *Client) Install(ctx context.Context, req InstallRequest) error {
	_, err := call(ctx, c, c.rpc.Install, &wire.InstallRequest{
		Instance: string(req.Instance),
		Mark:     encodeMark(req.Mark),
		Spec:     encodeSpec(req.Spec),
		Files:    each(req.Files, encodeFile),
	})
	return err
}

// Delegate implements [Delegator].
func (c *Client) Delegate(ctx context.Context, cluster ClusterID) (Cloud, error) {
	reply, err := call(ctx, c, c.rpc.Delegate, &wire.Delegation{Cluster: string(cluster)})
	return decodeCloud(reply), err
}

// Revoke implements [Delegator].
func (c *Client) Revoke(ctx context.Context, cluster ClusterID) error {
	_, err := call(ctx, c, c.rpc.Revoke, &wire.Delegation{Cluster: string(cluster)})
	return err
}

// Adoptees implements [Adopter].
func (c *Client) Adoptees(ctx context.Context) ([]Adoptee, error) {
	return c.FindAdoptees(ctx, AdopteeQuery{})
}

// FindAdoptees implements [AdopteeFinder], for any [Adopter]. If the provider is
// not an AdopteeFinder, it returns all of Adoptees.
func (c *Client) FindAdoptees(ctx context.Context, query AdopteeQuery) ([]Adoptee, error) {
	reply, err := call(ctx, c, c.rpc.Adoptees, &wire.AdopteeQuery{Names: query.Names, Tags: query.Tags})
	return each(reply.GetAdoptees(), decodeAdoptee), err
}

// Adopt implements [Adopter].
func (c *Client) Adopt(ctx context.Context, id InstanceID, mark Mark) (Instance, error) {
	reply, err := call(ctx, c, c.rpc.Adopt, &wire.MarkedInstance{Id: string(id), Mark: encodeMark(mark)})
	if err != nil {
		return Instance{}, err
	}
	return decodeInstance(reply), nil
}

func call[Request, Reply any](
	ctx context.Context, c *Client,
	method func(context.Context, *Request, ...grpc.CallOption) (*Reply, error), req *Request,
) (*Reply, error) {
	if _, ok := ctx.Deadline(); !ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, defaultTimeout)
		defer cancel()
	}
	reply, err := method(ctx, req)
	if err != nil {
		return nil, c.explain(ctx, status.Convert(err))
	}
	return reply, nil
}

// explain turns a failed call's status into an error with a kind.
func (c *Client) explain(ctx context.Context, failed *status.Status) error {
	for _, detail := range failed.Details() {
		if failure, ok := detail.(*wire.Failure); ok {
			return &kindError{kind: decodeKind(failure.GetKind()), err: errors.New(failed.Message()), settled: failure.GetSettled()}
		}
	}
	switch {
	case failed.Code() == codes.DeadlineExceeded:
		// The plugin's end may notice the deadline before the context does.
		return Errorf(Transient, "%s did not answer: %w", c.name, context.DeadlineExceeded)
	case ctx.Err() != nil:
		return Errorf(Transient, "%s did not answer: %w", c.name, ctx.Err())
	case failed.Code() == codes.Unimplemented:
		return Errorf(Invalid, "%s was built before this call existed: %s", c.name, failed.Message())
	case failed.Code() == codes.Unavailable:
		// A plugin has one connection for life, and is no use without it.
		c.Close()
		return Errorf(Transient, "%s ended: %s", c.name, c.plugin.Ending())
	default:
		return Errorf(Transient, "calling %s: %s", c.name, failed.Message())
	}
}

// decodeKind reads an unknown kind, from a newer plugin, as Transient, which promises nothing.
func decodeKind(name string) Kind {
	switch kind := Kind(name); kind {
	case NoCapacity, Invalid, Unauthorised, NotFound, Fenced:
		return kind
	default:
		return Transient
	}
}
