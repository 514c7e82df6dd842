// Package checkup asks the controllers for doctor's findings, and adds those that only the client can make.
package checkup

import (
	"context"
	stderrors "errors"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/diagnosis"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
)

// Result is the findings of one call.
type Result struct {
	All []diagnosis.Finding
	// Costly are those of All that Quick leaves out.
	Costly []diagnosis.Finding
}

// Full makes every check, which lists the whole cloud.
func Full(ctx context.Context, conn *command.Conn) (Result, error) {
	return ask(ctx, pluginhost.ListTimeout+command.CallTimeout, conn.Doctor().Diagnose)
}

// Quick makes the checks that ask nothing of a cloud.
func Quick(ctx context.Context, conn *command.Conn) (Result, error) {
	return ask(ctx, command.CallTimeout, conn.Doctor().DiagnoseQuickly)
}

func ask(
	ctx context.Context, timeout time.Duration, method func(context.Context, *musterv1.DiagnoseRequest) (*musterv1.DiagnoseResponse, error),
) (result Result, _ error) {
	sent := time.Now()
	response, err := command.CallWithin(ctx, timeout, method, &musterv1.DiagnoseRequest{})
	if err != nil {
		return Result{}, err
	}
	for _, found := range response.GetFindings() {
		finding := diagnosis.Finding{
			Check: diagnosis.Check(found.GetCheck()), Severity: diagnosis.Severity(found.GetSeverity()),
			Subject: found.GetSubject(), Message: found.GetMessage(), NextStep: found.GetNextStep(),
		}
		if result.All = append(result.All, finding); found.GetCostly() {
			result.Costly = append(result.Costly, finding)
		}
	}
	result.All = append(result.All, diagnosis.ClientClock(response.GetNow().AsTime(), sent, time.Now())...)
	return result, nil
}

// Certificate judges the client's own.
func Certificate(conn *command.Conn) diagnosis.Finding {
	return diagnosis.ClientCertificate(time.Until(conn.CertificateExpiry()))
}

// Unanswered is the finding for a call that failed.
func Unanswered(err error) diagnosis.Finding {
	if _, damaged := stderrors.AsType[*api.DamagedError](err); damaged {
		return diagnosis.Damaged(command.Message(err))
	}
	return diagnosis.Unanswered(command.Message(err), apierror.IsAny(err, errors.Unauthorized, errors.Forbidden))
}
