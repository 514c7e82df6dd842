package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"
)

// UnmarshalJSON never fails, so that one odd node cannot spoil a listing. It
// reads what it can, and says in Flaw what it could not.
func (n *Node) UnmarshalJSON(data []byte) error {
	type fields Node
	*n = Node{Status: Unreadable}
	record := struct {
		*fields
		// For these, a missing field must not pass for an empty one.
		Owner json.RawMessage `json:"owner"`
		OS    json.RawMessage `json:"osystem"`
	}{fields: (*fields)(n)}
	var annotationsErr error
	if err := json.Unmarshal(data, &record); err != nil {
		n.Flaw = describeFlaw(err)
		// Only the first flaw is reported, and it may hide one that matters more.
		annotationsErr = json.Unmarshal(data, &struct {
			Annotations map[string]string `json:"workload_annotations"`
		}{})
	}
	n.ImageCleared = string(record.OS) == `""`
	switch {
	case n.ID == "":
		n.Flaw = "it has no system_id"
	case n.Status == Unreadable:
		n.Flaw = "its status is not a number"
	case json.Unmarshal(record.Owner, &n.Owner) != nil:
		n.Flaw = "its owner is not a name"
	case annotationsErr != nil:
		n.Flaw = describeFlaw(annotationsErr)
	default:
		return nil
	}
	n.Status = Unreadable
	return nil
}

func describeFlaw(err error) string {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		// The path begins with the struct that UnmarshalJSON embeds.
		return OneLine(fmt.Sprintf("unexpected %s in %s", wrong.Value, strings.TrimPrefix(wrong.Field, "fields.")))
	}
	return "it is not a JSON object"
}

// Name is what to call a node, however little of it could be read.
func (n *Node) Name() string { return OneLine(cmp.Or(n.Hostname, string(n.ID), "a node with no name")) }

// checkReadable fails for a node of which it cannot be said who holds it.
func (n *Node) checkReadable() error {
	if n.Status != Unreadable {
		return nil
	}
	return fmt.Errorf("cannot read %s (%s): %w", n.Name(), n.Flaw, ErrNotMAAS)
}

// checkListing reports a listing's odd nodes, once each, and drops those with no id. If the
// filter asks after one node or one allocation, an unreadable answer is an error:
// it must not pass for an empty one.
func (c *Client) checkListing(ctx context.Context, nodes []Node, filter url.Values) ([]Node, error) {
	particular := len(filter["id"]) == 1 || len(filter["agent_name"]) == 1 && filter.Get("agent_name") != ""
	for i := range nodes {
		node := &nodes[i]
		if node.Flaw == "" {
			continue
		}
		if err := node.checkReadable(); err != nil && particular {
			return nil, err
		}
		if len(filter["owner"]) == 1 {
			node.Owner = cmp.Or(node.Owner, filter.Get("owner"))
		}
		if _, reported := c.oddNodes.LoadOrStore([2]string{node.Name(), node.Flaw}, true); !reported {
			slog.WarnContext(ctx, "cannot read all of a node, so it will not be taken", "node", node.Name(), "reason", node.Flaw)
		}
	}
	return slices.DeleteFunc(nodes, func(n Node) bool { return n.ID == "" }), nil
}

// readVMHosts leaves out the hosts that cannot be read, so that the rest can be used.
func (c *Client) readVMHosts(ctx context.Context, records []json.RawMessage) (hosts []VMHost) {
	for _, record := range records {
		var host VMHost
		if err := json.Unmarshal(record, &host); err == nil {
			hosts = append(hosts, host)
		} else if _, reported := c.oddNodes.LoadOrStore([2]string{host.Name, err.Error()}, true); !reported {
			slog.WarnContext(ctx, "cannot read a VM host, so it will not be used", "host", OneLine(host.Name), "reason", describeFlaw(err))
		}
	}
	return hosts
}
