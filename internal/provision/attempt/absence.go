package attempt

import (
	"context"
	"time"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
	"github.com/muster-ha/muster/plugins"
)

// LandingTime is how long lookups must stay empty after an unanswered request's
// last moment. Those from before it say nothing of a request that landed then.
const LandingTime = time.Minute

// Conclusive reports whether a provider may be believed at once when it says
// that an instance is gone. Any other may only have seen an empty listing.
func Conclusive(info pluginhost.Info) bool {
	return info.Abilities.Inspect || info.Site.ExactListings
}

// Question asks what a claim holds.
type Question struct {
	Claim     plugins.Claim
	Candidate plugins.Candidate
	// Instance is "" if none is known.
	Instance plugins.InstanceID
}

// Answer is what a cloud showed under a claim.
type Answer struct {
	Instances []plugins.Instance
	// Certain is false if the claim may hold more. A cloud in trouble may answer
	// any search with nothing, and then only an [Absence] can tell.
	Certain bool
}

// Find returns an instance, if the answer shows it.
func (a Answer) Find(id plugins.InstanceID) (instance plugins.Instance, shown bool) {
	return lists.Find(a.Instances, func(i plugins.Instance) bool { return i.ID == id })
}

// Search looks for every instance under the claim. If the lookup shows none, it
// asks about the node that the claim has or asked for.
func (q Question) Search(ctx context.Context, cloud Cloud, info pluginhost.Info) (Answer, error) {
	hint := q.Candidate
	if hint.ID == "" && !hint.Create {
		// With no hint, a provider may have to list its whole cloud.
		hint.ID = string(q.Instance)
	}
	held, err := cloud.Lookup(ctx, plugins.LookupRequest{Claim: q.Claim, Candidate: hint})
	if err != nil {
		return Answer{}, err
	}
	if len(held) > 0 || info.Site.ExactListings {
		return Answer{Instances: held, Certain: true}, nil
	}
	if q.Instance == "" && !q.Candidate.Create {
		q.Instance = plugins.InstanceID(q.Candidate.ID)
	}
	if q.Instance == "" || !info.Abilities.Inspect {
		return Answer{}, nil
	}
	answer, err := q.inspect(ctx, cloud)
	// A request to create an instance makes another each time that it lands.
	answer.Certain = answer.Certain && !q.Candidate.Create
	return answer, err
}

// Check is Search for a caller who cares only about the known instance.
func (q Question) Check(ctx context.Context, cloud Cloud, info pluginhost.Info) (Answer, error) {
	if q.Instance != "" && info.Abilities.Inspect {
		return q.inspect(ctx, cloud)
	}
	return q.Search(ctx, cloud, info)
}

func (q Question) inspect(ctx context.Context, cloud Cloud) (Answer, error) {
	switch instance, err := cloud.Inspect(ctx, q.Instance, q.Claim); plugins.KindOf(err) {
	case "":
		return Answer{Instances: []plugins.Instance{instance}, Certain: true}, nil
	case plugins.NotFound:
		return Answer{Certain: true}, nil
	default:
		return Answer{}, err
	}
}

// Absence times a run of empty answers. Assign the zero value to end the run,
// after a failed call too: a cloud may answer with nothing as it goes down, and
// again as it comes back.
type Absence struct{ since time.Time }

// Observe takes in an empty answer, and reports whether the run is now long
// enough to prove that there is nothing to find.
func (a *Absence) Observe(site plugins.Site, asked, answered time.Time) (proven bool) {
	if a.since.IsZero() {
		a.since = answered
	}
	return !asked.Before(a.ProvenAt(site))
}

// ProvenAt returns when the run will be long enough.
func (a *Absence) ProvenAt(site plugins.Site) time.Time { return a.since.Add(site.AbsenceTime()) }

// finding is an answer, weighed with those that came before it.
type finding struct {
	Answer
	// lasting means that the answers have stayed empty for long enough.
	lasting bool
}

// proven reports whether the claim holds no more than the finding shows.
func (f finding) proven() bool { return f.Certain || f.lasting }

// search is [Question.Search] for the pass's attempt.
func (p pass) search(cloud session) (finding, error) {
	asked := p.Clock.Now()
	answer, err := questionOf(p.attempt).Search(cloud.ctx, cloud.Cloud, cloud.info)
	if err != nil || len(answer.Instances) > 0 {
		p.claim.absence = Absence{}
		return finding{Answer: answer}, err
	}
	return finding{Answer: answer, lasting: p.claim.absence.Observe(cloud.info.Site, asked, p.Clock.Now())}, nil
}

// doubtNotFound returns a call's error, but makes a NotFound Transient while it
// may rest on nothing more than an empty listing.
func (p pass) doubtNotFound(cloud session, failure error) error {
	if plugins.KindOf(failure) != plugins.NotFound || Conclusive(cloud.info) {
		return failure
	}
	answer, err := p.search(cloud)
	instance, shown := answer.Find(p.attempt.Instance.ID)
	switch {
	case err != nil:
		return err
	case shown && instance.State != plugins.StateReleasing:
		return plugins.Errorf(plugins.Transient, "%v, yet the cloud shows it", failure)
	case !answer.proven():
		return plugins.Errorf(plugins.Transient, "%w", unconfirmed{cloud.info.Site})
	default:
		return failure
	}
}

// unconfirmed says that an [Absence] is being waited out.
type unconfirmed struct{ site plugins.Site }

func (u unconfirmed) Error() string {
	return "the cloud does not list the instance; it counts as gone if that lasts for " + u.site.AbsenceTime().String()
}
