package store

import (
	"crypto"
	"slices"
	"testing"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/pki"
	"github.com/muster-ha/muster/plugins"
)

// rotation plays a whole rotation, in which only the admin moves. It records keys
// first, since the script's agents report without joining.
func (w *logWriter) rotation() {
	plan := read(w.fixture, func(r Reader) (RotationPlan, error) { return r.PlanRotation("") })
	for _, holder := range plan.Unproven {
		system(w, RecordKey{Holder: holder.Holder, Key: "key"})
	}
	admin := domain.Holder{User: domain.AdminUser, Credential: "restored"}
	operator(w, RotateCA{Next: domain.Authority{ID: "second", Cert: "second certificate", Key: "second key", TokenKey: []byte("second")}, Admin: admin, Key: "key"})
	system(w, ConfirmAuthority{Holder: admin.ID(), Trusts: "second", Issuer: "second"})
	operator(w, RotateCA{Follows: "second", Force: true, Admin: admin, Key: "key"})
	system(w, AdvanceRotation{To: "second", Phase: domain.RotationTrusting, Leave: w.holders(domain.HolderAwaited)})
	system(w, AdvanceRotation{To: "second", Phase: domain.RotationSwitching})
}

func (f *fixture) holders(state domain.HolderState) []domain.HolderID {
	f.Helper()
	return lists.Map(read(f, func(r Reader) ([]domain.NamedHolder, error) { return r.Holders(state) }), domain.NamedHolder.ID)
}

func (f *fixture) wantHolders(state domain.HolderState, claims ...plugins.Claim) {
	f.Helper()
	if got := f.holders(state); !slices.Equal(got, lists.Map(claims, domain.MachineHolder)) {
		f.Fatalf("%s: got %v, want %v", state, got, claims)
	}
}

// withKey records a new key as a machine's.
func (f *fixture) withKey(id domain.MachineID, claim plugins.Claim) crypto.PublicKey {
	key, _, err := pki.NewKey()
	f.check(err)
	digest, err := pki.KeyDigest(key.Public())
	f.check(err)
	must(f, RecordKey{Holder: domain.Holder{Machine: keyOf(id), Claim: claim}, Key: digest})
	return key.Public()
}

func (f *fixture) addStarted(release string) (domain.MachineID, plugins.Claim) {
	id := must(f, AddMachines{Model: fixtureModel, Count: 1}).IDs[0]
	claim := f.acquire(id, "node-"+string(id))
	must(f, ReportStarted{Claim: claim, Agent: domain.Agent{Version: release}})
	return id, claim
}

var rotate = RotateCA{Next: domain.Authority{ID: "new", Cert: "new"}, Admin: domain.Holder{User: domain.AdminUser, Credential: "any"}}

func TestARotationIsRefusedWhileSomeoneCouldNotMove(t *testing.T) {
	f := newFixture(t)
	forced := rotate
	forced.Force = true
	refused(f, forced, "no record of the key of machine 0")
	f.withKey("0", "claim-0")
	_, claim := f.addStarted("0.1.0")
	refused(f, forced, "upgrade-model -m controller")
	must(f, ReportStarted{Claim: claim, Agent: domain.Agent{Version: "0.2.0"}})
	refused(f, rotate, "no record of the key of machine 1")
	must(f, forced)
	f.wantHolders(domain.HolderLeft, claim)
}

func TestAMachineThatEnlistsAfterItHasMovedIsAwaitedAgain(t *testing.T) {
	f := newFixture(t)
	f.withKey("0", "claim-0")
	if !must(f, rotate).Began || must(f, RotateCA{Next: domain.Authority{ID: "third"}}).Began {
		t.Fatal("only the first order may begin a rotation")
	}
	must(f, EnableHA{Count: 3})
	late := f.enlist("1")
	trusting, switching := AdvanceRotation{To: "new", Phase: domain.RotationTrusting}, AdvanceRotation{To: "new", Phase: domain.RotationSwitching}
	refused(f, trusting, "waits for machine 0")
	saved := ConfirmAuthority{Holder: domain.MachineHolder("claim-0"), Trusts: "new", Controller: true}
	must(f, saved)
	must(f, trusting)
	// This says only what was enough for the phase before.
	must(f, saved)
	f.wantHolders(domain.HolderAwaited, "claim-0", late)

	saved.Issuer = "new"
	must(f, saved)
	refused(f, switching, "waits for machine 1")
	switching.Leave = []domain.HolderID{domain.MachineHolder(late)}
	must(f, switching)
	f.wantHolders(domain.HolderLeft, late)
	if secrets := read(f, Reader.Secrets); secrets.CACert != "new" || secrets.Next != nil {
		t.Errorf("the secrets are %+v", secrets)
	}
	if must(f, RotateCA{Follows: "new", Force: true}).Began {
		t.Error("forcing a rotation that had just finished began another")
	}
}

func TestDuringARotationTheOldCAVouchesOnlyForWhatIsOnRecord(t *testing.T) {
	f := newFixture(t)
	old, err := pki.NewSecrets("cluster", time.Now())
	f.check(err)
	id, claim := f.addStarted("0.2.0")
	controllerKey, machineKey := f.withKey("0", "claim-0"), f.withKey(id, claim)
	judge := func(who pki.Identity, key crypto.PublicKey) error {
		who.Generation = 1
		issued, err := pki.Issue(old, who, key, time.Now())
		f.check(err)
		certificate, err := pki.ParseCertificate(issued)
		f.check(err)
		return f.View(f.Context(), func(r Reader) error { return r.CheckIssuer(certificate) })
	}
	must(f, rotate)
	machine, controller := pki.Identity{Machine: keyOf(id), Claim: claim}, pki.Identity{Machine: keyOf("0"), Claim: "claim-0", Member: "m0"}
	f.check(judge(machine, machineKey))
	f.check(judge(controller, controllerKey))
	for name, who := range map[string]pki.Identity{
		"a controller":       controller,
		"another number":     {Machine: keyOf("0"), Claim: claim},
		"a member of raft":   {Machine: keyOf(id), Claim: claim, Member: "m9"},
		"an unknown machine": {Machine: keyOf("9"), Claim: "claim-9"},
		"the admin":          {User: domain.AdminUser, Credential: "any"},
	} {
		if err := judge(who, machineKey); !errors.Is(err, errors.Forbidden) {
			t.Errorf("a machine's key as %s: got %v", name, err)
		}
	}
	later := f.acquire(must(f, AddMachines{Model: fixtureModel, Count: 1}).IDs[0], "later")
	if read(f, func(r Reader) (bool, error) { return r.TakesOldToken(later) }) {
		t.Error("an attempt that began during the rotation takes a token of the old key")
	}

	must(f, ConfirmAuthority{Holder: domain.MachineHolder("claim-0"), Trusts: "new", Controller: true})
	must(f, AdvanceRotation{To: "new", Phase: domain.RotationTrusting, Leave: f.holders(domain.HolderAwaited)})
	if err := judge(machine, machineKey); !errors.Is(err, errors.Forbidden) {
		t.Errorf("a machine that is left behind: got %v", err)
	}
	must(f, AdvanceRotation{To: "new", Phase: domain.RotationSwitching, Leave: f.holders(domain.HolderAwaited)})
	if err := judge(controller, controllerKey); !errors.Is(err, ErrRetiredCA) {
		t.Errorf("after the end: got %v", err)
	}
	refused(f, RecordKey{Holder: machine.Holder(), Key: "another", Readmit: true}, "not the one on record")
}
