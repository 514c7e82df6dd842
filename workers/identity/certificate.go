package identity

import (
	"context"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/backoff"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
	"github.com/muster-ha/muster/internal/pki"
)

// renewalBackoff paces renewal while the certificate is due or has expired.
var renewalBackoff = backoff.Policy{First: time.Second, Limit: 10 * time.Second}

// certify gets a new certificate if the present one is due, or is not for
// this member, generation and CA.
func (w *Worker) certify(ctx context.Context, assignment *musterv1.AttachResponse, member domain.MemberID) error {
	certificate, err := pki.ParseCertificate(w.config.Agent.Get().Certificate)
	if err != nil {
		return err
	}
	self, err := pki.IdentityOf(certificate)
	if err != nil {
		return err
	}
	rightMember := self.Member == member && string(member) == assignment.GetController().GetMember()
	rightGeneration := self.Generation == assignment.GetGeneration()
	due := !w.config.Clock.Now().Before(pki.RenewAt(certificate))
	tooLongLived := pki.Outlives(certificate, assignment.GetCertificateLifetime().AsDuration())
	if rightMember && rightGeneration && hasRightIssuer(certificate, assignment.GetAuthority(), member) && !due && !tooLongLived {
		return nil
	}
	return w.renew(ctx, member)
}

func (w *Worker) renew(ctx context.Context, member domain.MemberID) error {
	// Idle connections would go on showing the old certificate.
	defer w.config.Client.Close()
	renewed, err := loop.Call(ctx, callTimeout, w.config.Client.Agent().Renew, &musterv1.RenewRequest{Member: string(member)})
	if err != nil {
		return errors.Annotate(err, "renewing the certificate")
	}
	w.config.Logger.InfoContext(ctx, "renewed the certificate", "member", member)
	return w.config.Agent.Update(func(config *agentconfig.Config) { config.Certificate = renewed.GetCertificate() })
}

// renewIfExpired renews an expired certificate, and reports whether the machine
// now has one that is valid.
func (w *Worker) renewIfExpired(ctx context.Context) (usable bool) {
	certificate, err := pki.ParseCertificate(w.config.Agent.Get().Certificate)
	if err != nil {
		// The machine has yet to join.
		return false
	}
	if w.config.Clock.Now().After(certificate.NotAfter) {
		var self pki.Identity
		if self, err = pki.IdentityOf(certificate); err == nil {
			err = w.renew(ctx, self.Member)
		}
	}
	if err == nil {
		w.failedRenewals = 0
		return true
	}
	if w.failedRenewals == 0 && ctx.Err() == nil {
		w.config.Logger.WarnContext(ctx, "the certificate has expired; trying again to renew it", "error", err)
	}
	w.failedRenewals++
	return false
}

// untilDue returns how long to wait before checking the certificate again.
func (w *Worker) untilDue() time.Duration {
	certificate, err := pki.ParseCertificate(w.config.Agent.Get().Certificate)
	if err != nil {
		return resync
	}
	left := pki.RenewAt(certificate).Sub(w.config.Clock.Now())
	if left <= 0 {
		return renewalBackoff.Delay(max(w.failedRenewals-1, 0))
	}
	return min(left, resync)
}
