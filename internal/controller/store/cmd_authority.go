package store

import (
	stderrors "errors"
	"slices"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
)

// This file has the commands that replace the CA.

// releaseWithoutRotation is the last whose agent cannot be told of a new CA.
const releaseWithoutRotation = "0.1.0"

// RotateCA begins a rotation, unless one is under way.
type RotateCA struct {
	Next domain.Authority `json:"next"`
	// Follows, if set, is the new CA of the rotation that the admin saw under way. Then none is begun.
	Follows domain.AuthorityID `json:"follows,omitempty"`
	// Force finishes without whoever is absent.
	Force bool `json:"force,omitempty"`
	// Admin is who asks, and Key the digest of their key.
	Admin domain.Holder `json:"admin"`
	Key   domain.Digest `json:"key"`
}

// RotationOrder is what RotateCA did.
type RotationOrder struct {
	Began bool `json:"began,omitempty"`
}

func (c RotateCA) audit(order RotationOrder, _ int) AuditAction {
	action := AuditAction{Action: "rotate-ca", Details: map[string]string{}}
	if order.Began {
		action.Details["new-ca"] = string(c.Next.ID)
	}
	if c.Force {
		action.Details["force"] = "true"
	}
	return action
}

func (c RotateCA) apply(tx *tx) (order RotationOrder, err error) {
	rotation, err := tx.Rotation()
	if err != nil {
		return order, err
	}
	if order.Began = !rotation.UnderWay() && c.Follows == ""; order.Began {
		if err := c.begin(tx); err != nil {
			return RotationOrder{}, err
		}
		rotation = domain.CARotation{Phase: domain.RotationTrusting, From: rotation.To, To: c.Next.ID, Retired: rotation.Retired, Began: tx.now}
	}
	if !rotation.UnderWay() {
		return order, nil
	}
	if c.Force {
		rotation.ForcedBy = c.Admin.ID()
	}
	return order, tx.putRotation(rotation)
}

func (c RotateCA) begin(tx *tx) error {
	if _, err := tx.recordKey(c.Admin, c.Key); err != nil {
		return err
	}
	plan, err := tx.PlanRotation(c.Admin.ID())
	if err != nil {
		return err
	}
	if err := plan.Check(c.Force); err != nil {
		return err
	}
	if err := tx.exec(`DELETE FROM ca_holder`); err != nil {
		return err
	}
	for _, holder := range slices.Concat(plan.Moving, plan.Unproven, plan.Stranded) {
		if err := tx.putHolder(holder.Holder); err != nil {
			return err
		}
	}
	// Their tokens could be forged, and nothing else tells the invited from a thief.
	for _, invitation := range plan.Invitations {
		if invitation.Expires.After(tx.now) {
			invitation.Expires = tx.now
		}
		if err := tx.putInvitation(invitation); err != nil {
			return err
		}
	}
	secrets, err := tx.Secrets()
	secrets.Next = &c.Next
	return stderrors.Join(err, tx.putSingleton(secretsRecord, secrets))
}

// AdvanceRotation ends a phase. It is refused if the phase waits for anyone who is not in Leave.
type AdvanceRotation struct {
	To    domain.AuthorityID   `json:"to"`
	Phase domain.RotationPhase `json:"phase"`
	// Leave are left behind, unless they have moved meanwhile.
	Leave []domain.HolderID `json:"leave,omitempty"`
}

func (c AdvanceRotation) apply(tx *tx) (Done, error) {
	rotation, err := tx.Rotation()
	if err != nil {
		return Done{}, err
	}
	if !rotation.UnderWay() || rotation.To != c.To || rotation.Phase != c.Phase {
		return Done{}, domain.Conflictf("the rotation of the CA has moved on")
	}
	awaited, err := tx.Holders(domain.HolderAwaited)
	if err != nil {
		return Done{}, err
	}
	leave := map[domain.HolderID]bool{}
	for _, id := range c.Leave {
		leave[id] = true
	}
	if holder, found := lists.Find(awaited, func(h domain.NamedHolder) bool { return !leave[h.ID()] }); found {
		return Done{}, domain.Conflictf("the rotation of the CA waits for %s", holder.Name())
	}
	if err := tx.setHolders(awaited, domain.HolderLeft); err != nil {
		return Done{}, err
	}
	if rotation.Phase == domain.RotationSwitching {
		return Done{}, tx.finishRotation()
	}
	rotation.Phase = domain.RotationSwitching
	return Done{}, stderrors.Join(tx.awaitControllers(), tx.putRotation(rotation))
}

// awaitControllers awaits whoever may have been issued a controller's certificate, which
// has been the old CA's so far. That includes machines that have enlisted since they moved.
func (tx *tx) awaitControllers() error {
	holders, err := tx.Holders(domain.HolderTrusting)
	if err != nil {
		return err
	}
	controllers, err := tx.Controllers()
	if err != nil {
		return err
	}
	for _, machine := range controllers.Machines {
		state, err := tx.HolderState(domain.MachineHolder(machine.Claim))
		if err != nil {
			return err
		}
		if machine.Member() != "" && state != domain.HolderLeft {
			holders = append(holders, domain.NamedHolder{Holder: domain.Holder{Machine: machine.Key, Claim: machine.Claim}})
		}
	}
	return tx.setHolders(holders, domain.HolderAwaited)
}

// finishRotation drops the old CA and token key, if a rotation is under way. Whoever has not moved is left behind.
func (tx *tx) finishRotation() error {
	rotation, err := tx.Rotation()
	if err != nil || !rotation.UnderWay() {
		return err
	}
	for _, state := range []domain.HolderState{domain.HolderAwaited, domain.HolderTrusting} {
		holders, err := tx.Holders(state)
		if err := stderrors.Join(err, tx.setHolders(holders, domain.HolderLeft)); err != nil {
			return err
		}
	}
	secrets, err := tx.Secrets()
	if err != nil {
		return err
	}
	rotation.Phase, rotation.Ended, rotation.Retired = domain.RotationFinished, tx.now, append(rotation.Retired, rotation.From)
	return stderrors.Join(
		tx.exec(`DELETE FROM ca_holder WHERE state != ?`, domain.HolderLeft),
		tx.putSingleton(secretsRecord, secrets.Newest()),
		tx.putRotation(rotation),
	)
}

// ConfirmAuthority records that a machine or a user has saved the newest CA, and which CA their own certificate is from.
type ConfirmAuthority struct {
	Holder domain.HolderID    `json:"holder"`
	Trusts domain.AuthorityID `json:"trusts"`
	Issuer domain.AuthorityID `json:"issuer"`
	// Controller means that the certificate is a controller's.
	Controller bool `json:"controller,omitempty"`
}

func (c ConfirmAuthority) apply(tx *tx) (Done, error) {
	rotation, err := tx.Rotation()
	if err != nil {
		return Done{}, err
	}
	holder, err := tx.caHolder(c.Holder)
	if err != nil || holder.State == "" || !rotation.IsSatisfiedBy(c.Trusts, c.Issuer, c.Controller) {
		return Done{}, err
	}
	switch {
	case !rotation.UnderWay():
		tx.noteHolderChange(holder)
		return Done{}, tx.exec(`DELETE FROM ca_holder WHERE id = ?`, c.Holder)
	case c.Issuer == rotation.To:
		holder.State = domain.HolderMoved
	default:
		holder.State = domain.HolderTrusting
	}
	tx.noteHolderChange(holder)
	return Done{}, tx.putHolder(holder)
}

// RecordKey records the key of a machine or a user, unless one is on record. It refuses any other than that.
type RecordKey struct {
	Holder domain.Holder `json:"holder"`
	Key    domain.Digest `json:"key"`
	// Readmit is set for a machine that has brought an admin's token. It is then no longer left behind.
	Readmit bool `json:"readmit,omitempty"`
}

func (c RecordKey) apply(tx *tx) (Done, error) {
	if key, err := tx.recordKey(c.Holder, c.Key); err != nil {
		return Done{}, err
	} else if key != c.Key {
		return Done{}, domain.Forbiddenf("the key is not the one on record; the token may be for another machine")
	}
	holder, err := tx.caHolder(c.Holder.ID())
	if err != nil || !c.Readmit || holder.State != domain.HolderLeft {
		return Done{}, err
	}
	holder.State = domain.HolderAwaited
	tx.noteHolderChange(holder)
	return Done{}, tx.putHolder(holder)
}

// recordKey returns the key that is on record afterwards.
func (tx *tx) recordKey(holder domain.Holder, key domain.Digest) (domain.Digest, error) {
	known, err := tx.KeyOf(holder)
	if err != nil || known != "" || key == "" || !tx.atFormat(rotationFormat) {
		return known, err
	}
	return key, tx.put(key, `REPLACE INTO holder_key (id, record) VALUES (?, ?)`, holder.ID())
}

// recordAdminKey records the key of the client that bootstraps or restores, which certifies itself.
func (tx *tx) recordAdminKey(credentials []domain.CredentialID, key domain.Digest) (err error) {
	for _, credential := range credentials {
		_, failure := tx.recordKey(domain.Holder{User: domain.AdminUser, Credential: credential}, key)
		err = stderrors.Join(err, failure)
	}
	return err
}

func (tx *tx) putRotation(rotation domain.CARotation) error {
	tx.noteChange(Settings(), Controllers())
	return tx.putSingleton(rotationRecord, rotation)
}

func (tx *tx) putHolder(holder domain.Holder) error {
	return tx.put(holder, `REPLACE INTO ca_holder (id, state, record) VALUES (?, ?, ?)`, holder.ID(), holder.State)
}

func (tx *tx) setHolders(holders []domain.NamedHolder, state domain.HolderState) error {
	for _, holder := range holders {
		holder.State = state
		tx.noteHolderChange(holder.Holder)
		if err := tx.putHolder(holder.Holder); err != nil {
			return err
		}
	}
	return nil
}

// noteHolderChange wakes a machine's stream, since its assignment says whether to confirm.
func (tx *tx) noteHolderChange(holder domain.Holder) {
	if !holder.IsUser() {
		tx.noteStatusChange(holder.Machine)
	}
}
