package plugintest_test

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"os"
	"os/exec"
	"slices"
	"sync"
	"time"

	"github.com/muster-ha/muster/plugins"
)

// fault is the one promise that a rack breaks.
type fault string

// rack is a provider with a fixed set of nodes, kept in the file that its
// endpoint names. With no fault, it conforms.
type rack struct {
	mu    sync.Mutex
	file  string
	fault fault
}

type node = plugins.Instance

func newNode(id plugins.InstanceID) *node {
	return &node{ID: id, Hardware: plugins.Hardware{Arch: "amd64", Zone: "east"}, Interfaces: []plugins.Interface{{Name: "eth0", Space: "public"}}}
}

func free(n *node) bool { return n.Mark.Claim == "" }

func (r *rack) edit(change func([]*node) error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	var nodes []*node
	data, err := os.ReadFile(r.file)
	if err := errors.Join(err, json.Unmarshal(data, &nodes)); err != nil {
		return err
	}
	if err := change(nodes); err != nil {
		return err
	}
	data, err = json.Marshal(nodes)
	return errors.Join(err, os.WriteFile(r.file+".new", data, 0o600), os.Rename(r.file+".new", r.file))
}

func (r *rack) editHeld(call fault, id plugins.InstanceID, mark plugins.Mark, change func(*node)) error {
	return r.edit(func(nodes []*node) error {
		n := nodes[slices.IndexFunc(nodes, func(n *node) bool { return n.ID == id })]
		if free(n) || n.Mark.Claim != mark.Claim && r.fault != call+" ignores the claim" {
			return plugins.Errorf(plugins.NotFound, "not held")
		}
		if n.Mark.Generation > mark.Generation && r.fault != call+" ignores the generation" {
			return plugins.Errorf(plugins.Fenced, "fenced")
		}
		change(n)
		return nil
	})
}

func (r *rack) find(match func(*node) bool) (found []plugins.Instance, _ error) {
	err := r.edit(func(nodes []*node) error {
		for _, n := range nodes {
			if !free(n) && match(n) && !r.listingsAreEmpty() {
				found = append(found, *n)
			}
		}
		return nil
	})
	return found, err
}

func (r *rack) Describe(context.Context) (plugins.Description, error) {
	return plugins.Description{Type: "rack"}, nil
}

func (r *rack) Configure(ctx context.Context, cloud plugins.Cloud) (plugins.Site, error) {
	r.file, r.fault = cloud.Endpoint, fault(cloud.Config["fault"])
	switch key := cloud.Credential.Attributes["key"]; {
	case cloud.Name == "silent" && r.fault == "ignores the deadline":
		select {}
	case cloud.Name == "silent":
		<-ctx.Done()
		return plugins.Site{}, ctx.Err()
	case key != "" && r.fault == "quotes the credential":
		return plugins.Site{}, plugins.Errorf(plugins.Unauthorised, "key %s is wrong", key)
	case key != "" && r.fault != "accepts any credential":
		return plugins.Site{}, plugins.Errorf(plugins.Unauthorised, "the key is wrong")
	case r.fault == "forgets on restart":
		return plugins.Site{}, r.edit(func(nodes []*node) error {
			*nodes[0] = *newNode(nodes[0].ID)
			return nil
		})
	}
	return plugins.Site{}, nil
}

func (r *rack) Acquire(ctx context.Context, req plugins.AcquireRequest) (got plugins.Instance, _ error) {
	holds := func(n *node) bool { return n.Mark.Claim == req.Mark.Claim && r.fault != "acquires again" }
	if r.fault == "checks, then acquires" {
		seen, _ := r.Lookup(ctx, plugins.LookupRequest{Claim: req.Mark.Claim})
		holds = func(n *node) bool { return len(seen) > 0 && seen[0].ID == n.ID }
		awaitCompany()
	}
	err := r.edit(func(nodes []*node) error {
		i := slices.IndexFunc(nodes, holds)
		if i < 0 {
			if i = slices.IndexFunc(nodes, free); i < 0 {
				return plugins.Errorf(plugins.NoCapacity, "nothing is free")
			}
			nodes[i].Mark, nodes[i].State = req.Mark, plugins.StateHeld
		}
		if r.fault == "boots on acquire" {
			nodes[i].State = plugins.StateBooting
		}
		got = *nodes[i]
		return nil
	})
	return got, err
}

var company = make(chan struct{})

// awaitCompany makes sure of a race, if there is another call to race with.
func awaitCompany() {
	select {
	case company <- struct{}{}:
	case <-company:
	case <-time.After(2 * time.Second):
	}
}

func (r *rack) Lookup(_ context.Context, req plugins.LookupRequest) ([]plugins.Instance, error) {
	return r.find(func(n *node) bool { return n.Mark.Claim == req.Claim || r.fault == "lookup ignores the claim" })
}

func (r *rack) List(_ context.Context, cluster plugins.ClusterID) ([]plugins.Instance, error) {
	return r.find(func(n *node) bool { return n.Mark.Cluster == cluster || r.fault == "lists every cluster" })
}

func (r *rack) ListOnly(ctx context.Context, cluster plugins.ClusterID, ids []plugins.InstanceID) ([]plugins.Instance, error) {
	listed, err := r.List(ctx, cluster)
	return slices.DeleteFunc(listed, func(n node) bool {
		return !slices.Contains(ids, n.ID) && r.fault != "lists more than it is asked"
	}), err
}

// NoteSuccessor stores nothing: a rack that is to conform has only one node.
func (r *rack) NoteSuccessor(_ context.Context, id plugins.InstanceID, mark plugins.Mark, _ plugins.InstanceID) error {
	return r.editHeld("note", id, mark, func(n *node) {
		if r.fault == "notes by marking" {
			n.Mark = mark
		}
	})
}

func (r *rack) Inspect(_ context.Context, id plugins.InstanceID, claim plugins.Claim) (found plugins.Instance, _ error) {
	if r.fault == "inspects by listing" && r.listingsAreEmpty() {
		return found, plugins.Errorf(plugins.NotFound, "not listed")
	}
	err := r.editHeld("inspect", id, plugins.Mark{Claim: claim, Generation: math.MaxUint64}, func(n *node) { found = *n })
	return found, err
}

// emptySuffix names a file beside the rack's. While it exists, listings are empty.
const emptySuffix = ".empty"

func (r *rack) listingsAreEmpty() bool {
	_, err := os.Stat(r.file + emptySuffix)
	return err == nil
}

func (r *rack) Mark(_ context.Context, id plugins.InstanceID, mark plugins.Mark) error {
	return r.editHeld("mark", id, mark, func(n *node) {
		n.Mark = mark
		n.Mark.Keep = mark.Keep && r.fault != "drops part of the mark"
	})
}

func (r *rack) Start(_ context.Context, req plugins.StartRequest) error {
	return r.editHeld("start", req.Instance, req.Mark, func(n *node) {
		switch {
		case n.State == plugins.StateHeld:
			n.State = plugins.StateRunning
		case r.fault == "boots again":
			n.State = plugins.StateBooting
		}
		if r.fault == "leaves the agent running" {
			// The script ends by itself when the test does.
			_ = exec.Command("/bin/sh", req.Files[0].Source).Start()
		}
	})
}

func (r *rack) Install(_ context.Context, req plugins.InstallRequest) error {
	return r.editHeld("install", req.Instance, req.Mark, func(*node) {})
}

func (r *rack) Release(_ context.Context, id plugins.InstanceID, mark plugins.Mark) (plugins.ReleaseProgress, error) {
	if r.fault == "releases by listing" && r.listingsAreEmpty() {
		return plugins.ReleaseProgress{Done: true}, nil
	}
	err := r.editHeld("release", id, mark, func(n *node) {
		if n.State == plugins.StateReleasing && r.fault != "is done too early" {
			*n = *newNode(id)
		} else {
			n.State = plugins.StateReleasing
		}
	})
	if plugins.KindOf(err) == plugins.NotFound && r.fault != "fails to release what is gone" {
		return plugins.ReleaseProgress{Done: true}, nil
	}
	return plugins.ReleaseProgress{Done: r.fault == "is done too early"}, err
}

func (r *rack) Candidates(_ context.Context, spec plugins.Spec) (offer plugins.Offer, _ error) {
	offer.Shortfall = "no free amd64 node"
	err := r.edit(func(nodes []*node) error {
		for _, n := range nodes {
			if free(n) && (slices.Contains(spec.Arches, n.Hardware.Arch) || r.fault == "offers any architecture") {
				offer.Candidates = append(offer.Candidates, plugins.Candidate{ID: string(n.ID), Hardware: n.Hardware})
			}
		}
		if i := slices.IndexFunc(nodes, free); i >= 0 && r.fault == "reserves what it offers" {
			nodes[i].Mark.Claim = "reserved"
		}
		return nil
	})
	return offer, err
}

func (r *rack) Zones(context.Context) ([]string, error) {
	if r.fault == "hides a zone" {
		return []string{"west"}, nil
	}
	return []string{"east", "west"}, nil
}

func (r *rack) Spaces(context.Context) ([]plugins.Space, error) {
	if r.fault == "hides a space" {
		return nil, nil
	}
	return []plugins.Space{{Name: "public"}}, nil
}
