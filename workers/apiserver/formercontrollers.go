package apiserver

import (
	"google.golang.org/protobuf/proto"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/version"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/pki"
)

// erasingRelease is the last release whose agent erases its replica when a newer
// generation tells it that it is no controller. Later ones keep a copy.
const erasingRelease = "0.1.0"

// wouldEraseItsState reports whether an agent must be upgraded before it is told
// its role. runs is the release that it attached with, which erasingRelease does
// not say. Any machine of the controller model may have become a controller
// since the backup, and they all follow the cluster's release by themselves.
func wouldEraseItsState(cluster domain.Cluster, agent pki.Identity, runs string) bool {
	mayHoldState := agent.Generation < cluster.Generation && agent.Machine.Model == cluster.ControllerModel && !agent.Machine.ID.IsContainer()
	canBeUpgraded := version.Older(erasingRelease, cluster.Version) || version.Older(erasingRelease, cluster.Upgrade.Version)
	return runs == "" && mayHoldState && canBeUpgraded
}

// withRoleUndecided makes an assignment look like that of a controller that has
// no address yet and has not reported in. An agent then stops its replica, leaves
// its files and its certificate alone, reports its release, and takes its upgrade.
func withRoleUndecided(assignment *musterv1.AttachResponse) *musterv1.AttachResponse {
	assignment.Controller, assignment.ReportedVersion = &musterv1.ControllerAssignment{}, ""
	return assignment
}

// isRoleUndecided reports whether an assignment came from withRoleUndecided.
func isRoleUndecided(assignment *musterv1.AttachResponse) bool {
	return proto.Equal(assignment.GetController(), &musterv1.ControllerAssignment{})
}
