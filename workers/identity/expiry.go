package identity

import (
	"context"
	"time"

	"github.com/muster-ha/muster/internal/pki"
)

const longestRevivalPause = 10 * time.Second

// revive renews the certificate if it has expired, and reports whether there
// is then one that has not.
func (w *Worker) revive(ctx context.Context) (usable bool) {
	certificate, err := pki.ParseCertificate(w.config.Agent.Get().Certificate)
	if err != nil {
		// The machine has yet to join.
		return false
	}
	if w.config.Clock.Now().After(certificate.NotAfter) {
		var holds pki.Identity
		if holds, err = pki.IdentityOf(certificate); err == nil {
			err = w.renew(ctx, holds.Member)
		}
	}
	if err == nil {
		w.revivalPause = 0
		return true
	}
	if w.revivalPause == 0 && ctx.Err() == nil {
		w.config.Logger.WarnContext(ctx, "the certificate has expired; trying again to renew it", "error", err)
	}
	w.revivalPause = min(w.revivalPause+overduePause, longestRevivalPause)
	return false
}

// untilDue returns how long the worker may rest.
func (w *Worker) untilDue() time.Duration {
	certificate, err := pki.ParseCertificate(w.config.Agent.Get().Certificate)
	if err != nil {
		return resync
	}
	left := pki.RenewAt(certificate).Sub(w.config.Clock.Now())
	if left <= 0 {
		return max(overduePause, w.revivalPause)
	}
	return min(left, resync)
}
