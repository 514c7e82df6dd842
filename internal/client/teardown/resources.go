// Package teardown gives a cluster's instances back from the client, which is
// the only one left to do it once the controllers are the last to go.
//
// Everything here works from [Resources] that are saved before they are acted on,
// so any step may be repeated after a crash.
package teardown

import (
	"cmp"
	"slices"
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/attempt"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
	"github.com/muster-ha/muster/plugins"
)

// Stage says who answers for a cluster's instances.
type Stage string

// The stages of a cluster, in order.
const (
	// Bootstrapping means that the first controller was never seen to start.
	Bootstrapping Stage = "bootstrapping"
	// Running means that the controllers keep the records.
	Running Stage = "running"
	// Drained means that the saved claims name all that is left.
	Drained Stage = "drained"
)

// Resources are a cluster's clouds and claims: what a client needs to release the
// cluster without its help. They include credentials.
type Resources struct {
	Cluster         plugins.ClusterID          `json:"cluster"`
	Generation      uint64                     `json:"generation"`
	ControllerModel domain.ModelUUID           `json:"controller-model"`
	Stage           Stage                      `json:"stage"`
	Clouds          map[domain.CloudName]Cloud `json:"clouds"`
	Claims          []Claim                    `json:"claims,omitempty"`
	// SSHKey is the cluster's key for manual hosts, if this client has seen it.
	SSHKey string `json:"ssh-key,omitempty"`
	// ModelNames are saved apart, by [SaveModelNames].
	ModelNames ModelNames `json:"-"`
}

// Cloud is a cloud that a cluster has instances in.
type Cloud struct {
	Type string        `json:"type"`
	Spec plugins.Cloud `json:"spec"`
	// Credential is the client's name for the credential in Spec, if it has one.
	Credential string `json:"credential,omitempty"`
	// Delegated means that the controllers reach the cloud another way, which
	// ends with them.
	Delegated bool `json:"delegated,omitempty"`
}

// Claim is a claim that may hold an instance.
type Claim struct {
	Cloud     domain.CloudName  `json:"cloud"`
	Claim     plugins.Claim     `json:"claim"`
	Machine   domain.MachineKey `json:"machine"`
	Candidate plugins.Candidate `json:"candidate,omitzero"`
	// Instance is "" until it is known.
	Instance plugins.InstanceID `json:"instance,omitempty"`
	Name     string             `json:"name,omitempty"`
	// Keep means that an operator wants the instance left running.
	Keep bool `json:"keep,omitempty"`
	// Adopted means that the instance is not the cluster's to give back, and only loses its mark.
	Adopted bool `json:"adopted,omitempty"`
	// Controller means that the instance is known to have held the cluster's keys.
	Controller bool `json:"controller,omitempty"`
	// Seeded means that the claim was handed to the cluster, which knows best
	// what has become of it.
	Seeded bool `json:"seeded,omitempty"`
	// Unused means that this client made the claim, and has sent its instance nothing.
	Unused bool `json:"unused,omitempty"`
	// Unanswered counts the requests for an instance whose outcome is unknown.
	// The last of them may land until DoubtUntil.
	Unanswered int       `json:"unanswered,omitempty"`
	DoubtUntil time.Time `json:"doubt-until,omitzero"`

	// generation is that of the mark that the claim was read from, if any.
	generation uint64
	// listed means that the latest listing showed the claim.
	listed bool
	// locked means that the mark bore a lock when it was last read.
	locked bool
}

// Mark returns the mark that proves the cluster's right to a claim's instance.
func (r Resources) Mark(claim Claim) plugins.Mark {
	return domain.Cluster{UUID: r.Cluster, Generation: r.Generation}.Mark(claim.releasing())
}

// Put adds a claim, or replaces what was known of it. Claims stay in the order that they were made in.
func (r *Resources) Put(claim Claim) {
	r.Claims = slices.Clone(r.Claims)
	if i := slices.IndexFunc(r.Claims, func(c Claim) bool { return c.Claim == claim.Claim }); i >= 0 {
		r.Claims[i] = claim
	} else {
		r.Claims = append(r.Claims, claim)
	}
}

// Drop forgets a claim.
func (r *Resources) Drop(claim plugins.Claim) {
	r.Claims = slices.DeleteFunc(slices.Clone(r.Claims), func(c Claim) bool { return c.Claim == claim })
}

// Holding returns the claim once it is seen to hold an instance.
func (c Claim) Holding(instance plugins.Instance) Claim {
	if c.Instance == "" && c.Unanswered > 0 {
		// One of the requests has landed, so it cannot land again.
		c.Unanswered--
	}
	c.Instance, c.Name = instance.ID, instance.Name
	return c
}

// InDoubt reports whether an instance may still turn up under the claim.
func (c Claim) InDoubt(now time.Time) bool { return c.Unanswered > 0 && now.Before(c.DoubtUntil) }

// releasing returns the claim as an attempt that is to be given back.
func (c Claim) releasing() domain.Attempt {
	a := domain.Attempt{
		Claim: c.Claim, Machine: c.Machine, Cloud: c.Cloud, Candidate: c.Candidate,
		Phase: domain.Releasing, Instance: plugins.Instance{ID: c.Instance, Name: c.Name},
	}
	if c.Adopted {
		a.Tenure = plugins.Adopted
	}
	return a
}

func (c Claim) sent() attempt.Sent {
	sent := attempt.Sent{Unused: c.Unused, Keys: c.Controller || c.Seeded}
	if c.Unanswered > 0 {
		sent.Requests = attempt.Requests{Count: c.Unanswered, Until: c.DoubtUntil}
	}
	return sent
}

// Question asks a cloud what the claim holds.
func (c Claim) Question() attempt.Question {
	return attempt.Question{Claim: c.Claim, Candidate: c.Candidate, Instance: c.Instance}
}

// needsAbsence reports whether only lookups that stay empty can prove that the
// claim holds nothing more than an answer shows.
func (c Claim) needsAbsence(info pluginhost.Info, answer attempt.Answer) bool {
	return !answer.Certain && (c.Unanswered > 0 || c.Instance != "" && !attempt.Conclusive(info))
}

// Node returns what people call the claim's instance.
func (c Claim) Node() string {
	return cmp.Or(c.Name, string(c.Instance), "claim "+string(c.Claim))
}
