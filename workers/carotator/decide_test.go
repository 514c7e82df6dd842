package carotator

import (
	"testing"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

func TestNext(t *testing.T) {
	machine := func(id domain.MachineID, started bool, member domain.MemberID) domain.NamedHolder {
		return domain.NamedHolder{Holder: domain.Holder{Machine: domain.MachineKey{ID: id}, Claim: plugins.Claim(id)}, Started: started, Member: member}
	}
	user := func(name domain.UserName) domain.NamedHolder {
		return domain.NamedHolder{Holder: domain.Holder{User: name, Credential: domain.CredentialID(name)}}
	}
	up, down, booting := machine("up", true, ""), machine("down", true, ""), machine("booting", false, "")
	voter1, voter2 := machine("1", true, "m1"), machine("2", true, "m2")
	admin, other := user("admin"), user("bob")
	type holders = []domain.NamedHolder
	for name, test := range map[string]struct {
		forced        bool
		awaited, left holders
		advance       bool
	}{
		"nobody is awaited":                   {advance: true},
		"a machine is down":                   {awaited: holders{down}},
		"a machine is booting":                {awaited: holders{booting}},
		"a user has not connected":            {awaited: holders{other}},
		"forced, and all are absent":          {forced: true, awaited: holders{down, booting, other, voter1}, advance: true},
		"forced, and a machine is up":         {forced: true, awaited: holders{down, up}},
		"forced by an admin who has not come": {forced: true, awaited: holders{admin}},
		"forced, at the cost of the quorum":   {forced: true, awaited: holders{voter1, voter2}},
		"forced, with a voter lost already":   {forced: true, awaited: holders{voter1}, left: holders{voter2}},
	} {
		view := View{
			RotationProgress: domain.RotationProgress{CARotation: domain.CARotation{Phase: domain.RotationTrusting}, Awaited: test.awaited, Left: test.left},
			Absent:           map[domain.MachineKey]bool{down.Machine: true, voter1.Machine: true, voter2.Machine: true},
			Voters:           []domain.MemberID{"m0", "m1", "m2"},
		}
		if test.forced {
			view.ForcedBy = admin.ID()
		}
		advance, leave := Next(view)
		if advance != test.advance || advance && len(leave) != len(test.awaited) {
			t.Errorf("%s: got %v, leaving %v", name, advance, leave)
		}
	}
}
