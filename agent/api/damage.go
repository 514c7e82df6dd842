package api

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/juju/errors"
)

// HeaderDamaged marks a refusal by a controller whose copy of the state is
// damaged. It holds what is wrong.
const HeaderDamaged = "Muster-Damaged"

// DamagedError is in the chain of a call's error if no controller took the call,
// and one of them said that its copy of the state is damaged.
type DamagedError struct {
	// Reason is what is wrong with the files.
	Reason string
	// Message adds which machine it is, and what to do.
	Message string
}

func (e *DamagedError) Error() string { return e.Message }

// damageIn returns nil for a response that says nothing of damage.
func damageIn(response *http.Response) *DamagedError {
	reason := response.Header.Get(HeaderDamaged)
	if reason == "" {
		return nil
	}
	return &DamagedError{Reason: reason, Message: readRefusal(response).Message}
}

// unreachable is the error of a round in which no controller could serve.
func (r roundResult) unreachable() error {
	switch {
	case len(r.damaged) == 0 && r.otherCA:
		return errors.Errorf(`no controller is reachable: %s; if rotate-ca has replaced the CA, get a token from an admin: a user from "muster reset-user" `+
			`for "muster register --replace", and a machine from "muster readmit-machine" for "musterd rejoin"`, strings.Join(r.faults, "; "))
	case len(r.damaged) == 0:
		return errors.Errorf("no controller is reachable: %s", strings.Join(r.faults, "; "))
	case len(r.damaged) == 1 && len(r.faults) == 0:
		return r.damaged[0]
	}
	others := r.faults
	for _, damage := range r.damaged[1:] {
		others = append(others, "another is damaged too: "+damage.Reason)
	}
	return fmt.Errorf("%w (%s)", r.damaged[0], strings.Join(others, "; "))
}
