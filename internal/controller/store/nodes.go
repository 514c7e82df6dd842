package store

import (
	"cmp"
	"time"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/quarantine"
	"github.com/muster-ha/muster/plugins"
)

func (r Reader) nodes(query string, args ...any) ([]domain.Node, error) {
	if has, err := r.HasFormat(2); !has {
		return nil, err
	}
	return records[domain.Node](r, query, args...)
}

// Nodes returns what is remembered of a cloud's nodes.
func (r Reader) Nodes(cloud domain.CloudName) ([]domain.Node, error) {
	return r.nodes(`SELECT record FROM node WHERE cloud = ? ORDER BY id`, cloud)
}

// FlaggedNodes returns the nodes that have a quarantine, even a withheld one.
func (r Reader) FlaggedNodes() ([]domain.Node, error) {
	return r.nodes(`SELECT record FROM node INDEXED BY node_flagged WHERE flagged = 1 ORDER BY cloud, id`)
}

// Quarantined returns the nodes of a cloud that may not be taken.
func (r Reader) Quarantined(cloud domain.CloudName) ([]domain.NodeName, error) {
	flagged, err := r.nodes(`SELECT record FROM node INDEXED BY node_flagged WHERE flagged = 1 AND cloud = ? ORDER BY id`, cloud)
	var names []domain.NodeName
	for _, node := range lists.Filter(flagged, domain.Node.Quarantined) {
		names = append(names, domain.NodeName{ID: node.ID, Name: node.Name})
	}
	return names, err
}

// node returns a node's record, or a new one.
func (r Reader) node(cloud domain.CloudName, id plugins.InstanceID) (domain.Node, error) {
	found, err := r.nodes(`SELECT record FROM node WHERE cloud = ? AND id = ?`, cloud, id)
	if len(found) == 0 {
		return domain.Node{Cloud: cloud, ID: id}, err
	}
	return found[0], err
}

// checkNotQuarantined refuses a node that may not be taken.
func (r Reader) checkNotQuarantined(cloud domain.CloudName, id plugins.InstanceID) error {
	node, err := r.node(cloud, id)
	if err == nil && node.Quarantined() {
		return domain.Conflictf("node %s is quarantined. To use it again: muster unquarantine %[1]s", node.DisplayName())
	}
	return err
}

// heldNodes returns the nodes that the cluster holds, without the instances that were created for it.
func (r Reader) heldNodes(cloud domain.CloudName) ([]plugins.InstanceID, error) {
	return records[plugins.InstanceID](r, `SELECT json_quote(reserves) FROM attempt
		WHERE cloud = ? AND reserves IS NOT NULL AND NOT record ->> '$.candidate.Create' AND NOT instr(machine, '/') ORDER BY 1`, cloud)
}

// NearQuarantineLimit is [quarantine.NearLimit] for a cloud.
func (r Reader) NearQuarantineLimit(cloud domain.CloudName, more int, now time.Time) (bool, error) {
	// This is asked before each claim, and few nodes fail, so it reads the whole site only if it must.
	failing, err := r.nodes(`SELECT record FROM node INDEXED BY node_failing WHERE failures > 0 AND cloud = ? LIMIT 1`, cloud)
	if err != nil || len(failing)+more == 0 {
		return false, err
	}
	site, err := r.Nodes(cloud)
	if err != nil {
		return false, err
	}
	held, err := r.heldNodes(cloud)
	return err == nil && quarantine.NearLimit(site, held, more, now), err
}

// sightNode returns the record of a node that has just been seen, for the caller to save.
func (tx *tx) sightNode(cloud domain.CloudName, seen domain.NodeName) (domain.Node, error) {
	node, err := tx.node(cloud, seen.ID)
	node.Name, node.Seen = cmp.Or(seen.Name, node.Name), tx.now
	return node, err
}

func (tx *tx) putNode(node domain.Node) error {
	tx.noteChange(Topic{subject: nodesSubject})
	return tx.put(node, `REPLACE INTO node (cloud, id, flagged, failures, record) VALUES (?, ?, ?, ?, ?)`,
		node.Cloud, node.ID, node.Quarantine != nil, len(node.Failures))
}
