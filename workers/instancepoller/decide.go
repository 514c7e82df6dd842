package instancepoller

import (
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/attempt"
)

const idleInterval = attempt.IdlePollInterval

// Interval returns how soon after one listing an attempt needs the next. A
// container needs none: its host polls it.
func Interval(of domain.Attempt) time.Duration {
	if of.Machine.ID.IsContainer() {
		return idleInterval
	}
	return attempt.PollInterval(of)
}

// isEager reports whether an attempt cannot wait for the idle interval. A held machine's
// attempt may count as booting for days, until its agent or an operator ends the hold.
func isEager(of domain.Attempt, machine *domain.Machine) bool {
	return Interval(of) < idleInterval && (machine == nil || !machine.Held)
}

// look is a way to ask a cloud.
type look int

const (
	listAll look = iota
	lookUpEager
)

const (
	// listedPerLookup is about how many instances a listing gives for the price of one lookup.
	listedPerLookup = 50
	mostLookups     = 16
)

// nextLook says how to ask next, and how soon. A machine that boots in a large
// fleet must not have the whole of it listed every second.
func nextLook(eager map[domain.MachineKey]domain.Attempt, attempts int, joined bool, sinceListed, sinceLooked time.Duration) (look, time.Duration) {
	untilListing := idleInterval - sinceListed
	untilLook := untilListing
	for _, of := range eager {
		untilLook = min(untilLook, Interval(of)-sinceLooked)
	}
	if joined && len(eager) > 0 {
		untilLook = 0
	}
	switch few := len(eager) <= min(mostLookups, attempts/listedPerLookup); {
	case untilListing <= untilLook || untilListing <= 0:
		return listAll, untilListing
	case few:
		return lookUpEager, untilLook
	default:
		return listAll, untilLook
	}
}
