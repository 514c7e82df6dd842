package plugins

import "context"

// Tenure says how a cluster got an instance, and so what Release may do to it.
type Tenure string

// The tenures.
const (
	// Acquired is an instance that the cluster got with Acquire.
	Acquired Tenure = ""
	// Adopted is one that was running already. Release only removes its mark.
	Adopted Tenure = "adopted"
	// Surrendered is an operator's order to release an adopted instance after
	// all. Only Release acts on it, and it is never stored.
	Surrendered Tenure = "surrendered"
)

// Adopter is a provider whose cloud may have running instances that muster did
// not start. muster puts its agent on them over SSH, and never calls Start.
//
// The tenure that is stored on an adopted instance protects it, whatever tenure a
// caller gives. Mark does not change it. Release removes the mark and leaves the
// instance running, unless the mark that it is given says Surrendered. Lookup has to
// find an adopted instance only if the request's Candidate names it.
type Adopter interface {
	// Adoptees returns every instance that the credential can see, in use or
	// not, so that muster can say why one is unsuitable. It changes nothing.
	Adoptees(ctx context.Context) ([]Adoptee, error)

	// Adopt stores the mark, with tenure Adopted, and changes nothing else
	// about the instance. The claim may be the one that acquired it. From then
	// on no earlier claim holds it, and once Release has removed the mark, none
	// does. It fails with Invalid if the instance is missing or has an obstacle,
	// and as [CheckAdoption] does.
	Adopt(ctx context.Context, id InstanceID, mark Mark) (Instance, error)
}

// AdopteeFinder is an [Adopter] whose cloud is slow to list everything.
type AdopteeFinder interface {
	// FindAdoptees returns at least those of Adoptees that the query selects.
	FindAdoptees(ctx context.Context, query AdopteeQuery) ([]Adoptee, error)
}

// AdopteeQuery selects the instances that any of the names may mean, and also the
// running or stopped ones that have all the tags. It has a name or a tag.
type AdopteeQuery struct {
	// Names are ids, names or aliases, in either case.
	Names []string
	Tags  []string
}

// Adoptee is an instance that an operator might ask muster to adopt.
type Adoptee struct {
	// Instance includes its mark, even another cluster's. Unless it is
	// installed and in use, its state is neither StateRunning nor StateStopped.
	Instance Instance
	// Aliases are other names that people know it by, such as one with a domain.
	Aliases []string
	// Obstacle says why the cloud rules it out, as in "it is locked".
	Obstacle string
}

// CheckAdoption says whether a mark may replace the one stored on an instance. It
// refuses an instance that a cluster may still be using, with Invalid, and one that a
// newer generation of the caller's cluster has marked, with Fenced.
func CheckAdoption(stored, mark Mark) error {
	switch {
	case stored.Claim == "":
		return nil
	case stored.Cluster == mark.Cluster && stored.Generation > mark.Generation:
		return Errorf(Fenced, "it belongs to generation %d of the cluster, and this is generation %d", stored.Generation, mark.Generation)
	case stored.Keep, stored.Cluster == mark.Cluster && stored.Claim == mark.Claim:
		return nil
	case stored.Cluster != mark.Cluster:
		return Errorf(Invalid, "it is machine %s of another muster cluster, %s; remove it there first, or destroy that controller", stored.Machine, stored.Cluster)
	case stored.Tenure == Acquired && stored.Generation == mark.Generation:
		return Errorf(Invalid, "this cluster acquired it, as machine %s", stored.Machine)
	}
	return nil
}
