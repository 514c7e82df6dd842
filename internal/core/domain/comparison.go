package domain

import "slices"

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

// Disputes reports whether another member holds other rows than this one, with no
// majority of the voters on this one's side.
func (c Comparison) Disputes(member MemberID, voters []MemberID) bool {
	majority, agreed := c.Majority(voters)
	return len(c.Groups()) > 1 && (!agreed || majority != c.Digests[member])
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
