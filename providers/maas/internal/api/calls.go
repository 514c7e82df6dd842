package api

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
)

// Version needs no key.
func (c *Client) Version(ctx context.Context) (string, error) {
	reply, err := call[struct {
		Version *string `json:"version"`
	}](ctx, c, request{method: http.MethodGet, path: "version/", anonymous: true})
	if err != nil {
		return "", err
	}
	if reply.Version == nil {
		return "", fmt.Errorf("version/: %w", ErrNotMAAS)
	}
	return *reply.Version, nil
}

// User returns the name of the key's owner.
func (c *Client) User(ctx context.Context) (string, error) {
	reply, err := get[struct {
		Username string `json:"username"`
	}](ctx, c, "users/", url.Values{"op": {"whoami"}})
	if err == nil && reply.Username == "" {
		err = fmt.Errorf("users/: %w", ErrNotMAAS)
	}
	return reply.Username, err
}

// Nodes lists the machines that pass a filter, oldest first. Some may have a Flaw.
func (c *Client) Nodes(ctx context.Context, filter url.Values) ([]Node, error) {
	nodes, err := get[[]Node](ctx, c, "machines/", filter)
	if err != nil {
		return nil, err
	}
	return c.checkListing(ctx, nodes, filter)
}

// Node reads one machine. It is refused with NoSuchNode or NotPermitted if MAAS
// says that the machine does not exist, or is another user's.
func (c *Client) Node(ctx context.Context, id SystemID) (Node, error) {
	node, err := get[Node](ctx, c, id.path(), nil)
	if err == nil && node.ID != id {
		err = fmt.Errorf("%s: %w", id.path(), ErrNotMAAS)
	} else if err == nil {
		err = node.checkReadable()
	}
	return node, err
}

// Allocate composes a VM if nothing matches and the form has no system_id.
func (c *Client) Allocate(ctx context.Context, form url.Values) (Node, error) {
	return c.post(ctx, "machines/", "allocate", form)
}

// Annotate sets workload annotations. An empty value removes one.
func (c *Client) Annotate(ctx context.Context, id SystemID, annotations url.Values) (Node, error) {
	return c.post(ctx, id.path(), "set_workload_annotations", annotations)
}

// Deploy also allocates the node if it is Ready.
func (c *Client) Deploy(ctx context.Context, id SystemID, form url.Values) (Node, error) {
	return c.post(ctx, id.path(), "deploy", form)
}

// Release releases whatever allocation the node has, if the key may. With
// erase, each drive is erased by its own firmware if it can be, and otherwise
// overwritten in full. A quick erase would leave all but 4 MiB readable.
func (c *Client) Release(ctx context.Context, id SystemID, comment string, erase bool) (Node, error) {
	form := url.Values{"comment": {comment}}
	if erase {
		form.Set("erase", "true")
		form.Set("secure_erase", "true")
		form.Set("quick_erase", "false")
	}
	return c.post(ctx, id.path(), "release", form)
}

// MarkBroken releases a node that the key's user owns, erasing nothing, and leaves it
// Broken. From 3.6 the user stays its owner unless its power is off already.
func (c *Client) MarkBroken(ctx context.Context, id SystemID, reason string) (Node, error) {
	return c.post(ctx, id.path(), "mark_broken", url.Values{"comment": {reason}})
}

func (c *Client) post(ctx context.Context, path, op string, form url.Values) (Node, error) {
	node, err := call[Node](ctx, c, request{method: http.MethodPost, path: path, query: url.Values{"op": {op}}, form: form})
	if err == nil && node.ID == "" {
		err = fmt.Errorf("%s: %w", path, ErrNotMAAS)
	} else if err == nil {
		err = node.checkReadable()
	}
	return node, err
}

func (id SystemID) path() string { return "machines/" + url.PathEscape(string(id)) + "/" }

// Errors returns the nodes' recent events of level ERROR, newest first.
func (c *Client) Errors(ctx context.Context, ids []SystemID) ([]Event, error) {
	const perNode, most = 20, 1000
	query := url.Values{"op": {"query"}, "level": {"ERROR"}, "limit": {strconv.Itoa(min(perNode*len(ids), most))}}
	for _, id := range ids {
		query.Add("id", string(id))
	}
	return c.events(ctx, query)
}

// VMHosts lists the places where MAAS can compose a VM.
func (c *Client) VMHosts(ctx context.Context) ([]VMHost, error) {
	records, err := get[[]json.RawMessage](ctx, c, "vm-hosts/", nil)
	return c.readVMHosts(ctx, records), err
}

// Spaces includes the stand-in space NoSpace.
func (c *Client) Spaces(ctx context.Context) ([]Space, error) {
	return get[[]Space](ctx, c, "spaces/", nil)
}

// Catalogue is a collection of things that have names.
type Catalogue string

// The catalogues that constraints refer to.
const (
	Tags   Catalogue = "tags/"
	Zones  Catalogue = "zones/"
	Pools  Catalogue = "resourcepools/"
	Spaces Catalogue = "spaces/"
)

// Names lists a catalogue.
func (c *Client) Names(ctx context.Context, catalogue Catalogue) ([]string, error) {
	entries, err := get[[]Ref](ctx, c, string(catalogue), nil)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name)
	}
	return names, err
}
