// Package quarantine decides when muster quarantines a node by itself. It does no I/O.
//
// The store's commands call it, so a released rule may change only with a new format.
package quarantine

import (
	"slices"
	"time"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	failuresToBlame = 2
	failuresKept    = 4
	// failureLifetime is how long a failure counts against a node.
	failureLifetime = 30 * 24 * time.Hour
	// successLifetime is how long a success shows that its recipe still works.
	successLifetime = 24 * time.Hour

	// NodeLifetime is how long a node that is neither offered nor used counts toward [Limit].
	NodeLifetime = 30 * 24 * time.Hour
)

// Limit returns how many of a cloud's nodes may be in quarantine before muster stops adding to them.
func Limit(nodes int) int { return max(1, nodes/10) }

// AfterSuccess returns a node whose agent has started, which clears it of suspicion.
func AfterSuccess(node domain.Node, success domain.Deployment) domain.Node {
	node.Success, node.Failures = &success, nil
	if !node.Quarantined() {
		node.Quarantine = nil
	}
	return node
}

// AfterFailure returns a node with one more failed deployment.
func AfterFailure(node domain.Node, failed domain.Deployment) domain.Node {
	failures := slices.DeleteFunc(slices.Clone(node.Failures), func(earlier domain.Deployment) bool {
		return failed.Ended.Sub(earlier.Ended) > failureLifetime
	})
	failures = append(failures, failed)
	node.Failures = failures[max(0, len(failures)-failuresKept):]
	return node
}

// Suspect reports whether a node that is still in use has failed often enough to be blamed.
func Suspect(node domain.Node) bool {
	return len(node.Failures) >= failuresToBlame && !node.Quarantined()
}

// AtFault reports whether a node has failed twice while others succeeded. site is
// the cloud's nodes, and may include this one.
func AtFault(node domain.Node, site []domain.Node) bool {
	if !Suspect(node) {
		return false
	}
	others := slices.DeleteFunc(slices.Clone(site), func(other domain.Node) bool { return other.ID == node.ID })
	blamed := 0
	for _, failed := range node.Failures {
		// Failures of another recipe say nothing of when this one worked.
		alike := slices.DeleteFunc(slices.Clone(node.Failures), func(d domain.Deployment) bool { return d.Recipe != failed.Recipe })
		during := period{alike[0].Began, alike[len(alike)-1].Ended}
		if othersSucceeded(others, failed.Recipe, during) || lastOtherSucceeded(others, failed) {
			blamed++
		}
	}
	return blamed >= failuresToBlame
}

type period struct{ from, to time.Time }

func (p period) overlaps(d domain.Deployment) bool {
	return !d.Ended.Before(p.from) && !d.Began.After(p.to)
}

// othersSucceeded reports whether, in a period, a recipe worked on other nodes at least as often
// as not. A success that began later shows nothing, since someone may have fixed a common cause.
func othersSucceeded(others []domain.Node, recipe domain.Recipe, during period) bool {
	comparable := func(d domain.Deployment) bool { return d.Recipe == recipe && during.overlaps(d) }
	succeeded, failed := 0, 0
	for _, other := range others {
		switch {
		case other.Success != nil && comparable(*other.Success):
			succeeded++
		case !other.Quarantined() && slices.ContainsFunc(other.Failures, comparable):
			failed++
		}
	}
	return succeeded > 0 && succeeded >= failed
}

// lastOtherSucceeded covers the last free node, which has no other deployment beside it. The
// cloud itself must have failed it, and the recipe's latest try elsewhere must have just worked. A
// timeout is not enough: no node's agent joins if the controllers have since become unreachable.
func lastOtherSucceeded(others []domain.Node, failed domain.Deployment) bool {
	if failed.Failure.Kind != domain.DeployFailed {
		return false
	}
	var lastSuccess, lastFailure time.Time
	for _, other := range others {
		if d := other.Success; d != nil && d.Recipe == failed.Recipe && !d.Began.After(failed.Ended) && d.Ended.After(lastSuccess) {
			lastSuccess = d.Ended
		}
		for _, d := range other.Failures {
			if d.Recipe == failed.Recipe && !other.Quarantined() && d.Ended.After(lastFailure) {
				lastFailure = d.Ended
			}
		}
	}
	return lastSuccess.After(lastFailure) && failed.Ended.Sub(lastSuccess) <= successLifetime
}

// Withheld reports whether one more automatic quarantine would pass the limit. site is
// the cloud's remembered nodes, and held those that the cluster has now.
func Withheld(site []domain.Node, held []domain.InstanceID, now time.Time) bool {
	return len(lists.Filter(site, domain.Node.Quarantined)) >= Limit(count(site, held, now))
}

// NearLimit reports whether the limit would be passed if every node that has failed were quarantined, and some more.
func NearLimit(site []domain.Node, held []domain.InstanceID, more int, now time.Time) bool {
	doubtful := lists.Filter(site, func(node domain.Node) bool { return node.Quarantine != nil || len(node.Failures) > 0 })
	return len(doubtful)+more > Limit(count(site, held, now))
}

func count(site []domain.Node, held []domain.InstanceID, now time.Time) int {
	known := map[domain.InstanceID]bool{}
	for _, id := range held {
		known[id] = true
	}
	for _, node := range site {
		if node.Quarantined() || now.Sub(node.Seen) <= NodeLifetime {
			known[node.ID] = true
		}
	}
	return len(known)
}
