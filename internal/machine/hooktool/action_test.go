package hooktool_test

import (
	"context"
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/core/actionvalues"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/hooktool"
)

// action returns the context of an action, whose messages go to log.
func (u *unit) action(log func(position int, text string)) (*hooktool.Context, *hooktool.Task) {
	config := u.config()
	config.Hook, config.Task = domain.Hook{}, &hooktool.Task{
		ID: 2, Action: "backup", Params: actionvalues.Values{"count": int64(3), "tls": actionvalues.Values{"verify": true}},
		Log: func(_ context.Context, position int, text string) error {
			log(position, text)
			return nil
		},
	}
	return hooktool.NewContext(config), config.Task
}

func TestAnActionsResultsAndMessagesAreBounded(t *testing.T) {
	u := &unit{}
	var logged []string
	tools, task := u.action(func(_ int, text string) { logged = append(logged, text) })
	reply := tools.Call(t.Context(), "action-set", []string{"small=1", "large=" + strings.Repeat("x", domain.MaxActionResults)}, u)
	if results, _ := task.Outcome(); reply.ExitCode != 1 || !strings.Contains(reply.Stderr, "the limit is") || results != "" {
		t.Errorf("got %+v, and %d bytes of results", reply, len(results))
	}
	for range domain.MaxTaskMessages + 5 {
		if reply := tools.Call(t.Context(), "action-log", []string{strings.Repeat("é", domain.MaxTaskMessage)}, u); reply.ExitCode != 0 {
			t.Fatalf("got %+v", reply)
		}
	}
	first, last := logged[0], logged[len(logged)-1]
	if len(logged) != domain.MaxTaskMessages+1 || len(first) > domain.MaxTaskMessage || !strings.Contains(first, "cut at") || !strings.Contains(last, "dropped") {
		t.Errorf("logged %d messages, the first of %d bytes and the last %.100q", len(logged), len(first), last)
	}
}
