package region

import (
	"fmt"
	"maps"
	"net/netip"
	"sync"
	"time"

	"github.com/muster-ha/muster/acceptancetests/maassim/internal/inventory"
)

// control runs act on the named machine under the lock.
func (r *Region) control(hostname string, act func(*machine) error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	m := r.byHostname(hostname)
	if m == nil {
		return fmt.Errorf("no node is named %q", hostname)
	}
	return act(m)
}

// AddNode enlists another machine.
func (r *Region) AddNode(node inventory.Node) error {
	if err := r.config.Inventory.ValidateNode(node); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	_, err := r.addNode(node)
	return err
}

// AddSpace defines another space, which no machine is in.
func (r *Region) AddSpace(name string, subnet netip.Prefix) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, network := range r.networks {
		if network.Space == name || network.Subnet.Overlaps(subnet) {
			return fmt.Errorf("space %q has that name, or some of those addresses", network.Space)
		}
	}
	r.networks = append(r.networks, &Network{ID: len(r.networks) + 1, Space: name, Subnet: subnet})
	return nil
}

// SetStatus forces a status, and cancels any transition that was under way.
func (r *Region) SetStatus(hostname string, status Status) error {
	return r.control(hostname, func(m *machine) error {
		if status == Ready {
			r.finishRelease(m)
		} else {
			m.setStatus(status)
		}
		return nil
	})
}

// SetTags replaces a machine's tags.
func (r *Region) SetTags(hostname string, tags []string) error {
	return r.control(hostname, func(m *machine) error {
		m.Tags = r.enrolTags(tags)
		return nil
	})
}

// SetZone moves a machine.
func (r *Region) SetZone(hostname, zone string) error {
	return r.control(hostname, func(m *machine) error {
		m.Zone = enrol(&r.zones, zone)
		return nil
	})
}

// FailDeploys makes a machine's next n deployments fail.
func (r *Region) FailDeploys(hostname string, n int) error {
	return r.control(hostname, func(m *machine) error {
		m.failDeploys = &n
		return nil
	})
}

// Take allocates a Ready machine behind the API's back.
func (r *Region) Take(hostname, owner, agentName string) error {
	return r.control(hostname, func(m *machine) error {
		if m.Status != Ready {
			return fmt.Errorf("node %s is %s, not Ready", hostname, m.Status)
		}
		r.acquire(m, owner, agentName, "")
		m.foreign = true
		return nil
	})
}

// DeployByHand deploys a Ready machine behind the API's back.
func (r *Region) DeployByHand(hostname, owner, agentName, userData string, annotations map[string]string) error {
	if err := r.Take(hostname, owner, agentName); err != nil {
		return err
	}
	return r.control(hostname, func(m *machine) error {
		maps.Copy(m.Annotations, annotations)
		r.deploy(m, parseImage(r.config.Images[0]), []byte(userData), nil)
		return nil
	})
}

// SetLocked locks or unlocks a machine.
func (r *Region) SetLocked(hostname string, locked bool) error {
	return r.control(hostname, func(m *machine) error {
		m.Locked = locked
		return nil
	})
}

// ReleaseByHand releases a machine behind the API's back.
func (r *Region) ReleaseByHand(hostname string) error {
	return r.control(hostname, func(m *machine) error {
		if !m.Status.releasable() {
			return fmt.Errorf("node %s cannot be released while %s", hostname, m.Status)
		}
		r.startRelease(m, false)
		return nil
	})
}

// FinishDeployment ends a deployment early, and in success. Nothing boots.
func (r *Region) FinishDeployment(hostname string) error {
	return r.control(hostname, func(m *machine) error {
		if m.Status != Deploying {
			return fmt.Errorf("node %s is %s, not Deploying", hostname, m.Status)
		}
		r.finishDeployment(m, nil)
		return nil
	})
}

// MarkFailed fails the deployment, erase or release that a machine is in.
func (r *Region) MarkFailed(hostname, reason string) error {
	return r.control(hostname, func(m *machine) error {
		failed, ok := map[Status]Status{Deploying: FailedDeployment, DiskErasing: FailedDiskErasing, Releasing: FailedReleasing}[m.Status]
		if !ok {
			return fmt.Errorf("node %s cannot fail while %s", hostname, m.Status)
		}
		r.markFailed(m, failed, reason)
		return nil
	})
}

// SetEraseTime changes how long disk erases take, also those under way.
func (r *Region) SetEraseTime(d time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.eraseTime = d
	close(r.eraseChanged)
	r.eraseChanged = make(chan struct{})
}

// StallReleases keeps every later release in status until resume is called.
func (r *Region) StallReleases(status Status) (resume func()) {
	s := &stall{status: status, over: make(chan struct{})}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stall = s
	return sync.OnceFunc(func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.stall == s {
			r.stall = nil
		}
		close(s.over)
	})
}
