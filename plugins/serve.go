package plugins

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/muster-ha/muster/plugins/internal/process"
	"github.com/muster-ha/muster/plugins/internal/wire"
)

// Serve runs the provider for the muster process that launched this program,
// until that process stops it or dies. Call it last in main, and print nothing
// to standard output before it. Whatever the program prints afterwards goes to
// muster's log.
//
// Serve ignores SIGINT, so that muster can still release instances after Ctrl-C.
func Serve(provider Provider) {
	process.Serve(APIVersion, func(s *grpc.Server) {
		wire.RegisterProviderServer(s, &server{provider: provider})
	}, grpc.UnaryInterceptor(intercept))
}

// intercept ends the provider's context a little before the caller's, so that a
// slow cloud still gets its error back in time, and only a hung plugin times out.
// It also puts an error's kind on the wire.
func intercept(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	if deadline, ok := ctx.Deadline(); ok {
		margin := min(time.Until(deadline)/5, time.Second)
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(-margin))
		defer cancel()
	}
	reply, err := handle(ctx, req)
	if err == nil {
		return reply, nil
	}
	failure, err := status.New(codes.Unknown, validUTF8(err.Error())).WithDetails(&wire.Failure{Kind: string(KindOf(err)), Settled: !InDoubt(err)})
	if err != nil {
		return nil, err
	}
	return nil, failure.Err()
}

// server adapts a Provider to the wire.
type server struct {
	wire.UnimplementedProviderServer
	provider Provider
}

func (s *server) Describe(ctx context.Context, _ *wire.Empty) (*wire.Description, error) {
	description, err := s.provider.Describe(ctx)
	description.APIVersion = APIVersion
	abilities := &wire.Abilities{}
	_, abilities.Candidates = s.provider.(CandidateLister)
	_, abilities.Zones = s.provider.(ZoneLister)
	_, abilities.Spaces = s.provider.(SpaceLister)
	_, abilities.Install = s.provider.(Installer)
	_, abilities.Delegate = s.provider.(Delegator)
	_, abilities.Adopt = s.provider.(Adopter)
	_, abilities.Inspect = s.provider.(Inspector)
	_, abilities.Exchange = s.provider.(CredentialExchanger)
	_, abilities.Erase = s.provider.(Eraser)
	_, abilities.ListOnly = s.provider.(PartialLister)
	_, abilities.Power = s.provider.(PowerSwitcher)
	_, abilities.CheckReinstall = s.provider.(ReinstallChecker)
	return encodeDescription(description, abilities), err
}

func (s *server) Configure(ctx context.Context, cloud *wire.Cloud) (*wire.Site, error) {
	site, err := s.provider.Configure(ctx, decodeCloud(cloud))
	return &wire.Site{
		RequestLifetimeNanos: int64(site.RequestLifetime), ExactListings: site.ExactListings, SparesKept: site.SparesKept, Endpoint: site.Endpoint,
		AppliesLxdProfiles: site.AppliesLXDProfiles,
	}, err
}

func (s *server) Acquire(ctx context.Context, req *wire.AcquireRequest) (*wire.Instance, error) {
	instance, err := s.provider.Acquire(ctx, AcquireRequest{
		Mark:      decodeMark(req.GetMark()),
		Spec:      decodeSpec(req.GetSpec()),
		Candidate: decodeCandidate(req.GetCandidate()),
	})
	return encodeInstance(instance), err
}

func (s *server) Lookup(ctx context.Context, req *wire.LookupRequest) (*wire.InstanceList, error) {
	instances, err := s.provider.Lookup(ctx, LookupRequest{
		Claim:     Claim(req.GetClaim()),
		Candidate: decodeCandidate(req.GetCandidate()),
	})
	return &wire.InstanceList{Instances: each(instances, encodeInstance)}, err
}

func (s *server) Mark(ctx context.Context, req *wire.MarkedInstance) (*wire.Empty, error) {
	return &wire.Empty{}, s.provider.Mark(ctx, InstanceID(req.GetId()), decodeMark(req.GetMark()))
}

func (s *server) Start(ctx context.Context, req *wire.StartRequest) (*wire.Empty, error) {
	return &wire.Empty{}, s.provider.Start(ctx, StartRequest{
		Instance: InstanceID(req.GetInstance()),
		Mark:     decodeMark(req.GetMark()),
		Spec:     decodeSpec(req.GetSpec()),
		UserData: req.GetUserData(),
		Files:    each(req.GetFiles(), decodeFile),
	})
}

func (s *server) List(ctx context.Context, req *wire.ListRequest) (*wire.InstanceList, error) {
	instances, err := s.provider.List(ctx, ClusterID(req.GetCluster()))
	return &wire.InstanceList{Instances: each(instances, encodeInstance)}, err
}

func (s *server) Release(ctx context.Context, req *wire.MarkedInstance) (*wire.ReleaseProgress, error) {
	progress, err := s.provider.Release(ctx, InstanceID(req.GetId()), decodeMark(req.GetMark()))
	return &wire.ReleaseProgress{Done: progress.Done, Kept: progress.Kept, Message: validUTF8(progress.Message)}, err
}

func (s *server) Inspect(ctx context.Context, req *wire.InspectRequest) (*wire.Instance, error) {
	inspector, ok := s.provider.(Inspector)
	if !ok {
		return nil, Errorf(Invalid, "this cloud cannot be asked about one instance")
	}
	instance, err := inspector.Inspect(ctx, InstanceID(req.GetId()), Claim(req.GetClaim()))
	return encodeInstance(instance), err
}

func (s *server) EraseOnRelease(ctx context.Context, req *wire.MarkedInstance) (*wire.Empty, error) {
	eraser, ok := s.provider.(Eraser)
	if !ok {
		return nil, Errorf(Invalid, "this cloud does not erase disks")
	}
	return &wire.Empty{}, eraser.EraseOnRelease(ctx, InstanceID(req.GetId()), decodeMark(req.GetMark()))
}

func (s *server) Candidates(ctx context.Context, spec *wire.Spec) (*wire.Offer, error) {
	lister, ok := s.provider.(CandidateLister)
	if !ok {
		return nil, Errorf(Invalid, "this cloud does not list candidates")
	}
	offer, err := lister.Candidates(ctx, decodeSpec(spec))
	return &wire.Offer{Candidates: each(offer.Candidates, encodeCandidate), Shortfall: validUTF8(offer.Shortfall), Pending: offer.Pending, Room: offer.Room}, err
}

func (s *server) Zones(ctx context.Context, _ *wire.Empty) (*wire.ZoneList, error) {
	lister, ok := s.provider.(ZoneLister)
	if !ok {
		return nil, Errorf(Invalid, "this cloud has no zones")
	}
	names, err := lister.Zones(ctx)
	return &wire.ZoneList{Names: names}, err
}

func (s *server) Spaces(ctx context.Context, _ *wire.Empty) (*wire.SpaceList, error) {
	lister, ok := s.provider.(SpaceLister)
	if !ok {
		return nil, Errorf(Invalid, "this cloud has no spaces")
	}
	spaces, err := lister.Spaces(ctx)
	return &wire.SpaceList{Spaces: each(spaces, encodeSpace)}, err
}

func (s *server) Install(ctx context.Context, req *wire.InstallRequest) (*wire.Empty, error) {
	installer, ok := s.provider.(Installer)
	if !ok {
		return nil, Errorf(Invalid, "this cloud cannot install the agent itself")
	}
	return &wire.Empty{}, installer.Install(ctx, InstallRequest{
		Instance: InstanceID(req.GetInstance()),
		Mark:     decodeMark(req.GetMark()),
		Spec:     decodeSpec(req.GetSpec()),
		Files:    each(req.GetFiles(), decodeFile),
	})
}

func (s *server) Delegate(ctx context.Context, req *wire.Delegation) (*wire.Cloud, error) {
	delegator, ok := s.provider.(Delegator)
	if !ok {
		return nil, Errorf(Invalid, "this cloud does not delegate")
	}
	cloud, err := delegator.Delegate(ctx, ClusterID(req.GetCluster()))
	return encodeCloud(cloud), err
}

func (s *server) Revoke(ctx context.Context, req *wire.Delegation) (*wire.Empty, error) {
	delegator, ok := s.provider.(Delegator)
	if !ok {
		return nil, Errorf(Invalid, "this cloud does not delegate")
	}
	return &wire.Empty{}, delegator.Revoke(ctx, ClusterID(req.GetCluster()))
}

func (s *server) Adoptees(ctx context.Context, req *wire.AdopteeQuery) (*wire.AdopteeList, error) {
	adopter, ok := s.provider.(Adopter)
	if !ok {
		return nil, Errorf(Invalid, "this cloud has no instances to adopt")
	}
	list := adopter.Adoptees
	if finder, ok := s.provider.(AdopteeFinder); ok && len(req.GetNames())+len(req.GetTags()) > 0 {
		list = func(ctx context.Context) ([]Adoptee, error) {
			return finder.FindAdoptees(ctx, AdopteeQuery{Names: req.GetNames(), Tags: req.GetTags()})
		}
	}
	adoptees, err := list(ctx)
	return &wire.AdopteeList{Adoptees: each(adoptees, encodeAdoptee)}, err
}

func (s *server) Adopt(ctx context.Context, req *wire.MarkedInstance) (*wire.Instance, error) {
	adopter, ok := s.provider.(Adopter)
	if !ok {
		return nil, Errorf(Invalid, "this cloud has no instances to adopt")
	}
	instance, err := adopter.Adopt(ctx, InstanceID(req.GetId()), decodeMark(req.GetMark()))
	return encodeInstance(instance), err
}
