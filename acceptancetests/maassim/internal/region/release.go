package region

import (
	"fmt"
	"net/http"
	"strings"
)

// stall keeps releases in a status until over is closed.
type stall struct {
	status Status
	over   chan struct{}
}

// Release gives a machine back. Like MAAS, it does not check agent_name.
// From 3.6 it returns once the power is off, yet with the machine as it was before.
func (r *Region) Release(req Request) (Machine, error) {
	var poweringOff <-chan struct{}
	answer, err := r.change(req, func(m *machine) error {
		switch {
		case m.Locked:
			return errForbidden
		case m.Status == Ready || m.Status == Releasing:
			return nil
		case !m.Status.releasable():
			return Refuse(http.StatusConflict, "Machine cannot be released in its current state ('%s').", m.Status)
		}
		err := r.release(m, req)
		if err == nil && m.Status == Releasing && r.lifecycle.stall == nil && r.config.Version.UsesWorkflows() {
			poweringOff = m.stepTaken
		}
		return err
	})
	if poweringOff != nil {
		<-poweringOff
	}
	return answer, err
}

// ReleaseMany releases all the machines or none, and lists those it acted on.
func (r *Region) ReleaseMany(req Request) ([]SystemID, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var unknown, forbidden, stuck []string
	var releasable []*machine
	seen := map[string]bool{}
	for _, id := range req.Form["machines"] {
		switch m := r.fleet.byID(SystemID(id)); {
		case m == nil:
			unknown = append(unknown, id)
		case m.Status == Ready || seen[id]:
		case !m.openTo(req.User):
			forbidden = append(forbidden, id)
		case !m.Status.releasable():
			stuck = append(stuck, fmt.Sprintf("%s ('%s')", id, m.Status))
		default:
			releasable = append(releasable, m)
		}
		seen[id] = true
	}
	switch {
	case len(unknown) > 0:
		return nil, Refuse(http.StatusBadRequest, "Unknown machine(s): %s.", strings.Join(unknown, ", "))
	case len(forbidden) > 0:
		return nil, Refuse(http.StatusForbidden, "You don't have the required permission to release the following machine(s): %s.", strings.Join(forbidden, ", "))
	case len(stuck) > 0:
		return nil, Refuse(http.StatusConflict, "Machine(s) cannot be released in their current state: %s.", strings.Join(stuck, ", "))
	}
	released := []SystemID{}
	for _, m := range releasable {
		if err := r.release(m, req); err != nil {
			return nil, err
		}
		released = append(released, m.SystemID)
	}
	return released, nil
}

func (r *Region) release(m *machine, req Request) error {
	// A quick erase wipes only the ends of each disk.
	erase, quick := flag(req.Form, "erase"), flag(req.Form, "quick_erase")
	r.releases = append(r.releases, Release{
		Hostname: m.Hostname, AgentName: m.AgentName, Status: m.Status, User: req.User.Name, Erased: erase && !quick,
		Misdirected: m.foreign || m.Owner != req.User.Name || m.allocation > req.Arrived,
	})
	if req.Rack.PowerError != nil {
		// MAAS restores the status, but not what it cleared on the way.
		r.lifecycle.strip(m)
		return req.Rack.PowerError
	}
	r.lifecycle.startRelease(m, erase)
	return nil
}

func (l *lifecycle) startRelease(m *machine, erase bool) {
	m.power.interrupt()
	switch stalled := l.stall; {
	case stalled != nil:
		l.leaveVia(m, stalled.status, func() {
			select {
			case <-stalled.over:
			case <-l.ctx.Done():
			}
		}, l.beginReleasing)
	case erase || l.eraseTime > 0:
		l.record(m, Event{Type: "Erasing disks"})
		l.leaveVia(m, DiskErasing, l.awaitErase, l.beginReleasing)
	default:
		l.beginReleasing(m)
	}
}

// leaveVia shows status until wait returns, and then takes the next step.
func (l *lifecycle) leaveVia(m *machine, status Status, wait func(), next func(*machine)) {
	m.setStatus(status)
	m.leaving = true
	if status == Releasing {
		m.AgentName = ""
	}
	epoch, taken := m.epoch, make(chan struct{})
	m.stepTaken = taken
	l.workers.Go(func() {
		defer close(taken)
		wait()
		if l.ctx.Err() == nil {
			l.ifCurrent(m, epoch, func() { next(m) })
		}
	})
}

func (l *lifecycle) awaitErase() {
	started := l.config.Clock.Now()
	for {
		l.mu.Lock()
		left, changed := l.eraseTime-l.config.Clock.Now().Sub(started), l.eraseChanged
		l.mu.Unlock()
		if left <= 0 {
			return
		}
		select {
		case <-l.config.Clock.After(left):
		case <-changed:
		case <-l.ctx.Done():
			return
		}
	}
}

func (l *lifecycle) beginReleasing(m *machine) {
	l.strip(m)
	l.record(m, Event{Type: "Releasing"})
	if m.PoweredOn || m.power.running() {
		l.leaveVia(m, Releasing, m.power.wait, l.finishRelease)
		return
	}
	l.finishRelease(m)
}

// strip clears what MAAS does as a release begins, and does not restore if that fails.
func (l *lifecycle) strip(m *machine) {
	m.AgentName, m.Image, m.Unformatted = "", Image{}, true
	m.Installed = m.Installed && l.config.Version.AtLeast(3, 6)
}

func (l *lifecycle) finishRelease(m *machine) {
	if m.Dynamic {
		// The reply to a release still shows the VM's owner.
		owner := m.Owner
		l.fleet.remove(m)
		m.Owner, m.Unformatted = owner, true
		return
	}
	m.disown(Ready)
	l.record(m, Event{Type: "Released"})
}
