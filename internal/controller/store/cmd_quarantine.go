package store

import (
	"cmp"
	"unicode/utf8"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/quarantine"
)

// maxReasonLength is in characters.
const maxReasonLength = 500

// QuarantineNodes keeps nodes from being taken. An operator's quarantine has no limit.
type QuarantineNodes struct {
	Cloud  domain.CloudName  `json:"cloud"`
	Nodes  []domain.NodeName `json:"nodes"`
	Reason string            `json:"reason,omitempty"`
}

// QuarantineChange is what a command did to one node.
type QuarantineChange struct {
	Node domain.NodeName `json:"node"`
	// Already means that the node was as the command would have it.
	Already bool `json:"already,omitempty"`
}

func (c QuarantineNodes) apply(tx *tx) (changes []QuarantineChange, _ error) {
	if utf8.RuneCountInString(c.Reason) > maxReasonLength {
		return nil, domain.NotValidf("the reason may have at most %d characters", maxReasonLength)
	}
	for _, named := range distinct(c.Nodes) {
		node, err := tx.sightNode(c.Cloud, named)
		if err != nil {
			return nil, err
		}
		already := node.Quarantined() && (c.Reason == "" || c.Reason == node.Quarantine.Reason)
		if changes = append(changes, QuarantineChange{Node: named, Already: already}); already {
			continue
		}
		earlier := cmp.Or(node.Quarantine, &domain.Quarantine{})
		node.Quarantine = &domain.Quarantine{Cause: domain.QuarantinedByHand, Reason: cmp.Or(c.Reason, earlier.Reason), By: tx.origin.User, Since: tx.now}
		tx.noteChange(Settings())
		if err := tx.putNode(node); err != nil {
			return nil, err
		}
	}
	return changes, nil
}

func (c QuarantineNodes) audit(_ []QuarantineChange, _ int) AuditAction {
	return AuditAction{Action: "quarantine", Details: details("nodes", joinNodes(c.Nodes), "reason", c.Reason)}
}

// UnquarantineNodes lets nodes be taken again, and forgets their failures.
type UnquarantineNodes struct {
	Cloud domain.CloudName  `json:"cloud"`
	Nodes []domain.NodeName `json:"nodes"`
}

func (c UnquarantineNodes) apply(tx *tx) (changes []QuarantineChange, _ error) {
	for _, named := range distinct(c.Nodes) {
		node, err := tx.node(c.Cloud, named.ID)
		if err != nil {
			return nil, err
		}
		if changes = append(changes, QuarantineChange{Node: named, Already: node.Quarantine == nil}); node.Quarantine == nil {
			continue
		}
		node.Quarantine, node.Failures = nil, nil
		// This wakes the machines that wait for a node.
		tx.noteChange(Settings())
		if err := tx.putNode(node); err != nil {
			return nil, err
		}
	}
	return changes, nil
}

func (c UnquarantineNodes) audit(_ []QuarantineChange, _ int) AuditAction {
	return AuditAction{Action: "unquarantine", Details: details("nodes", joinNodes(c.Nodes))}
}

func joinNodes(nodes []domain.NodeName) string {
	return domain.JoinIDs(lists.Map(nodes, domain.NodeName.String))
}

// NoteNodes records nodes that a cloud has offered. They count toward the limit on
// automatic quarantine. It also forgets the nodes that no longer count.
type NoteNodes struct {
	Cloud domain.CloudName  `json:"cloud"`
	Nodes []domain.NodeName `json:"nodes"`
}

func (c NoteNodes) apply(tx *tx) (Done, error) {
	for _, offered := range c.Nodes {
		node, err := tx.sightNode(c.Cloud, offered)
		if err == nil {
			err = tx.putNode(node)
		}
		if err != nil {
			return Done{}, err
		}
	}
	site, err := tx.Nodes(c.Cloud)
	for _, node := range site {
		if err == nil && node.Quarantine == nil && tx.now.Sub(node.Seen) > quarantine.NodeLifetime {
			err = tx.exec(`DELETE FROM node WHERE cloud = ? AND id = ?`, node.Cloud, node.ID)
		}
	}
	return Done{}, err
}
