package hooktool

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/juju/errors"
	"github.com/spf13/pflag"

	"github.com/muster-ha/muster/internal/core/domain"
)

// errNotLeader has the words that ops looks for.
const errNotLeader = errors.ConstError("this unit is not the leader")

// leadership is what a hook knows of the things that only the leader changes.
type leadership struct {
	// denied is set once the hook has been told that the unit does not lead. That holds to its end.
	denied atomic.Bool
	// writing is held through each change, so that the controllers get them in the order that view shows.
	writing sync.Mutex
	view    atomic.Pointer[leaderView]
}

// leaderView is the application as the hook found it, with the hook's own changes. It is replaced, never changed.
type leaderView struct {
	settings map[string]string
	status   *domain.WorkloadStatus
}

func (l *leadership) begin(assignment domain.UnitAssignment) {
	l.view.Store(&leaderView{settings: copyOf(assignment.LeaderSettings), status: assignment.ApplicationStatus})
}

// lead returns the epoch in which the unit leads, or errNotLeader.
func (c *Context) lead(ctx context.Context) (uint64, error) {
	if c.leader.denied.Load() {
		return 0, errNotLeader
	}
	epoch, err := c.config.Unit.Lead(ctx)
	if err != nil {
		return 0, errors.Annotate(err, "leadership status unknown")
	}
	if epoch == 0 {
		c.leader.denied.Store(true)
		return 0, errNotLeader
	}
	return epoch, nil
}

// changeAsLeader records the given settings, of which an empty one is deleted, and the status if it is not nil.
func (c *Context) changeAsLeader(ctx context.Context, settings map[string]string, status *domain.WorkloadStatus) error {
	c.leader.writing.Lock()
	defer c.leader.writing.Unlock()
	epoch, err := c.lead(ctx)
	if err != nil {
		return err
	}
	view := c.leader.view.Load()
	// If the unit took the lead after the hook began, another may have changed what the view shows.
	stale := epoch != c.config.Assignment.Goal.LeaderEpoch
	next := leaderView{settings: copyOf(view.settings), status: view.status}
	changes := domain.UnitChanges{LeaderEpoch: epoch, LeaderSettings: map[string]*string{}}
	for key, value := range settings {
		switch {
		case value == view.settings[key] && !stale:
		case value == "":
			delete(next.settings, key)
			changes.LeaderSettings[key] = nil
		default:
			next.settings[key], changes.LeaderSettings[key] = value, &value
		}
	}
	if status != nil && (stale || !status.Same(view.status)) {
		next.status, changes.ApplicationStatus = status, status
	}
	if len(changes.LeaderSettings) == 0 && changes.ApplicationStatus == nil {
		return nil
	}
	if err := checkSize("the leader's settings", next.settings, domain.MaxLeaderSettings); err != nil {
		return err
	}
	if err := c.config.Unit.ChangeAsLeader(ctx, changes); errors.Is(err, errors.Forbidden) {
		c.leader.denied.Store(true)
		return errNotLeader
	} else if err != nil {
		return err
	}
	c.leader.view.Store(&next)
	return nil
}

func isLeader(c *Context, _ *pflag.FlagSet) action {
	return func(ctx context.Context, _ []string, _ Files) (any, error) {
		_, err := c.lead(ctx)
		if errors.Is(err, errNotLeader) {
			return false, nil
		}
		return true, err
	}
}

func leaderGet(c *Context, _ *pflag.FlagSet) action {
	return func(_ context.Context, args []string, _ Files) (any, error) {
		key, settings := first(args), c.leader.view.Load().settings
		if strings.Contains(key, "=") {
			return nil, usagef(`a key cannot contain "="; to set one, use leader-set`)
		}
		if wantsAll(key) {
			return settings, nil
		}
		if value, isSet := settings[key]; isSet {
			return value, nil
		}
		return nil, nil
	}
}

func leaderSet(c *Context, _ *pflag.FlagSet) action {
	return func(ctx context.Context, args []string, _ Files) (any, error) {
		settings, err := parseSettings(args)
		if err != nil {
			return nil, err
		}
		return nil, errors.Annotate(c.changeAsLeader(ctx, settings, nil), "cannot write leadership settings")
	}
}
