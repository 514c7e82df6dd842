package domain

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/muster-ha/muster/internal/base/backoff"
	"github.com/muster-ha/muster/plugins"
)

// Records hold what a cloud said in the SDK's own types.
type (
	// Instance is a server, virtual machine or container.
	Instance = plugins.Instance
	// InstanceID is a cloud's name for an instance.
	InstanceID = plugins.InstanceID
	// Interface is one of an instance's network devices.
	Interface = plugins.Interface
)

// Phase is how far an attempt has come.
type Phase string

// The phases of an attempt, in order.
const (
	// Claimed means that the cloud may or may not have been asked.
	Claimed Phase = "claimed"
	// Acquired means that the instance is known, and may have been started.
	Acquired Phase = "acquired"
	// Booting means that the instance was started.
	Booting Phase = "booting"
	// Joined means that the agent has started.
	Joined Phase = "joined"
	// Failed means that the instance is kept for an operator to inspect.
	Failed Phase = "failed"
	// Releasing is the committed intent to give the instance back.
	Releasing Phase = "releasing"
	// Released means that the claim holds nothing.
	Released Phase = "released"
	// Kept means that an operator has taken the instance over.
	Kept Phase = "kept"
)

// UnderWay reports whether the attempt may yet succeed.
func (p Phase) UnderWay() bool { return p == Claimed || p == Acquired || p == Booting }

// Open reports whether the attempt holds, or may hold, an instance that
// nobody has decided to give up.
func (p Phase) Open() bool { return p.UnderWay() || p == Joined || p == Failed }

// Watched reports whether the attempt's instance is marked and started, so
// that the cloud must list it.
func (p Phase) Watched() bool { return p == Booting || p == Joined }

// Over reports whether the attempt is done with its instance.
func (p Phase) Over() bool { return p == Released || p == Kept }

// FailureKind classes a failure for scripts. It takes the values of
// plugins.Kind, and those below.
type FailureKind string

// The kinds of failure that muster finds for itself.
const (
	DeployFailed FailureKind = "deploy-failed"
	TimedOut     FailureKind = "timeout"
	// Mismatch is an instance that is not what was asked for.
	Mismatch FailureKind = "mismatch"
	// Paused means that too many machines have failed alike.
	Paused FailureKind = "paused"
)

// Failure is something that went wrong, or that stands in the way.
type Failure struct {
	Kind    FailureKind `json:"kind"`
	Message string      `json:"message"`
}

// FailureOf describes an error from a provider.
func FailureOf(err error) *Failure {
	return &Failure{Kind: FailureKind(plugins.KindOf(err)), Message: err.Error()}
}

// Doubt records calls that got no answer, and that the cloud may yet act on.
type Doubt struct {
	// Acquire means that an instance may still turn up under the claim.
	Acquire bool `json:"acquire,omitempty"`
	// Release means that the instance may still be released, whoever holds it.
	Release bool `json:"release,omitempty"`
}

// Any reports whether any call is in doubt.
func (d Doubt) Any() bool { return d.Acquire || d.Release }

// Or joins two doubts.
func (d Doubt) Or(other Doubt) Doubt {
	return Doubt{Acquire: d.Acquire || other.Acquire, Release: d.Release || other.Release}
}

// Attempt is one try at giving a machine an instance. It outlives its machine
// while any call is in doubt.
type Attempt struct {
	Claim     plugins.Claim     `json:"claim"`
	Machine   MachineKey        `json:"machine"`
	Number    int               `json:"number"`
	Cloud     CloudName         `json:"cloud"`
	Candidate plugins.Candidate `json:"candidate"`
	Phase     Phase             `json:"phase"`
	Began     time.Time         `json:"began"`
	// Reprovisions means that the attempt is to install a wiped machine again. It needs format 2.
	Reprovisions bool `json:"reprovisions,omitempty"`
	// Profiled means that the instance is on an LXD cloud, and is asked for with a charm's profile. It needs format 2.
	Profiled bool `json:"profiled,omitempty"`
	// Recipe is "" unless the attempt deploys a node that the cloud may hand out again. It needs format 2.
	Recipe Recipe `json:"recipe,omitempty"`
	// Since is when the phase, or the instance's state, last changed.
	Since time.Time `json:"since"`

	// Instance has no ID until it is known. Its Mark is not stored.
	Instance plugins.Instance `json:"instance,omitzero"`
	// Lost means that the cloud no longer shows the instance as the claim's.
	Lost bool `json:"lost,omitempty"`
	// Tenure goes in the mark, where it decides what a release does.
	Tenure plugins.Tenure `json:"tenure,omitempty"`
	// Misreported are addresses that the cloud shows, and that an operator has
	// corrected. The correction stands until the cloud shows others.
	Misreported []netip.Addr `json:"misreported,omitempty"`
	// KeyDigest identifies the key that the join token was spent on.
	KeyDigest Digest   `json:"key,omitempty"`
	Failure   *Failure `json:"failure,omitempty"`
	Doubt     Doubt    `json:"doubt,omitzero"`
	// Note tells people what a release is waiting for.
	Note string `json:"note,omitempty"`
}

// Node returns the instance that the attempt has or is asking for, and "" if
// it is asking for a new one.
func (a Attempt) Node() plugins.InstanceID {
	if a.Instance.ID == "" && !a.Candidate.Create {
		return plugins.InstanceID(a.Candidate.ID)
	}
	return a.Instance.ID
}

// NodeName returns what people call the attempt's node.
func (a Attempt) NodeName() string {
	if a.Instance.ID == "" && !a.Candidate.Create {
		return cmp.Or(a.Instance.Name, a.Candidate.Name, a.Candidate.ID)
	}
	return cmp.Or(a.Instance.Name, string(a.Instance.ID))
}

// Reserves reports whether no other attempt may take this one's node.
func (a Attempt) Reserves() bool { return !a.Phase.Over() || a.Doubt.Release }

// Live reports whether muster is still responsible for whatever the claim holds: it
// uses it, is releasing it, or is looking for it in case an unanswered call took effect.
func (a Attempt) Live() bool { return !a.Phase.Over() || a.Phase == Released && a.Doubt.Any() }

// Zone returns where the attempt's instance is, or is to be.
func (a Attempt) Zone() string { return cmp.Or(a.Instance.Hardware.Zone, a.Candidate.Hardware.Zone) }

// KeptBy reports whether a mark says that an operator has kept the attempt's
// instance. Where a provider stores no tenure, Keep on an adopted instance says
// only that it is adopted.
func (a Attempt) KeptBy(mark plugins.Mark) bool {
	keepMeansAdopted := a.Tenure != plugins.Acquired && mark.Tenure == plugins.Acquired
	return mark.Claim == a.Claim && mark.Keep && !keepMeansAdopted
}

// ObservedInstance is what the cloud showed of an attempt's instance.
type ObservedInstance struct {
	Claim plugins.Claim `json:"claim"`
	// Instance is nil if the cloud has confirmed that it is gone.
	Instance *plugins.Instance `json:"instance,omitempty"`
}

// Sighted returns the attempt updated with what the cloud showed.
func (a Attempt) Sighted(seen ObservedInstance) Attempt {
	a.Lost = seen.Instance == nil
	if a.Lost {
		return a
	}
	a.Instance.State, a.Instance.Message = seen.Instance.State, seen.Instance.Message
	if seen.Instance.Name != "" {
		a.Instance.Name = seen.Instance.Name
	}
	// A stopped instance may show no address, and will most likely get the same back.
	if shown := Addresses(*seen.Instance, ""); len(shown) > 0 && !slices.Equal(shown, a.Misreported) {
		a.Instance.Interfaces, a.Misreported = seen.Instance.Interfaces, nil
	}
	return a
}

var retryPolicy = backoff.Policy{First: 3 * time.Second, Limit: 5 * time.Minute}

// RetryDelay returns the pause before the attempt that follows so many failures.
func RetryDelay(failures int) time.Duration {
	if failures == 0 {
		return 0
	}
	return retryPolicy.Delay(failures - 1)
}
