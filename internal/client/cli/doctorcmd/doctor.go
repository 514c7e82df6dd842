// Package doctorcmd holds doctor, which shows the findings of package diagnosis.
package doctorcmd

import (
	"context"
	"io"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/checkup"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/diagnosis"
)

// Commands returns the package's commands.
func Commands(env *command.Env) []*cobra.Command { return []*cobra.Command{doctorCommand(env)} }

type report struct {
	Controller string              `json:"controller" yaml:"controller"`
	Problems   int                 `json:"problems" yaml:"problems"`
	Warnings   int                 `json:"warnings" yaml:"warnings"`
	Findings   []diagnosis.Finding `json:"findings" yaml:"findings"`

	colored, wide bool
	width         int
}

func doctorCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the cluster's health, and say what to do about it",
		Long: `Check quorum, replication lag, each controller's copy of the state, clocks, disks,
certificates, plugins, the machines and units of every model, and the cluster's instances
in the cloud. The command changes nothing, and works without quorum.

A warning is something that muster copes with. A problem is something that you must
fix, and makes the exit status 1. Each comes with the next step. The table has the
worst first, and findings with one cause share a row; --wide, json and yaml list each.`,
		Example: "  muster doctor\n  muster doctor --format json",
		Args:    command.AtMost(0),
	}
	target := command.ControllerFlag(env, cmd)
	output := command.OutputFlags(env, cmd, "tabular", command.Formats[report]{"tabular": writeTabular})
	wide := cmd.Flags().Bool("wide", false, "give each finding a row of its own, and do not fit the terminal")
	cmd.RunE = target.Connected(func(ctx context.Context, conn *command.Conn, _ []string) error {
		findings, err := examine(ctx, conn)
		if err != nil {
			return err
		}
		result := newReport(conn.Record.Name, findings)
		result.colored, result.wide, result.width = output.ToTerminal(), *wide, output.Width()
		switch err := output.Write(result); {
		case err != nil || result.Problems == 0:
			return err
		case result.Problems == 1:
			return errors.New("1 problem found")
		default:
			return errors.Errorf("%d problems found", result.Problems)
		}
	})
	return cmd
}

// examine makes a finding even of a failure to ask.
func examine(ctx context.Context, conn *command.Conn) ([]diagnosis.Finding, error) {
	own := checkup.Certificate(conn)
	result, err := checkup.Full(ctx, conn)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	} else if err != nil {
		return []diagnosis.Finding{checkup.Unanswered(err), own}, nil
	}
	return append(result.All, own), nil
}

func newReport(controller string, findings []diagnosis.Finding) report {
	result := report{Controller: controller, Findings: findings}
	for _, finding := range findings {
		switch finding.Severity {
		case diagnosis.Problem:
			result.Problems++
		case diagnosis.Warning:
			result.Warnings++
		}
	}
	return result
}

var colors = map[diagnosis.Severity]command.Color{diagnosis.OK: command.Green, diagnosis.Warning: command.Yellow, diagnosis.Problem: command.Red}

func writeTabular(w io.Writer, result report) error {
	table := command.Table{Colored: result.colored}
	findings := result.Findings
	if !result.wide {
		findings = lists.Map(diagnosis.ByCause(findings), func(cause diagnosis.Cause) diagnosis.Finding { return cause.Finding })
		table.Width = result.width
	}
	table.Row("Check", "Result", "Finding")
	for _, finding := range findings {
		text := finding.Message
		if finding.Subject != "" {
			text = finding.Subject + ": " + text
		}
		table.Row(string(finding.Check), string(finding.Severity), text)
		table.Paint(1, colors[finding.Severity])
		if finding.NextStep != "" {
			table.Row("", "", "next: "+finding.NextStep)
		}
	}
	return table.Write(w)
}
