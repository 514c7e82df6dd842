package region

import "net/http"

// MarkBroken begins a release, and overrides it with the status Broken. Not even
// an administrator may do that to another user's machine through the API.
func (r *Region) MarkBroken(req Request) (answer Machine, err error) {
	_, err = r.change(req, func(m *machine) error {
		if m.Owner != req.User.Name || m.Locked {
			return errForbidden
		}
		answer = r.lifecycle.markBroken(m, req.Form.Get("comment"))
		return nil
	})
	return answer, err
}

// markBroken returns the machine as MAAS answers with it: still powered and formatted.
func (l *lifecycle) markBroken(m *machine, comment string) Machine {
	l.record(m, Event{Type: "User marking node broken", Description: comment})
	before := m.Status
	if before.releasable() {
		l.strip(m)
		l.record(m, Event{Type: "Releasing"})
		if !m.PoweredOn && !m.power.running() {
			// The release is over at once. Otherwise it never is, and the annotations stay.
			l.finishRelease(m)
		}
	}
	if !l.config.Version.KeepsBrokenOwned() {
		m.Owner = ""
	}
	m.setStatus(Broken)
	m.brokenFrom, m.ErrorDescription = before, comment
	answer := m.snapshot()
	answer.Unformatted = false
	m.powerOff()
	return answer
}

// MarkFixed returns a Broken machine to Deployed if it was that, and otherwise to
// Ready. Either way it keeps its annotations.
func (r *Region) MarkFixed(req Request) (Machine, error) {
	return r.change(req, func(m *machine) error {
		if !req.User.Admin {
			return errForbidden
		}
		return m.markFixed()
	})
}

func (m *machine) markFixed() error {
	if m.Status != Broken {
		return Refuse(http.StatusConflict, "Can't mark a non-broken node as 'Ready'.")
	}
	m.ErrorDescription, m.Image, m.Installed = "", Image{}, false
	if m.brokenFrom == Deployed {
		m.setStatus(Deployed)
	} else {
		m.Owner, m.Unformatted = "", false
		m.setStatus(Ready)
	}
	return nil
}
