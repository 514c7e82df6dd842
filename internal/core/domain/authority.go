package domain

import (
	"slices"
	"time"

	"github.com/muster-ha/muster/plugins"
)

// AuthorityID tells a cluster's CAs apart. It is in the subject of each, and so in the
// issuer of every certificate. That of the CA which bootstrap made is "".
type AuthorityID string

// Authority is a CA, with the token key that comes and goes with it.
type Authority struct {
	ID       AuthorityID `json:"id"`
	Cert     string      `json:"cert"`
	Key      string      `json:"key"`
	TokenKey []byte      `json:"token-key"`
}

// Newest returns the secrets as they will be once any rotation has finished.
func (s Secrets) Newest() Secrets {
	if s.Next != nil {
		s.CACert, s.CAKey, s.TokenKey, s.Next = s.Next.Cert, s.Next.Key, s.Next.TokenKey, nil
	}
	return s
}

// Trusted returns the certificates of the CAs to trust, in PEM, the newest first.
func (s Secrets) Trusted() string {
	if s.Next != nil {
		return s.Next.Cert + s.CACert
	}
	return s.CACert
}

// RotationPhase is how far the replacement of a CA has come.
type RotationPhase string

// The phases, in order.
const (
	// RotationTrusting has everyone trust both CAs, and all but the controllers take a certificate
	// of the new one. The controllers keep theirs, so that whoever is late can still reach them.
	RotationTrusting RotationPhase = "trusting"
	// RotationSwitching has the controllers take certificates of the new CA.
	RotationSwitching RotationPhase = "switching"
	// RotationFinished means that the old CA and token key are gone.
	RotationFinished RotationPhase = "finished"
)

// CARotation is the latest replacement of the CA. It is zero if there has been none.
type CARotation struct {
	Phase RotationPhase `json:"phase"`
	From  AuthorityID   `json:"from"`
	To    AuthorityID   `json:"to"`
	// Retired are all the CAs that rotations have dropped.
	Retired []AuthorityID `json:"retired,omitempty"`
	Began   time.Time     `json:"began"`
	Ended   time.Time     `json:"ended,omitzero"`
	// ForcedBy is the admin who has ordered it to finish without whoever is absent.
	ForcedBy HolderID `json:"forced-by,omitempty"`
}

// UnderWay reports whether two CAs are in use.
func (r CARotation) UnderWay() bool {
	return r.Phase == RotationTrusting || r.Phase == RotationSwitching
}

// HasRetired reports whether a CA has been dropped.
func (r CARotation) HasRetired(id AuthorityID) bool { return slices.Contains(r.Retired, id) }

// Issuer returns the CA that issues certificates now, to controllers or to everyone else.
func (r CARotation) Issuer(controller bool) AuthorityID {
	if controller && r.Phase == RotationTrusting {
		return r.From
	}
	return r.To
}

// IsSatisfiedBy reports whether the phase asks no more of someone who trusts one CA, and has another's certificate.
func (r CARotation) IsSatisfiedBy(trusts, issuer AuthorityID, controller bool) bool {
	return r.Phase != "" && trusts == r.To && issuer == r.Issuer(controller)
}

// RotationProgress is a rotation, with whom it waits for and whom it has left behind.
type RotationProgress struct {
	CARotation
	Awaited, Left []NamedHolder
}

// HolderID names whoever holds a certificate: a machine by its claim, or a user by a credential.
type HolderID string

// MachineHolder returns the id of the machine that has a claim.
func MachineHolder(claim plugins.Claim) HolderID { return HolderID("machine " + claim) }

// UserHolder returns the id of the user who has a credential.
func UserHolder(credential CredentialID) HolderID { return HolderID("user " + credential) }

// HolderState is how far a machine or a user has come in a rotation.
type HolderState string

// The states.
const (
	// HolderAwaited has yet to do what the phase asks.
	HolderAwaited HolderState = "awaited"
	// HolderTrusting is a controller that trusts both CAs, and has the old one's certificate.
	HolderTrusting HolderState = "trusting"
	// HolderMoved trusts the new CA, and has its certificate.
	HolderMoved HolderState = "moved"
	// HolderLeft has been left behind, and needs an admin's token to get back in.
	HolderLeft HolderState = "left"
)

// Unconfirmed reports whether the cluster has yet to hear that the holder has done its part.
// One that is left behind may have: it can have gone down just before it said so.
func (s HolderState) Unconfirmed() bool { return s == HolderAwaited || s == HolderLeft }

// Holder is a machine or a user that had a certificate or a join token of the old CA.
// It has either Machine and Claim, or User and Credential.
type Holder struct {
	State      HolderState   `json:"state"`
	Machine    MachineKey    `json:"machine,omitzero"`
	Claim      plugins.Claim `json:"claim,omitempty"`
	User       UserName      `json:"user,omitempty"`
	Credential CredentialID  `json:"credential,omitempty"`
}

// IsUser reports whether the holder is a user.
func (h Holder) IsUser() bool { return h.User != "" }

// ID returns the holder's id.
func (h Holder) ID() HolderID {
	if h.IsUser() {
		return UserHolder(h.Credential)
	}
	return MachineHolder(h.Claim)
}

// NamedHolder is a holder that is still in the cluster, with what people need to know of it.
type NamedHolder struct {
	Holder
	// The rest is for a machine.
	Model   string
	Started bool
	Member  MemberID
}

// Name returns what messages call the holder.
func (h NamedHolder) Name() string {
	if h.IsUser() {
		return "user " + string(h.User)
	}
	return "machine " + string(h.Machine.ID) + " of model " + h.Model
}

// WayBack says how a holder that was left behind gets back in.
func (h NamedHolder) WayBack() string {
	switch {
	case h.IsUser():
		return `run "muster reset-user ` + string(h.User) + `", and have them give its token to "muster register --replace"`
	case !h.Started:
		return "this attempt will time out, and the next gets a new token"
	}
	return `run "muster readmit-machine -m ` + h.Model + " " + string(h.Machine.ID) + `", and give its token to "musterd rejoin" on the machine`
}
