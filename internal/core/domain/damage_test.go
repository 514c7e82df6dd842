package domain

import (
	"testing"
	"time"
)

func TestOnlyAMajorityOfTheVotersOutvotesAMember(t *testing.T) {
	voters := []MemberID{"a", "b", "c"}
	for name, test := range map[string]struct {
		digests  map[MemberID]Digest
		outvoted MemberID
		groups   int
	}{
		"all agree":             {map[MemberID]Digest{"a": "1", "b": "1", "c": "1"}, "", 1},
		"one is silent":         {map[MemberID]Digest{"a": "1", "b": "1"}, "", 1},
		"two against one":       {map[MemberID]Digest{"a": "1", "b": "2", "c": "1"}, "b", 2},
		"one against one":       {map[MemberID]Digest{"a": "1", "b": "2"}, "", 2},
		"all differ":            {map[MemberID]Digest{"a": "1", "b": "2", "c": "3"}, "", 3},
		"a standby has no say":  {map[MemberID]Digest{"a": "1", "b": "2", "standby": "1"}, "", 2},
		"a standby is outvoted": {map[MemberID]Digest{"a": "1", "b": "1", "standby": "2"}, "standby", 2},
	} {
		comparison := Comparison{Digests: test.digests}
		for _, member := range append(voters, "standby") {
			if got := comparison.Outvoted(member, voters); got != (member == test.outvoted) {
				t.Errorf("%s: %s is outvoted: %t", name, member, got)
			}
		}
		if groups := comparison.Groups(); len(groups) != test.groups {
			t.Errorf("%s: the groups are %v", name, groups)
		}
	}
}

func TestAMachineRejoinsThreeTimesInADay(t *testing.T) {
	now := time.Now()
	past := []Damage{{At: now.Add(-23 * time.Hour), Outcome: DamageSetAside}, {At: now, Outcome: DamageSetAside}, {At: now, Outcome: DamageRepaired}}
	if !MayRejoin(past, now) {
		t.Error("a repair counted")
	}
	past = append(past, Damage{At: now, Outcome: DamageSetAside})
	if MayRejoin(past, now) || !MayRejoin(past, now.Add(time.Hour)) {
		t.Error("the fourth is to wait until the first is a day old")
	}
}
