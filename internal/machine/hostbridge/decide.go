// Package hostbridge puts a host's network devices in bridges, and undoes a
// change that cuts the host off.
//
// The agent only plans a change and writes it down. A systemd service of its
// own, the guard, makes the change and watches it. The guard records each step
// before it takes it and starts again at boot, so neither the agent's death nor
// a reboot can leave the host cut off.
package hostbridge

import "time"

// Patience is how long the controllers must be unreachable for a change to be undone.
const Patience = 2 * time.Minute

// Watch is what has been seen since a change. It counts only the time during
// which the guard was running, on the monotonic clock.
type Watch struct {
	Elapsed time.Duration `json:"elapsed"`
	// Silence is the time since the change, or since a witness last answered.
	Silence time.Duration `json:"silence"`
}

// Look is one try at reaching the witnesses: the controllers that answered just
// before the change.
type Look struct {
	// Took is the time since the end of the look before.
	Took time.Duration
	// InPlace means that the bridges had taken over when the look began.
	InPlace bool
	// Answered means that any witness did.
	Answered bool
}

// Verdict is what to do about a change.
type Verdict string

// The verdicts.
const (
	Wait Verdict = "wait"
	Keep Verdict = "keep"
	Undo Verdict = "undo"
)

// Decide adds a look to the watch, and judges the change.
func Decide(watch Watch, look Look) (Watch, Verdict) {
	watch.Elapsed += look.Took
	watch.Silence += look.Took
	if look.Answered {
		watch.Silence = 0
	}
	switch {
	case watch.Silence >= Patience:
		return watch, Undo
	case look.Answered && (look.InPlace || watch.Elapsed >= Patience):
		// netplan returns before the network has changed, so an earlier answer
		// may have come by the old set-up.
		return watch, Keep
	default:
		return watch, Wait
	}
}
