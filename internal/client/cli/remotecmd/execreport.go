package remotecmd

import (
	"fmt"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/shellcommand"
)

// execReport shows results as they come or, as a document, when all have.
type execReport struct {
	env    *command.Env
	output *command.Output[results]
	// id is the command's, on every machine.
	id string
	// operation is the number of the one that --rolling has started.
	operation string
	// labelled puts its machine's id or unit's name before each line.
	labelled  bool
	streaming bool

	kept        results
	all, failed []execTarget
	timedOut    bool
}

func (r *execReport) add(id execTarget, answer *musterv1.ExecResult) error {
	one := resultOf(id, answer, r.labelled)
	one.ID, one.Operation = r.id, r.operation
	r.all, r.timedOut = append(r.all, id), r.timedOut || one.Status == timedOut
	if one.Status != completed {
		r.failed = append(r.failed, id)
	}
	plain := r.output.Format() == plainFormat
	if !plain || !r.streaming {
		r.kept[id] = one
	} else if err := r.output.Write(results{id: one}); err != nil {
		return err
	}
	if !plain {
		return nil
	}
	if _, err := fmt.Fprint(r.env.Stderr, one.lines(answer.GetStderr().GetData())); err != nil {
		return err
	}
	if dropped := answer.GetStdout().GetDropped() + answer.GetStderr().GetDropped(); dropped > 0 {
		r.env.Warnf("%s: %d more bytes of output were dropped; %d KiB of each stream is kept", id.describe(), dropped, shellcommand.MaxOutput>>10)
	}
	if one.Status != completed {
		r.env.Noticef("%s: %s: %s", id.describe(), strings.ReplaceAll(string(one.Status), "-", " "), one.Message)
	}
	return nil
}

func (r *execReport) finish() error {
	const mostNamed = 20
	if len(r.kept) > 0 {
		if err := r.output.Write(r.kept); err != nil {
			return err
		}
	}
	if len(r.failed) == 0 {
		return nil
	}
	if len(r.all) == 1 {
		return errors.Errorf("the command did not succeed on %s%s", r.failed[0].describe(), r.jujuVerdict())
	}
	slices.SortFunc(r.failed, execTarget.compare)
	named := domain.JoinIDs(r.failed[:min(len(r.failed), mostNamed)])
	if len(r.failed) > mostNamed {
		named += ", ..."
	}
	return errors.Errorf("the command did not succeed on %d of %d %s: %s%s", len(r.failed), len(r.all), targetsNoun(r.all), named, r.jujuVerdict())
}

// jujuVerdict has the words that programs written for Juju look for on stderr. The plain
// format has already said what became of each target.
func (r *execReport) jujuVerdict() string {
	switch {
	case r.output.Format() == plainFormat:
		return ""
	case r.timedOut:
		return " (timed out)"
	default:
		return " (task failed)"
	}
}
