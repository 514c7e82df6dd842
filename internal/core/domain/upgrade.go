package domain

import (
	"cmp"
	"strings"

	"github.com/muster-ha/muster/internal/base/version"
)

// At returns the name that a binary has while its release is not the cluster's
// own: it is staged for an upgrade, or a model lags at it.
func (n BinaryName) At(release string) BinaryName { return n + "@" + BinaryName(release) }

// Split undoes At. The release is "" for a binary in use.
func (n BinaryName) Split() (name BinaryName, release string) {
	plain, release, _ := strings.Cut(string(n), "@")
	return BinaryName(plain), release
}

// BinaryOf returns the name that the cluster holds a release's binary under.
func (c Cluster) BinaryOf(name BinaryName, release string) BinaryName {
	if release == c.Version {
		return name
	}
	return name.At(release)
}

// RolloutOf returns what a model's ordinary machines are to run, with its
// Version set. Those of the controller model follow the last controller.
func (c Cluster) RolloutOf(model Model) Rollout {
	rollout := model.Rollout
	if model.UUID == c.ControllerModel {
		rollout = c.Upgrade.Rollout
		rollout.Version = ""
	}
	rollout.Version = cmp.Or(rollout.Version, c.Version)
	return rollout
}

// Behind reports whether a machine has yet to follow a rollout, and returns it.
// Only an operator's order takes a controller to an older release, so one that
// was given a newer agent by hand keeps it.
func (c Cluster) Behind(model Model, machine Machine) (Rollout, bool) {
	if !machine.Started() {
		return Rollout{}, false
	}
	runs, rollout := machine.Agent.Version, c.RolloutOf(model)
	switch {
	case machine.Member() != "" && c.Upgrade.Version != "":
		return c.Upgrade.Rollout, runs != c.Upgrade.Version
	case machine.Member() != "":
		return rollout, version.Older(runs, rollout.Version)
	case machine.Life != Alive, runs == c.Version, c.Upgrade.Version != "" && runs == c.Upgrade.Version:
		return rollout, false
	case machine.Controller != nil:
		return rollout, version.Older(runs, rollout.Version)
	default:
		return rollout, runs != rollout.Version
	}
}

// UpgradeDue reports whether a machine's agent is to restart as another release
// now, and returns the rollout.
func (c Cluster) UpgradeDue(model Model, machine Machine) (Rollout, bool) {
	rollout, behind := c.Behind(model, machine)
	mayRestart := machine.Member() == "" || c.Upgrade.Turn == machine.Key.ID && !c.Upgrade.Held
	return rollout, behind && mayRestart && machine.Life == Alive && machine.FailureOf(rollout) == ""
}

// FailureOf returns why the machine's agent gave up a rollout, and "" if it has not.
func (m Machine) FailureOf(rollout Rollout) string {
	if failure := m.UpgradeFailure; failure != nil && failure.Version == rollout.Version && failure.Round == rollout.Round {
		return failure.Reason
	}
	return ""
}

// CheckMayEnlist refuses an agent that may lack the cluster's format. Its
// upgrader brings it up to date, and then it enlists.
func (c Cluster) CheckMayEnlist(machine Machine) error {
	if runs := machine.Agent.Version; version.Older(runs, c.Version) && (runs != c.Upgrade.Version || runs == "") {
		return Conflictf("machine %s runs %s, and must be upgraded to %s to become a controller", machine.Key.ID, runs, c.Version)
	}
	return nil
}
