package carotator

import (
	"slices"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
)

// View is what a step is decided from.
type View struct {
	domain.RotationProgress
	// Absent says which of the awaited machines have an agent that is down.
	Absent map[domain.MachineKey]bool
	Voters []domain.MemberID
}

// Next reports whether the phase may end, and whom that leaves behind.
func Next(v View) (advance bool, leave []domain.NamedHolder) {
	if !v.UnderWay() || slices.ContainsFunc(v.Awaited, v.mustWaitFor) {
		return false, nil
	}
	// A replica can vote while its agent is down, and would lose its voice with the old CA.
	lost := lists.Filter(slices.Concat(v.Awaited, v.Left), func(h domain.NamedHolder) bool { return slices.Contains(v.Voters, h.Member) })
	if len(v.Voters)-len(lost) <= len(v.Voters)/2 {
		return false, nil
	}
	return true, v.Awaited
}

// mustWaitFor is true of everyone, unless the rotation is forced. Then it is still true
// of a machine that is up, and of the admin who forced it.
func (v View) mustWaitFor(holder domain.NamedHolder) bool {
	return v.ForcedBy == "" || v.ForcedBy == holder.ID() || holder.Started && !v.Absent[holder.Machine]
}
