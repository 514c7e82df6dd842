package region

import (
	"fmt"
	"maps"
	"net/netip"
	"sync"
	"time"

	"github.com/muster-ha/muster/acceptancetests/maassim/internal/inventory"
)

// Operator does what people do to a MAAS behind the back of the software under
// test. It makes no API request, and names nodes by hostname.
type Operator struct {
	mu           *sync.Mutex
	defaultImage Image
	catalogue    *Catalogue
	fleet        *fleet
	lifecycle    *lifecycle
}

// control runs act on the named machine under the lock.
func (o *Operator) control(hostname string, act func(*machine) error) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	m := o.fleet.byHostname(hostname)
	if m == nil {
		return fmt.Errorf("no node is named %q", hostname)
	}
	return act(m)
}

// AddNode enlists another node. New zones, pools and tags are created.
func (o *Operator) AddNode(node inventory.Node) error {
	if err := o.fleet.inventory.ValidateNode(node); err != nil {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	m, err := o.fleet.addNode(node)
	if err == nil && node.DeployedBy != "" {
		o.lifecycle.acquire(m, node.DeployedBy, "", "")
		m.setStatus(Deployed)
		m.foreign, m.PoweredOn, m.Installed, m.Image = true, true, true, o.defaultImage
	}
	return err
}

// AddSpace defines another space with one subnet. No node can be put in it.
func (o *Operator) AddSpace(name string, subnet netip.Prefix) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, network := range o.catalogue.Networks {
		if network.Space == name || network.Subnet.Overlaps(subnet) {
			return fmt.Errorf("space %q has that name, or some of those addresses", network.Space)
		}
	}
	o.catalogue.Networks = append(o.catalogue.Networks, &Network{ID: len(o.catalogue.Networks) + 1, Space: name, Subnet: subnet})
	return nil
}

// SetStatus forces a node's status, to any number, and cancels the deployment
// or release under way. Only Ready changes more: it completes a release.
func (o *Operator) SetStatus(hostname string, status Status) error {
	return o.control(hostname, func(m *machine) error {
		if status == Ready {
			o.lifecycle.finishRelease(m)
		} else {
			m.setStatus(status)
		}
		return nil
	})
}

// SetTags replaces a machine's tags.
func (o *Operator) SetTags(hostname string, tags ...string) error {
	return o.control(hostname, func(m *machine) error {
		m.Tags = o.catalogue.enrolTags(tags)
		return nil
	})
}

// SetZone moves a machine.
func (o *Operator) SetZone(hostname, zone string) error {
	return o.control(hostname, func(m *machine) error {
		m.Zone = enrol(&o.catalogue.Zones, zone)
		return nil
	})
}

// FailDeploys makes a machine's next n deployments fail.
func (o *Operator) FailDeploys(hostname string, n int) error {
	return o.control(hostname, func(m *machine) error {
		m.failDeploys = &n
		return nil
	})
}

// Allocate takes a Ready node for someone other than the software under test,
// even if they share its account. Any release of it counts as misdirected.
func (o *Operator) Allocate(hostname string, owner Account, agentName string) error {
	return o.control(hostname, func(m *machine) error {
		if m.Status != Ready {
			return fmt.Errorf("node %s is %s, not Ready", hostname, m.Status)
		}
		o.lifecycle.acquire(m, string(owner), agentName, "")
		m.foreign = true
		return nil
	})
}

// Account is the name of a MAAS user.
type Account string

// Tenant is someone other than the software under test, who deploys a node.
type Tenant struct {
	User        Account
	AgentName   string
	Annotations map[string]string
	UserData    string
}

// Deploy allocates a Ready node for a tenant, and begins to deploy it.
func (o *Operator) Deploy(hostname string, tenant Tenant) error {
	if err := o.Allocate(hostname, tenant.User, tenant.AgentName); err != nil {
		return err
	}
	return o.control(hostname, func(m *machine) error {
		maps.Copy(m.Annotations, tenant.Annotations)
		o.lifecycle.deploy(m, o.defaultImage, []byte(tenant.UserData), nil)
		return nil
	})
}

// SetLocked locks or unlocks a node. A locked one refuses annotations and releases.
func (o *Operator) SetLocked(hostname string, locked bool) error {
	return o.control(hostname, func(m *machine) error {
		m.Locked = locked
		return nil
	})
}

// Release releases a machine.
func (o *Operator) Release(hostname string) error {
	return o.control(hostname, func(m *machine) error {
		if !m.Status.releasable() {
			return fmt.Errorf("node %s cannot be released while %s", hostname, m.Status)
		}
		o.lifecycle.startRelease(m, false)
		return nil
	})
}

// FinishDeployment ends a deployment early, and in success. Nothing boots.
func (o *Operator) FinishDeployment(hostname string) error {
	return o.control(hostname, func(m *machine) error {
		if m.Status != Deploying {
			return fmt.Errorf("node %s is %s, not Deploying", hostname, m.Status)
		}
		o.lifecycle.finishDeployment(m, nil)
		return nil
	})
}

// MarkFailed fails the deployment, erase or release that a machine is in.
func (o *Operator) MarkFailed(hostname, reason string) error {
	return o.control(hostname, func(m *machine) error {
		failed, ok := map[Status]Status{Deploying: FailedDeployment, DiskErasing: FailedDiskErasing, Releasing: FailedReleasing}[m.Status]
		if !ok {
			return fmt.Errorf("node %s cannot fail while %s", hostname, m.Status)
		}
		o.lifecycle.markFailed(m, failed, reason)
		return nil
	})
}

// SetEraseTime makes releases pass through Disk erasing for d. It also applies
// to the erases under way, so zero ends them.
func (o *Operator) SetEraseTime(d time.Duration) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.lifecycle.eraseTime = d
	close(o.lifecycle.eraseChanged)
	o.lifecycle.eraseChanged = make(chan struct{})
}

// StallReleases makes later releases show status, which may be any number,
// until resume is called. Then they complete.
func (o *Operator) StallReleases(status Status) (resume func()) {
	s := &stall{status: status, over: make(chan struct{})}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.lifecycle.stall = s
	return sync.OnceFunc(func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		if o.lifecycle.stall == s {
			o.lifecycle.stall = nil
		}
		close(s.over)
	})
}

// MarkBroken marks a machine broken.
func (o *Operator) MarkBroken(hostname string) error {
	return o.control(hostname, func(m *machine) error {
		o.lifecycle.markBroken(m, "")
		return nil
	})
}

// MarkFixed marks a machine fixed.
func (o *Operator) MarkFixed(hostname string) error { return o.control(hostname, (*machine).markFixed) }
