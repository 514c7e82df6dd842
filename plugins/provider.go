package plugins

import "context"

// APIVersion is the version of the protocol between muster and its plugins.
const APIVersion = 1

// Provider is what every cloud implements.
type Provider interface {
	// Describe needs no cloud, and may be called before Configure.
	Describe(ctx context.Context) (Description, error)

	// Configure precedes every call but Describe. It checks the endpoint and
	// the credential against the cloud, and changes nothing there.
	Configure(ctx context.Context, cloud Cloud) (Site, error)

	// Acquire takes one instance, without booting it, and ties it to the
	// request's claim in the same cloud operation. If the claim already holds
	// an instance, Acquire returns that one. It fails with NoCapacity only
	// when it knows that the claim holds nothing.
	Acquire(ctx context.Context, req AcquireRequest) (Instance, error)

	// Lookup returns the instances that a claim holds, marked or not. That is
	// at most one, unless an abandoned request completed late.
	Lookup(ctx context.Context, req LookupRequest) ([]Instance, error)

	// Mark stores the mark on the instance, for List and Lookup to return. It
	// fails with NotFound unless the mark's claim holds the instance, and with
	// Fenced if the stored mark has a newer generation.
	Mark(ctx context.Context, id InstanceID, mark Mark) error

	// Start begins to boot an instance, and need not wait for it. It does
	// nothing to one that was started before, even if that boot failed. It
	// fails with NotFound unless the claim holds the instance.
	Start(ctx context.Context, req StartRequest) error

	// List returns every instance marked for the cluster, in a number of cloud
	// calls that does not grow with the instances where the cloud allows. An
	// instance whose mark cannot be read just now is listed as StateUnknown
	// with a zero mark: leaving it out would hide it from kill-controller.
	List(ctx context.Context, cluster ClusterID) ([]Instance, error)

	// Release gives an instance back, but only if the cloud shows that the
	// mark's claim holds it. It need not wait: muster repeats the call until
	// it reports Done. An instance that is gone, or held under another claim
	// or by someone else, is left alone and reported Done. One marked with a
	// newer generation is left alone, with a Fenced error. An adopted one is
	// treated as [Adopter] describes, and a kept one as [Site.SparesKept] does.
	Release(ctx context.Context, id InstanceID, mark Mark) (ReleaseProgress, error)
}

// Inspector is a provider that can ask its cloud about one instance. muster asks
// whenever a listing lacks an instance, since a cloud in trouble may answer with
// an empty list. Without Inspect it has to wait for [Site.AbsenceTime].
//
// muster believes an Inspector's answers at once. So its Release may report Done, and
// its other calls may fail with NotFound, only on the evidence that Inspect needs.
type Inspector interface {
	// Inspect returns an instance that the claim holds, marked or not. It fails
	// with NotFound only if the cloud says that this particular instance does not
	// exist, is free, or is someone else's. It changes nothing.
	Inspect(ctx context.Context, id InstanceID, claim Claim) (Instance, error)
}

// Eraser is a provider whose instances' disks go to someone else after a release.
type Eraser interface {
	// EraseOnRelease notes in the cloud that the instance's disks hold secrets.
	// Any later Release under this claim must have them erased. EraseOnRelease
	// erases nothing itself, and fails as Mark does.
	EraseOnRelease(ctx context.Context, id InstanceID, mark Mark) error
}

// CandidateLister is a provider that can say what it would hand out. muster
// then chooses, and stores its choice before it calls Acquire.
type CandidateLister interface {
	// Candidates changes nothing in the cloud.
	Candidates(ctx context.Context, spec Spec) (Offer, error)
}

// ZoneLister is a provider with availability zones. Unless it also lists
// candidates, muster spreads instances over all the permitted zones.
type ZoneLister interface {
	// Zones returns the zones' names.
	Zones(ctx context.Context) ([]string, error)
}

// SpaceLister is a provider with network spaces.
type SpaceLister interface {
	// Spaces returns every space, with its subnets.
	Spaces(ctx context.Context) ([]Space, error)
}

// Installer is a provider with its own way to reach a cluster's first machine,
// which has no controller to fetch the agent from. Otherwise muster uses SSH.
type Installer interface {
	// Install puts the files on a started instance and starts the agent, as
	// [File] describes. It fails with Transient while the instance is not
	// ready for that, and with NotFound unless the claim holds the instance.
	Install(ctx context.Context, req InstallRequest) error
}

// Delegator is a provider whose cloud, as a client sees it, may be out of reach
// of the controllers: behind a local socket, for example. The client calls both
// methods, on a provider configured with its own view of the cloud.
type Delegator interface {
	// Delegate precedes a cluster's first Acquire, and returns the cloud that
	// its controllers are to use. A repeat may return another credential, but
	// leaves the earlier ones working.
	Delegate(ctx context.Context, cluster ClusterID) (Cloud, error)

	// Revoke undoes every Delegate for the cluster, even one that failed, and
	// no other cluster's. It succeeds if there is nothing to undo.
	Revoke(ctx context.Context, cluster ClusterID) error
}
