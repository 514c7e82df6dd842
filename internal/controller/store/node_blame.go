package store

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/quarantine"
	"github.com/muster-ha/muster/plugins"
)

// This file has automatic quarantine: it gathers the evidence as commands record
// it, and acts on what package quarantine decides.

// takesNode reports whether an attempt has a node that the cloud could hand out again.
func (tx *tx) takesNode(attempt domain.Attempt) (bool, error) {
	if !tx.atFormat(2) || attempt.Candidate.Create || attempt.Instance.ID == "" || attempt.Machine.ID.IsContainer() {
		return false, nil
	}
	cloud, err := tx.Cloud(attempt.Cloud)
	return domain.HasNodes(cloud.Description.Traits), err
}

func (tx *tx) nodeOf(attempt domain.Attempt) (domain.Node, error) {
	return tx.sightNode(attempt.Cloud, domain.NodeName{ID: attempt.Instance.ID, Name: attempt.Candidate.Name})
}

// noteProgress takes in a step of provisioning, and amends the state that the step leads to.
func (tx *tx) noteProgress(event domain.Event, after *domain.Provisioning) error {
	i := slices.IndexFunc(after.Attempts, func(a domain.Attempt) bool { return a.Claim == event.Claim })
	if i < 0 || after.Machine == nil {
		return nil
	}
	switch attempt := &after.Attempts[i]; {
	case event.Kind == domain.EventAcquired && attempt.Tenure == plugins.Acquired:
		return tx.stampRecipe(*after.Machine, attempt)
	case event.Kind == domain.EventFailed && mayBeNodesFault(*attempt):
		outcome, err := tx.noteFailure(*attempt)
		if outcome != "" {
			attempt.Failure = &domain.Failure{Kind: attempt.Failure.Kind, Message: strings.TrimSuffix(attempt.Failure.Message, ".") + "; " + outcome}
			after.Machine.Obstacle = attempt.Failure
		}
		return err
	default:
		return nil
	}
}

// stampRecipe is done before the node is started, since the config may be fixed by the time that it fails.
func (tx *tx) stampRecipe(machine domain.Machine, attempt *domain.Attempt) error {
	if takes, err := tx.takesNode(*attempt); !takes {
		return err
	}
	info, err := tx.ModelContext(machine.Key.Model)
	attempt.Recipe = quarantine.RecipeOf(machine, attempt.Instance.Hardware.Arch, info.Model.EffectiveConfig(info.Cluster))
	return err
}

// mayBeNodesFault leaves out a request that the cloud refused, and a node that someone took away.
func mayBeNodesFault(failed domain.Attempt) bool {
	switch {
	case failed.Recipe == "", failed.Reprovisions, failed.Lost, failed.Instance.State == plugins.StateReleasing:
		return false
	default:
		// A start that keeps failing is how a cloud shows a node whose power it cannot switch.
		return slices.Contains([]domain.FailureKind{domain.DeployFailed, domain.TimedOut, domain.FailureKind(plugins.Transient)}, failed.Failure.Kind)
	}
}

// noteFailure returns what people should be told of the node, if anything.
func (tx *tx) noteFailure(failed domain.Attempt) (string, error) {
	node, err := tx.nodeOf(failed)
	if err != nil {
		return "", err
	}
	node = quarantine.AfterFailure(node, domain.Deployment{Recipe: failed.Recipe, Began: failed.Began, Ended: tx.now, Failure: failed.Failure})
	if err := tx.putNode(node); err != nil {
		return "", err
	}
	verdict, err := tx.judge(node)
	if verdict == nil {
		return "", err
	}
	return "after repeated failures, " + quarantine.Outcome(node.DisplayName(), verdict.Withheld), err
}

// noteSuccess takes in an attempt whose agent has started. That may be the evidence
// against nodes that failed while it was under way.
func (tx *tx) noteSuccess(joined domain.Attempt) error {
	if joined.Recipe == "" {
		return nil
	}
	node, err := tx.nodeOf(joined)
	if err != nil {
		return err
	}
	if err := tx.putNode(quarantine.AfterSuccess(node, domain.Deployment{Recipe: joined.Recipe, Began: joined.Began, Ended: tx.now})); err != nil {
		return err
	}
	failing, err := tx.nodes(`SELECT record FROM node INDEXED BY node_failing WHERE failures > 0 AND cloud = ? AND NOT flagged ORDER BY id`, joined.Cloud)
	for _, other := range failing {
		if err == nil && !other.Failures[len(other.Failures)-1].Ended.Before(joined.Began) {
			_, err = tx.judge(other)
		}
	}
	return err
}

// judge quarantines a node if its failures are its own fault. Otherwise it returns nil.
func (tx *tx) judge(node domain.Node) (*domain.Quarantine, error) {
	if !quarantine.Suspect(node) {
		return nil, nil
	}
	site, err := tx.Nodes(node.Cloud)
	if err != nil || !quarantine.AtFault(node, site) {
		return nil, err
	}
	last := node.Failures[len(node.Failures)-1].Failure
	return tx.quarantineWithinLimit(node, domain.QuarantinedForFailures,
		fmt.Sprintf("%d deployments failed while others succeeded; the last: %s", len(node.Failures), last.Message))
}

func (tx *tx) quarantineWithinLimit(node domain.Node, cause domain.QuarantineCause, reason string) (*domain.Quarantine, error) {
	site, err := tx.Nodes(node.Cloud)
	if err != nil {
		return nil, err
	}
	held, err := tx.heldNodes(node.Cloud)
	if err != nil {
		return nil, err
	}
	node.Quarantine = &domain.Quarantine{
		Cause: cause, Reason: reason, By: tx.origin.User, Since: tx.now, Withheld: quarantine.Withheld(site, held, tx.now),
	}
	return node.Quarantine, tx.putNode(node)
}

// quarantineIfDown quarantines the node of a down machine that the command has just begun to release.
// before is the machine as the command found it.
func (c RemoveMachines) quarantineIfDown(tx *tx, before domain.Machine, removal *Removal) error {
	if !slices.Contains(c.Down, before.Key.ID) || before.Life != domain.Alive || !before.Started() || removal.KeepInstance {
		return nil
	}
	attempt, err := tx.attemptOrZero(before.Claim)
	if err != nil {
		return err
	}
	// A lost node is not muster's to release.
	if takes, err := tx.takesNode(attempt); !takes || attempt.Lost || attempt.Instance.State == plugins.StateReleasing {
		return err
	}
	info, err := tx.ModelContext(before.Key.Model)
	if err != nil || info.Cluster.Destroying || info.Model.Life != domain.Alive {
		return err
	}
	node, err := tx.nodeOf(attempt)
	if err != nil || node.Quarantined() {
		return err
	}
	verdict, err := tx.quarantineWithinLimit(node, domain.QuarantinedWhileDown,
		fmt.Sprintf("it was down when machine %s of model %s was removed", before.Key.ID, info.Model.Name))
	if err != nil {
		return err
	}
	removal.Quarantine = &AutomaticQuarantine{Node: node.DisplayName(), Withheld: verdict.Withheld}
	return nil
}

// AutomaticQuarantine is what a removal did about a down machine's node.
type AutomaticQuarantine struct {
	Node string `json:"node"`
	// Withheld means that the limit prevented it.
	Withheld bool `json:"withheld,omitempty"`
}
