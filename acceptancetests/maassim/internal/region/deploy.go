package region

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"time"

	"github.com/muster-ha/muster/acceptancetests/maassim/internal/boot"
)

const stopTimeout = 2 * time.Minute

var errDeployTimeout = errors.New("Node operation 'Deploying' timed out after 30 minutes.") //nolint:staticcheck // MAAS's wording.

// Rack is the condition in which a request finds the rack controller.
type Rack struct {
	// Down makes deploy find no images, or no way to the machine's power.
	Down bool
	// NoAddresses makes deploy find one of the machine's subnets full.
	NoAddresses bool
	// PowerError is what any attempt to switch power ends in.
	PowerError error
}

// powerCycle is the goroutine that owns one deployment's boot.Host.
type powerCycle struct {
	interrupt context.CancelFunc
	off       chan struct{}
	actions   chan *powerAction
}

// neverOn is the cycle of a machine that has yet to be deployed.
func neverOn() powerCycle {
	off := make(chan struct{})
	close(off)
	return powerCycle{interrupt: func() {}, off: off}
}

// Deploy installs an Allocated machine, or allocates and installs a Ready one.
func (r *Region) Deploy(req Request) (Machine, error) {
	return r.change(req, func(m *machine) error {
		if m.Status != Ready && m.Status != Allocated {
			return Refuse(http.StatusConflict, "Can't deploy a machine that is in the '%s' state", m.Status)
		}
		image, err := findImage(r.config, last(req.Form["distro_series"]))
		if err != nil {
			return err
		}
		workflow := r.config.Version.UsesWorkflows()
		if req.Rack.Down && workflow {
			return Refuse(http.StatusInternalServerError, "Error determining BMC task queue for machine %s", m.SystemID)
		} else if req.Rack.Down {
			return image.unavailable()
		}
		if m.Status == Ready {
			agentName := last(req.Form["agent_name"])
			if err := checkAgentName(agentName); err != nil {
				return err
			}
			r.lifecycle.acquire(m, req.User.Name, agentName, last(req.Form["comment"]))
		}
		if req.Rack.NoAddresses {
			return Refuse(http.StatusServiceUnavailable, "No more IPs available in subnet: %s.", m.lastSubnet())
		}
		if req.Rack.PowerError != nil && !workflow {
			return req.Rack.PowerError
		}
		r.lifecycle.deploy(m, image, decodeUserData(last(req.Form["user_data"])), req.Rack.PowerError)
		return nil
	})
}

// deploy begins a deployment, which fails with failure if that is set.
func (l *lifecycle) deploy(m *machine, image Image, userData []byte, failure error) {
	m.Image, m.UserData, m.Installed = image, userData, true
	m.Deployments++
	m.setStatus(Deploying)
	l.record(m, Event{Type: "Deploying"})
	l.powerOn(m, failure)
}

func decodeUserData(text string) []byte {
	if data, err := base64.StdEncoding.DecodeString(text); err == nil {
		return data
	}
	return []byte(text)
}

func (l *lifecycle) powerOn(m *machine, failure error) {
	d := boot.Deployment{Hostname: m.Hostname, SystemID: string(m.SystemID), UserData: m.UserData}
	for _, nic := range m.NICs {
		if nic.Mode == AutoLink {
			d.NICs = append(d.NICs, boot.NIC{Space: nic.Network.Space, Subnet: nic.Network.Subnet})
		}
	}
	if failure == nil && *m.failDeploys > 0 {
		*m.failDeploys--
		failure = errDeployTimeout
	}
	m.powerOff()
	ctx, cancel := context.WithCancel(l.ctx)
	previous, cycle, epoch := m.power, powerCycle{interrupt: cancel, off: make(chan struct{}), actions: make(chan *powerAction)}, m.epoch
	m.power = cycle
	l.workers.Go(func() {
		defer close(cycle.off)
		defer cancel()
		previous.wait()
		if ctx.Err() != nil {
			return
		}
		host, err := l.config.Booter.Prepare(ctx, d)
		if err == nil {
			defer l.stop(d.Hostname, host)
			l.ifCurrent(m, epoch, func() {
				m.assign(host.Addresses())
				m.PoweredOn = l.config.Version.UsesWorkflows()
			})
			err = l.install(ctx, host, failure)
		}
		if ctx.Err() == nil {
			l.ifCurrent(m, epoch, func() { l.finishDeployment(m, err) })
		}
		l.servePower(ctx, d.Hostname, host, cycle.actions)
	})
}

func (l *lifecycle) install(ctx context.Context, host boot.Host, failure error) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-l.config.Clock.After(l.config.Inventory.DeployTime):
	}
	if failure != nil {
		return failure
	}
	return host.Boot(ctx)
}

func (l *lifecycle) finishDeployment(m *machine, err error) {
	m.PoweredOn = true
	if err != nil {
		l.markFailed(m, FailedDeployment, err.Error())
		return
	}
	m.setStatus(Deployed)
	l.record(m, Event{Type: "Deployed"})
}

func (l *lifecycle) stop(hostname string, host boot.Host) {
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	if err := host.Stop(ctx, l.ctx.Err() == nil); err != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.stopErrors = append(l.stopErrors, fmt.Errorf("stopping node %s: %w", hostname, err))
	}
}

// lastSubnet is the machine's subnet that was defined last.
func (m *machine) lastSubnet() netip.Prefix {
	latest := m.NICs[0].Network
	for _, nic := range m.NICs {
		if nic.Mode == AutoLink && nic.Network.ID > latest.ID {
			latest = nic.Network
		}
	}
	return latest.Subnet
}

func (m *machine) assign(addresses []netip.Addr) {
	for i := range m.NICs {
		if m.NICs[i].Mode == AutoLink && len(addresses) > 0 {
			m.NICs[i].Address, addresses = addresses[0], addresses[1:]
		}
	}
}

// powerOff begins to stop the machine; m.power.wait tells when it has.
func (m *machine) powerOff() {
	m.power.interrupt()
	m.PoweredOn = false
	for i := range m.NICs {
		m.NICs[i].Address = netip.Addr{}
	}
}

func (p powerCycle) wait() { <-p.off }

func (p powerCycle) running() bool {
	select {
	case <-p.off:
		return false
	default:
		return true
	}
}
