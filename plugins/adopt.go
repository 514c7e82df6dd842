package plugins

import "context"

// Tenure says how a cluster came by an instance, and so what Release may do to it.
type Tenure string

// The tenures.
const (
	// Acquired is an instance that the cluster took for itself.
	Acquired Tenure = ""
	// Adopted is one that was running already. Release only takes its mark off.
	Adopted Tenure = "adopted"
	// Surrendered is an operator's order to release an adopted instance after
	// all. Only Release acts on it, and it is never stored.
	Surrendered Tenure = "surrendered"
)

// Adopter is a provider whose cloud may have running instances that muster did
// not start. muster puts its agent on them over SSH, and never calls Start.
//
// The stored tenure is what protects an adopted instance, whoever calls. Mark
// leaves it as it is. Release takes the mark off and leaves the instance
// running, unless the mark that it is given says Surrendered. Lookup need find
// such an instance only if the request's Candidate names it.
type Adopter interface {
	// Adoptees returns every instance that the credential can see, in use or
	// not, so that muster can say why one will not do. It changes nothing.
	Adoptees(ctx context.Context) ([]Adoptee, error)

	// Adopt stores the mark, with tenure Adopted, and changes nothing else
	// about the instance. The claim may be the one that acquired it. From then
	// on no earlier claim holds it, and once Release has taken the mark off, none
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
	// Instance has whatever mark it bears, even another cluster's. Unless it is
	// installed and in use, its state is neither StateRunning nor StateStopped.
	Instance Instance
	// Aliases are other names that people know it by, such as one with a domain.
	Aliases []string
	// Obstacle says why the cloud rules it out, as in "it is locked".
	Obstacle string
}

// CheckAdoption says whether a mark may replace the one that an instance bears.
// Nothing is taken from a cluster that may still count on it.
func CheckAdoption(borne, mark Mark) error {
	switch {
	case borne.Claim == "":
		return nil
	case borne.Cluster == mark.Cluster && borne.Generation > mark.Generation:
		return Errorf(Fenced, "it belongs to generation %d of the cluster, and this is generation %d", borne.Generation, mark.Generation)
	case borne.Keep, borne.Cluster == mark.Cluster && borne.Claim == mark.Claim:
		return nil
	case borne.Cluster != mark.Cluster:
		return Errorf(Invalid, "it is machine %s of another muster cluster, %s; remove it there first, or end that cluster", borne.Machine, borne.Cluster)
	case borne.Tenure == Acquired && borne.Generation == mark.Generation:
		return Errorf(Invalid, "this cluster acquired it, as machine %s", borne.Machine)
	}
	return nil
}
