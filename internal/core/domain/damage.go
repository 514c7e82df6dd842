package domain

import (
	"fmt"
	"time"

	"github.com/muster-ha/muster/internal/base/lists"
)

// DamageOutcome is what became of a damaged replica.
type DamageOutcome string

// The outcomes of damage.
const (
	// DamageRepaired means that an intact snapshot held all that the damaged part did.
	DamageRepaired DamageOutcome = "repaired"
	// DamageSetAside means that the machine kept the files, and rejoined with an empty replica.
	DamageSetAside DamageOutcome = "set-aside"
	// DamageStopped means that the replica stays stopped, because damage keeps coming back.
	DamageStopped DamageOutcome = "stopped"
)

// Damage is what a controller found wrong with its copy of the state.
type Damage struct {
	Reason  string        `json:"reason"`
	At      time.Time     `json:"at"`
	Outcome DamageOutcome `json:"outcome"`
	// Folder, on the machine, holds the note and any files that were set aside.
	Folder string `json:"folder,omitempty"`
}

// String says what status and doctor show.
func (d Damage) String() string {
	switch d.Outcome {
	case DamageRepaired:
		return fmt.Sprintf("its replica was damaged (%s), and was repaired from its snapshot", d.Reason)
	case DamageSetAside:
		return fmt.Sprintf("its replica was damaged (%s), and was set aside for a new one", d.Reason)
	default:
		return fmt.Sprintf("its replica is damaged (%s), and has stopped", d.Reason)
	}
}

// A machine rejoins by itself this many times in a day. More would only fill a
// failing disk with copies.
const (
	MaxRejoins   = 3
	rejoinWindow = 24 * time.Hour
)

// MayRejoin reports whether a machine with this history of damage may set its replica aside again.
func MayRejoin(past []Damage, now time.Time) bool {
	recent := lists.Filter(past, func(d Damage) bool { return d.Outcome == DamageSetAside && now.Sub(d.At) < rejoinWindow })
	return len(recent) < MaxRejoins
}
