package agentconfig

import (
	"io"

	"github.com/juju/errors"
)

var (
	// ErrUpgrade means that the agent is to stop its workers and try another release.
	ErrUpgrade = errors.New("another release is to be tried")
	// ErrTrialPassed means that an agent on trial has been found healthy.
	ErrTrialPassed = errors.New("the release has passed its trial")
)

// EndsAgent reports whether a worker's error stops every worker.
func EndsAgent(err error) bool {
	return errors.Is(err, ErrRemoved) || errors.Is(err, ErrUpgrade) || errors.Is(err, ErrTrialPassed)
}

// PutOnTrial marks the agent as a new release that the old one is watching. It
// must be called before any worker starts.
func (l *Live) PutOnTrial(notes io.Writer) { l.trial = notes }

// OnTrial reports whether the old release may yet take over again. Till then
// the agent must write no file that the old one cannot read.
func (l *Live) OnTrial() bool { return l.trial != nil }

// TrialNotes is where an agent on trial tells the old release, a line at a
// time, what it is waiting for.
func (l *Live) TrialNotes() io.Writer { return l.trial }
