package statuscmd

import (
	"context"
	"io"
	"time"

	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/internal/client/cli/command"
)

const clearScreen = "\x1b[H\x1b[2J"

// watch shows a fresh report at each interval until it is interrupted. It
// keeps trying while no controller answers, but stops at a refusal.
func (r *reporter) watch(ctx context.Context, interval time.Duration, fetch func() (report, error)) error {
	for shown := false; ; {
		latest, err := fetch()
		switch {
		case ctx.Err() != nil:
			return nil
		case apierror.Unanswered(err):
			r.env.Warnf("%s; trying again in %s", command.Message(err), interval)
		case err != nil:
			return err
		default:
			if err := r.redraw(latest, shown); err != nil {
				return err
			}
			shown = true
		}
		if !command.Pause(ctx, interval) {
			return nil
		}
	}
}

// redraw replaces the last report on a terminal, and follows it in a pipe.
func (r *reporter) redraw(latest report, again bool) error {
	var before string
	switch format := r.output.Format(); {
	case r.output.ToTerminal():
		before = clearScreen
	case !again || r.output.Path() != "" || format == "json":
	case format == "yaml" || format == ansibleFormat:
		before = "---\n"
	default:
		before = "\n"
	}
	if _, err := io.WriteString(r.env.Stdout, before); err != nil {
		return err
	}
	return r.output.Write(latest)
}
