package region

import (
	"context"
	"fmt"
	"net/http"

	"github.com/muster-ha/muster/acceptancetests/maassim/internal/boot"
)

// powerAction is a switching of a machine's power.
type powerAction struct {
	on bool
	// switched closes when the host has obeyed, and over when the machine's record shows that.
	switched, over chan struct{}
}

// PowerOn switches a machine on. Like MAAS, it deploys one that is Allocated, and
// replaces the user data with what the request has.
func (r *Region) PowerOn(req Request) (Machine, error) {
	return r.switchPower(req, func(m *machine) (<-chan struct{}, error) {
		userData := decodeUserData(last(req.Form["user_data"]))
		switch {
		case m.Owner == "":
			return nil, Refuse(http.StatusConflict, "Can't start node: it hasn't been allocated.")
		case m.Status == Allocated:
			r.lifecycle.deploy(m, r.Operator.defaultImage, userData, nil)
			return nil, nil
		}
		m.UserData = userData
		return r.lifecycle.switchPower(m, true)
	})
}

// PowerOff cuts a machine's power.
func (r *Region) PowerOff(req Request) (Machine, error) {
	return r.switchPower(req, func(m *machine) (<-chan struct{}, error) { return r.lifecycle.switchPower(m, false) })
}

// switchPower answers with the machine as it was before. From 3.6 it first waits for the power.
func (r *Region) switchPower(req Request, begin func(*machine) (<-chan struct{}, error)) (Machine, error) {
	var over <-chan struct{}
	answer, err := r.change(req, func(m *machine) (err error) {
		if m.Locked {
			return errForbidden
		}
		over, err = begin(m)
		return err
	})
	if over != nil && r.config.Version.UsesWorkflows() {
		<-over
	}
	return answer, err
}

// SetPower presses a node's power button, and returns once it is off or on.
func (o *Operator) SetPower(hostname string, on bool) error {
	var over <-chan struct{}
	err := o.control(hostname, func(m *machine) (err error) {
		over, err = o.lifecycle.switchPower(m, on)
		return err
	})
	if err == nil {
		<-over
	}
	return err
}

// switchPower begins to switch a machine's power, and returns a channel that closes when that is over.
func (l *lifecycle) switchPower(m *machine, on bool) (<-chan struct{}, error) {
	if running := m.switching; running != nil && running.on == on {
		return running.over, nil
	} else if running != nil {
		return nil, Refuse(http.StatusServiceUnavailable, "another power action is in progress")
	}
	action := &powerAction{on: on, switched: make(chan struct{}), over: make(chan struct{})}
	cycle, epoch, booted := m.power, m.epoch, m.Status == Deployed
	m.switching = action
	l.workers.Go(func() {
		defer close(action.over)
		if booted {
			select {
			case cycle.actions <- action:
				<-action.switched
			case <-cycle.off:
			}
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		m.switching = nil
		if m.epoch == epoch && m.PoweredOn != on {
			m.PoweredOn = on
			l.record(m, Event{Level: "DEBUG", Type: "Node powered " + m.PowerState()})
		}
	})
	return action.over, nil
}

// servePower carries out a deployment's power actions until ctx ends. host is nil if there is no hardware to switch.
func (l *lifecycle) servePower(ctx context.Context, hostname string, host boot.Host, actions <-chan *powerAction) {
	for {
		select {
		case <-ctx.Done():
			return
		case action := <-actions:
			if host != nil {
				if err := host.SetPower(ctx, action.on); err != nil && ctx.Err() == nil {
					l.mu.Lock()
					l.stopErrors = append(l.stopErrors, fmt.Errorf("switching the power of node %s: %w", hostname, err))
					l.mu.Unlock()
				}
			}
			close(action.switched)
		}
	}
}
