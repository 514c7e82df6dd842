package region

import (
	"fmt"
	"net/http"
	"net/url"
	"unicode/utf8"
)

const maxAgentName = 255

// Serial orders allocations in time.
type Serial int

// Matches maps a request's labels to the ids of one machine's devices.
type Matches struct {
	Interfaces map[string][]int
	Storage    map[string][]int
}

// Allocation is the answer to allocate.
type Allocation struct {
	Machine Machine
	Matches Matches
	// Verbose has the matches of all machines by Number, if they were asked for.
	Verbose map[int]Matches
}

// AllocateFault is what goes wrong with an allocation.
type AllocateFault struct {
	// Substitute names a Ready machine that is handed over whatever was asked.
	Substitute string
	// CannotCompose makes every VM host fail.
	CannotCompose bool
}

// List returns the machines that user can see and the filters select.
func (r *Region) List(user User, query url.Values) ([]Machine, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c, err := r.parseConstraints(query, listParameters)
	if err != nil {
		return nil, err
	}
	var found []Machine
	for _, m := range r.fleet.machines {
		if m.openTo(user) && c.matches(m) {
			found = append(found, m.snapshot())
		}
	}
	return found, nil
}

// Allocate hands user the cheapest Ready match, composing one on a miss.
func (r *Region) Allocate(user User, form url.Values, fault AllocateFault) (Allocation, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c, err := r.parseConstraints(form, allocateParameters)
	if err != nil {
		return Allocation{}, err
	}
	if form.Has("system_id") && !c.values.Has("system_id") {
		return Allocation{}, Refuse(http.StatusInternalServerError, "list index out of range")
	}
	agentName := last(form["agent_name"])
	if err := checkAgentName(agentName); err != nil {
		return Allocation{}, err
	}
	m := r.fleet.byHostname(fault.Substitute)
	if m == nil || m.Status != Ready {
		m = r.fleet.cheapest(c)
	}
	if m == nil && !fault.CannotCompose && (!c.values.Has("system_id") || !r.config.Version.AtLeast(3, 3)) {
		m = r.fleet.composeOnMiss(c)
	}
	if m == nil {
		return Allocation{}, Refuse(http.StatusConflict, "%s", c.noMatch())
	}
	if !flag(form, "dry_run") {
		r.lifecycle.acquire(m, user.Name, agentName, last(form["comment"]))
	}
	result := Allocation{Machine: m.snapshot(), Matches: Matches{c.matchInterfaces(m), c.matchStorage(m)}}
	if flag(form, "verbose") {
		result.Verbose = map[int]Matches{}
		for _, other := range r.fleet.machines {
			result.Verbose[other.Number] = Matches{c.matchInterfaces(other), c.matchStorage(other)}
		}
	}
	return result, nil
}

func checkAgentName(name string) error {
	if n := utf8.RuneCountInString(name); n > maxAgentName {
		return ModelErrors{FieldErrors{"agent_name": {
			fmt.Sprintf("Ensure this value has at most %d characters (it has %d).", maxAgentName, n),
		}}}
	}
	return nil
}

// Now returns the serial of the latest allocation.
func (r *Region) Now() Serial {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.lifecycle.serial
}
