package diagnosis

import (
	"fmt"
	"time"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
)

// skewTolerance is far more than time synchronisation leaves, and far less
// than a cloud's signatures allow.
const skewTolerance = 30 * time.Second

// ClockReading is one controller's wall clock against the observer's.
type ClockReading struct {
	Machine domain.MachineID
	Offset  time.Duration
	// Margin is how far Offset may be out, since asking takes time.
	Margin time.Duration
}

// Agrees reports whether two clocks may be within tolerance of each other.
func (r ClockReading) Agrees(other ClockReading) bool {
	return (r.Offset - other.Offset).Abs() <= skewTolerance+r.Margin+other.Margin
}

// ReferenceClock returns the first of the clocks that most others agree with,
// and how many do, itself included. It does not depend on who observed them.
func ReferenceClock(readings []ClockReading) (reference ClockReading, agreeing int) {
	for _, candidate := range readings {
		if count := len(lists.Filter(readings, candidate.Agrees)); count > agreeing {
			reference, agreeing = candidate, count
		}
	}
	return reference, agreeing
}

const setTheClock = "set its clock, and check its time synchronisation (timedatectl)"

func (e Evidence) clocks() []Finding {
	var findings []Finding
	reference, _ := ReferenceClock(e.Clocks)
	for _, reading := range e.Clocks {
		if !reading.Agrees(reference) {
			findings = append(findings, Finding{Clocks, Warning, machineName(reading.Machine),
				fmt.Sprintf("its clock is %s machine %s's", skew(reading.Offset-reference.Offset), reference.Machine), setTheClock})
		}
	}
	return orOK(findings, Clocks, "the controllers' clocks are within %s", skewTolerance)
}

func skew(offset time.Duration) string {
	if offset < 0 {
		return roughly(offset) + " behind"
	}
	return roughly(offset) + " ahead of"
}

// ClientClock compares the time in the controllers' answer with the client's clock, which
// was read when the request was sent and when the answer was received.
func ClientClock(controllers, sent, received time.Time) []Finding {
	margin := received.Sub(sent) / 2
	client := ClockReading{Offset: sent.Add(margin).Sub(controllers), Margin: margin}
	if client.Agrees(ClockReading{}) {
		return nil
	}
	return []Finding{{Clocks, Warning, thisClient, fmt.Sprintf("its clock is %s the controllers'", skew(client.Offset)),
		"find which clock is wrong, and check its time synchronisation (timedatectl)"}}
}
