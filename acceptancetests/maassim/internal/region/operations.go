package region

import (
	"net/http"
	"net/url"
	"regexp"
)

var annotationKey = regexp.MustCompile(`^[\w.-]{1,255}$`)

// Request is who asks for an operation on a machine, and how.
type Request struct {
	User User
	ID   SystemID
	Form url.Values
	Rack Rack
	// Arrived is what Now returned when the request reached the server.
	Arrived Serial
}

// change runs act on a machine under the lock, and returns the machine as it
// then is: whatever act began in the background has not touched it yet.
func (r *Region) change(req Request, act func(*machine) error) (Machine, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	m := r.fleet.byID(req.ID)
	if m == nil {
		return Machine{}, NotFound("Machine")
	}
	if !m.openTo(req.User) {
		return Machine{}, errForbidden
	}
	if err := act(m); err != nil {
		return Machine{}, err
	}
	return m.snapshot(), nil
}

// Read returns one machine.
func (r *Region) Read(req Request) (Machine, error) {
	return r.change(req, func(*machine) error { return nil })
}

// Annotate stores workload annotations. An empty value removes its key.
func (r *Region) Annotate(req Request) (Machine, error) {
	return r.change(req, func(m *machine) error {
		if m.Locked {
			return errForbidden
		}
		if m.Owner != req.User.Name {
			return Refuse(http.StatusConflict, "Cannot set workload annotation: it hasn't been acquired.")
		}
		for key := range req.Form {
			if !annotationKey.MatchString(key) {
				return Refuse(http.StatusInternalServerError, "Invalid character in key name")
			}
		}
		for key, values := range req.Form {
			if value := last(values); value == "" {
				delete(m.Annotations, key)
			} else {
				m.Annotations[key] = value
			}
		}
		return nil
	})
}

// Abort stops a deployment, commissioning, testing or disk erase.
func (r *Region) Abort(req Request) (Machine, error) {
	var before Machine
	_, err := r.change(req, func(m *machine) error {
		outcome, ok := map[Status]struct {
			status Status
			event  string
		}{
			Deploying:     {Allocated, "Aborted deployment"},
			DiskErasing:   {FailedDiskErasing, "Aborted disk erasing"},
			Commissioning: {New, "Aborted commissioning"},
			Testing:       {Ready, "Aborted testing"},
		}[m.Status]
		if !ok {
			return Refuse(http.StatusConflict, "Cannot abort in current state: node %s is in state %s.", req.ID, m.Status)
		}
		r.lifecycle.record(m, Event{Type: outcome.event})
		// MAAS replies before the status changes.
		before = m.snapshot()
		m.powerOff()
		m.setStatus(outcome.status)
		return nil
	})
	return before, err
}

// Delete removes a machine, whatever runs on it.
func (r *Region) Delete(req Request) error {
	_, err := r.change(req, func(m *machine) error {
		if !req.User.Admin {
			return errForbidden
		}
		r.fleet.remove(m)
		return nil
	})
	return err
}

// disown forgets all that came with the machine's allocation.
func (m *machine) disown(status Status) {
	m.powerOff()
	m.Owner, m.AgentName, m.Annotations = "", "", map[string]string{}
	m.Image, m.UserData, m.Installed, m.Unformatted = Image{}, nil, false, false
	m.setStatus(status)
}
