package diagnosis

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	// longHook is how long a hook may run before it is reported. Hooks have no timeout, and an install can be slow.
	longHook = time.Hour
	// slowRemoval is how long a unit may be dying before it is a problem.
	slowRemoval = 10 * time.Minute
	// mostNamed bounds the units that a finding names.
	mostNamed = 5
)

// trouble is what is wrong with a unit.
type trouble int

const (
	untroubled trouble = iota
	lost
	inError
	obstructed
	hookIsSlow
	blocked
	dyingInError
	dyingSlowly
)

// cause is what the units of one finding have in common. It has none of a charm's
// own words, which may differ for every unit.
type cause struct {
	trouble trouble
	hook    string
}

func (u Unit) blocked() bool {
	return u.Life == domain.Alive && u.Workload != nil && u.Workload.State == domain.WorkloadBlocked
}

func (e Evidence) causeOf(u Unit) cause {
	dying := u.Life != domain.Alive
	switch {
	case dying && u.Failure != nil && !u.Forced && !u.Down:
		return cause{dyingInError, u.Failure.Hook.Name()}
	case dying && e.Now.Sub(u.Since) <= slowRemoval:
		return cause{}
	case dying && u.Running != nil && !u.Down:
		return cause{dyingSlowly, u.Running.Hook.Name()}
	case dying:
		return cause{trouble: dyingSlowly}
	case u.Down:
		return cause{trouble: lost}
	case u.Failure != nil:
		return cause{inError, u.Failure.Hook.Name()}
	case u.Obstacle != "":
		return cause{trouble: obstructed}
	case u.Running != nil && e.Now.Sub(u.Running.Since) > longHook:
		return cause{hookIsSlow, u.Running.Hook.Name()}
	case u.blocked():
		return cause{trouble: blocked}
	default:
		return cause{}
	}
}

// unitFindings makes one finding for each cause, however many of an application's units have it.
func (e Evidence) unitFindings(a Application) []Finding {
	var causes []cause
	affected := map[cause][]Unit{}
	for _, u := range a.Units {
		if c := e.causeOf(u); c.trouble != untroubled {
			if affected[c] == nil {
				causes = append(causes, c)
			}
			affected[c] = append(affected[c], u)
		}
	}
	return lists.Map(causes, func(c cause) Finding {
		severity, message, step := e.explain(a, c, affected[c])
		return Finding{Applications, severity, a.name(), listUnits(affected[c]) + ": " + message, step}
	})
}

func (e Evidence) explain(a Application, c cause, units []Unit) (severity Severity, message, step string) {
	first := units[0]
	show := a.command("show-unit", string(first.Key.Name))
	switch c.trouble {
	case lost:
		return Problem, "lost, since the machine's agent is down",
			"check the machines' power and network, or run " + a.commandFor("remove-unit", units)
	case inError:
		resolve := a.commandFor("resolved", units)
		if len(units) > mostNamed {
			resolve = a.command("resolved", "--all") + ", which covers the whole model"
		}
		return Problem, fmt.Sprintf("the %s hook has failed", c.hook), fmt.Sprintf("%s has its output; fix the cause, then run %s", show, resolve)
	case obstructed:
		return Problem, "the agent cannot run hooks: " + quoteFirst(units, func(u Unit) string { return u.Obstacle }),
			"fix the cause, and the agent goes on by itself; " + show + " names the machine"
	case hookIsSlow:
		longest := slices.MinFunc(units, func(a, b Unit) int { return a.Running.Since.Compare(b.Running.Since) })
		return Warning, fmt.Sprintf("the %s hook has been running for as long as %s, and no other hook can run on its machine", c.hook, roughly(e.Now.Sub(longest.Running.Since))),
			fmt.Sprintf("see what it is doing with %s; if it hangs, end its process on machine %s, which fails the hook",
				a.command("debug-log", "--include "+string(longest.Key.Name)), longest.Machine)
	case blocked:
		return Problem, "blocked: " + quoteFirst(units, func(u Unit) string { return u.Workload.Message }), a.unblock()
	case dyingInError:
		return Problem, fmt.Sprintf("being removed, but the %s hook has failed", c.hook),
			fmt.Sprintf("%s has its output; to skip the hook, run %s", show, a.commandFor("resolved --no-retry", units))
	default:
		longest := slices.MinFunc(units, func(a, b Unit) int { return a.Since.Compare(b.Since) })
		if message = "still not removed after " + roughly(e.Now.Sub(longest.Since)); c.hook != "" {
			message += fmt.Sprintf(", with the %s hook running", c.hook)
		}
		return Problem, message, fmt.Sprintf("%s says what it waits for; to stop waiting, run %s", show, a.commandFor("remove-unit --force", units))
	}
}

func firstNames(units []Unit) []string {
	return lists.Map(units[:min(len(units), mostNamed)], func(u Unit) string { return string(u.Key.Name) })
}

func countUnits(count int) string {
	if count == 1 {
		return "1 unit"
	}
	return fmt.Sprintf("%d units", count)
}

func listUnits(units []Unit) string {
	names := strings.Join(firstNames(units), ", ")
	if len(units) > mostNamed {
		return fmt.Sprintf("%s and %d more", names, len(units)-mostNamed)
	}
	return names
}

// commandFor quotes a command line that acts on the first of some units.
func (a Application) commandFor(verb string, units []Unit) string {
	line := a.command(verb, strings.Join(firstNames(units), " "))
	if len(units) > mostNamed {
		line += ", and the same for the rest"
	}
	return line
}

// quoteFirst quotes what the first unit says, and notes if others say something else.
func quoteFirst(units []Unit, text func(Unit) string) string {
	quoted := fmt.Sprintf("%q", text(units[0]))
	if slices.ContainsFunc(units, func(u Unit) bool { return text(u) != text(units[0]) }) {
		quoted += ", among other messages"
	}
	return quoted
}
