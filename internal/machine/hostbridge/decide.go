// Package hostbridge puts a host's network devices in bridges, and undoes a
// change that cuts the host off.
//
// The agent only plans a change and writes it down. A systemd service of its
// own, the guard, makes the change and watches it. The guard records each step
// before it takes it and starts again at boot, so neither the agent's death nor
// a reboot can leave the host cut off.
package hostbridge

import "time"

// UndoAfter is how long the controllers must be unreachable for a change to be undone.
const UndoAfter = 2 * time.Minute

// Watch is what has been seen since a change. It counts only the time during
// which the guard was running, on the monotonic clock.
type Watch struct {
	Elapsed time.Duration `json:"elapsed"`
	// Silence is the time since the change, or since a witness last answered.
	Silence time.Duration `json:"silence"`
}

// Probe is one try at reaching the witnesses: the controllers that answered just
// before the change.
type Probe struct {
	// Took is the time since the end of the previous probe.
	Took time.Duration
	// InPlace means that the bridges had taken over when the probe began.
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

// Decide adds a probe to the watch, and judges the change.
func Decide(watch Watch, probe Probe) (Watch, Verdict) {
	watch.Elapsed += probe.Took
	watch.Silence += probe.Took
	if probe.Answered {
		watch.Silence = 0
	}
	switch {
	case watch.Silence >= UndoAfter:
		return watch, Undo
	case probe.Answered && (probe.InPlace || watch.Elapsed >= UndoAfter):
		// netplan returns before the network has changed, so an earlier answer
		// may have come by the old set-up.
		return watch, Keep
	default:
		return watch, Wait
	}
}
