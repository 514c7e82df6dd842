package domain

import (
	"fmt"
	"slices"
	"time"
)

// DamageOutcome is what became of a damaged replica.
type DamageOutcome string

// The outcomes of damage.
const (
	// DamageRepaired means that an intact snapshot held all that the damaged part did.
	DamageRepaired DamageOutcome = "repaired"
	// DamageSetAside means that the machine kept the files, and rejoined with an empty replica.
	DamageSetAside DamageOutcome = "set-aside"
	// DamageStopped means that the replica stays stopped, because damage keeps coming back.
	DamageStopped DamageOutcome = "stopped"
)

// Damage is what a controller found wrong with its copy of the state.
type Damage struct {
	Reason  string        `json:"reason"`
	At      time.Time     `json:"at"`
	Outcome DamageOutcome `json:"outcome"`
	// Folder, on the machine, holds the note and any files that were set aside.
	Folder string `json:"folder,omitempty"`
}

// String says what status and doctor show.
func (d Damage) String() string {
	switch d.Outcome {
	case DamageRepaired:
		return fmt.Sprintf("its replica was damaged (%s), and was repaired from its snapshot", d.Reason)
	case DamageSetAside:
		return fmt.Sprintf("its replica was damaged (%s), and was set aside for a new one", d.Reason)
	default:
		return fmt.Sprintf("its replica is damaged (%s), and has stopped", d.Reason)
	}
}

// Comparison holds a hash of each replica's rows, all taken at one index of the log.
type Comparison struct {
	Index uint64 `json:"index"`
	// Digests lacks the members that did not answer.
	Digests map[MemberID]Digest `json:"digests"`
}

// Majority returns the digest that a majority of the voters share, if they do.
// Those that did not answer count against it.
func (c Comparison) Majority(voters []MemberID) (Digest, bool) {
	votes := map[Digest]int{}
	for _, voter := range voters {
		if digest, answered := c.Digests[voter]; answered {
			if votes[digest]++; 2*votes[digest] > len(voters) {
				return digest, true
			}
		}
	}
	return "", false
}

// Outvoted reports whether a majority of the voters agree on other rows than a member's.
func (c Comparison) Outvoted(member MemberID, voters []MemberID) bool {
	own, answered := c.Digests[member]
	majority, agreed := c.Majority(voters)
	return answered && agreed && own != majority
}

// Groups sorts the members that answered by the rows that they hold. There is
// more than one group only if replicas differ.
func (c Comparison) Groups() [][]MemberID {
	byDigest := map[Digest][]MemberID{}
	for member, digest := range c.Digests {
		byDigest[digest] = append(byDigest[digest], member)
	}
	var groups [][]MemberID
	for _, group := range byDigest {
		slices.Sort(group)
		groups = append(groups, group)
	}
	slices.SortFunc(groups, slices.Compare)
	return groups
}
