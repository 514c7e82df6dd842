package region

import (
	"cmp"
	"context"
	"sync"
	"time"
)

// lifecycle moves machines from one status to the next, and owns the goroutines
// that deploy, erase and power them off. Its callers hold mu.
type lifecycle struct {
	mu     *sync.Mutex
	config Config
	fleet  *fleet

	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup

	events       []Event
	serial       Serial
	eraseTime    time.Duration
	eraseChanged chan struct{}
	stall        *stall
	stopErrors   []error
}

func (l *lifecycle) acquire(m *machine, owner, agentName, comment string) {
	request := "(" + owner + ")"
	if comment != "" {
		request += " - " + comment
	}
	l.record(m, Event{Level: "DEBUG", Type: "User acquiring node", Description: request})
	l.serial++
	m.Owner, m.AgentName, m.allocation, m.foreign = owner, agentName, l.serial, false
	m.setStatus(Allocated)
}

func (l *lifecycle) markFailed(m *machine, status Status, reason string) {
	m.setStatus(status)
	m.ErrorDescription = reason
	l.record(m, Event{Level: "ERROR", Type: "Marking node failed", Action: "mark_failed", Description: reason})
}

// ifCurrent runs act under the lock unless the status has changed since epoch.
func (l *lifecycle) ifCurrent(m *machine, epoch int, act func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if m.epoch == epoch {
		act()
	}
}

func (l *lifecycle) record(m *machine, event Event) {
	event.ID, event.Time = len(l.events)+1, l.config.Clock.Now()
	event.SystemID, event.Hostname = m.SystemID, m.Hostname
	event.Level = cmp.Or(event.Level, "INFO")
	l.events = append(l.events, event)
	if event.Level != "DEBUG" {
		m.LastEvent = &event
	}
}
