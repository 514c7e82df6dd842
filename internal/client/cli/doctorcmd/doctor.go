// Package doctorcmd holds doctor, which shows the findings of package diagnosis.
package doctorcmd

import (
	"context"
	stderrors "errors"
	"io"
	"slices"
	"time"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/diagnosis"
	"github.com/muster-ha/muster/internal/pki"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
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

// examine adds to the cluster's findings those that only the client can make.
func examine(ctx context.Context, conn *command.Conn) ([]diagnosis.Finding, error) {
	certificate, err := pki.ParseCertificate(conn.Record.Cert)
	if err != nil {
		return nil, err
	}
	own := diagnosis.ClientCertificate(time.Until(certificate.NotAfter))
	sent := time.Now()
	response, err := command.CallWithin(ctx, pluginhost.ListTimeout+command.CallTimeout, conn.Doctor().Diagnose, &musterv1.DiagnoseRequest{})
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if _, damaged := stderrors.AsType[*api.DamagedError](err); damaged {
		return []diagnosis.Finding{diagnosis.Damaged(command.Message(err)), own}, nil
	}
	if err != nil {
		refused := apierror.IsAny(err, errors.Unauthorized, errors.Forbidden)
		return []diagnosis.Finding{diagnosis.Unanswered(command.Message(err), refused), own}, nil
	}
	var findings []diagnosis.Finding
	for _, found := range response.GetFindings() {
		findings = append(findings, diagnosis.Finding{
			Check: diagnosis.Check(found.GetCheck()), Severity: diagnosis.Severity(found.GetSeverity()),
			Subject: found.GetSubject(), Message: found.GetMessage(), NextStep: found.GetNextStep(),
		})
	}
	return slices.Concat(findings, diagnosis.ClientClock(response.GetNow().AsTime(), sent, time.Now()), []diagnosis.Finding{own}), nil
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
		findings, table.Width = diagnosis.ByCause(findings), result.width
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
