// Package region holds the state of a simulated MAAS and the rules by which it
// changes. It keeps real MAAS's surprises on purpose.
package region

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/juju/clock"

	"github.com/muster-ha/muster/acceptancetests/maassim/internal/boot"
	"github.com/muster-ha/muster/acceptancetests/maassim/internal/inventory"
)

const (
	defaultName = "default"
	defaultArch = "amd64/generic"
	gigabyte    = 1_000_000_000
)

// Config is what a Region is made from.
type Config struct {
	Inventory inventory.Inventory
	Booter    boot.Booter
	Clock     clock.Clock
	Version   Version
	// Images are like "ubuntu/jammy". The first is the site's default.
	Images []string
	Users  []User
}

// Region is the operations of MAAS's API, without HTTP. One lock guards all its parts.
type Region struct {
	// Operator changes the region from outside the API.
	Operator *Operator

	config Config

	mu        sync.Mutex
	catalogue *Catalogue
	fleet     *fleet
	lifecycle *lifecycle
	releases  []Release
}

// Open builds a region from a valid inventory. The caller must Close it.
func Open(config Config) (*Region, error) {
	inv := config.Inventory
	r := &Region{config: config, catalogue: newCatalogue(inv)}
	r.fleet = &fleet{inventory: inv, catalogue: r.catalogue}
	r.lifecycle = &lifecycle{mu: &r.mu, config: config, fleet: r.fleet, eraseTime: inv.EraseTime, eraseChanged: make(chan struct{})}
	r.Operator = &Operator{mu: &r.mu, defaultImage: parseImage(config.Images[0]), catalogue: r.catalogue, fleet: r.fleet, lifecycle: r.lifecycle}
	if config.Version.HasVMHosts() {
		for _, host := range inv.VMHosts {
			r.fleet.addVMHost(host)
		}
	}
	for _, node := range inv.Nodes {
		if err := r.Operator.AddNode(node); err != nil {
			return nil, err
		}
	}
	r.lifecycle.ctx, r.lifecycle.cancel = context.WithCancel(context.Background())
	return r, nil
}

// Close powers every machine off, keeping its disk, and reports the machines
// that ever failed to stop. No other call may be in progress or follow.
func (r *Region) Close() error {
	r.lifecycle.cancel()
	r.lifecycle.workers.Wait()
	return errors.Join(r.lifecycle.stopErrors...)
}

// Catalogue returns a copy of the catalogue, with the pools sorted by name.
func (r *Region) Catalogue() Catalogue {
	r.mu.Lock()
	defer r.mu.Unlock()
	cat := *r.catalogue // Its lists are only appended to, so they can be shared.
	cat.Pools = slices.SortedFunc(slices.Values(cat.Pools), func(a, b Named) int { return cmp.Compare(a.Name, b.Name) })
	return cat
}

// Events lists all events, oldest first.
func (r *Region) Events() []Event { return copyOf(r, &r.lifecycle.events) }

func copyOf[T any](r *Region, list *[]T) []T {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(*list)
}
