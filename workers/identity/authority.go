package identity

import (
	"context"
	"crypto/x509"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/pki"
)

// hasRightIssuer reports whether a certificate is from the CA that the assignment asks for.
func hasRightIssuer(certificate *x509.Certificate, authority *musterv1.AuthorityAssignment, member domain.MemberID) bool {
	wanted := authority.GetIssuer()
	if member != "" {
		wanted = authority.GetControllerIssuer()
	}
	return string(pki.IssuerOf(certificate)) == wanted
}

// confirmAuthority tells the controllers what the config file now holds, if a rotation of the CA waits to hear.
func (w *Worker) confirmAuthority(ctx context.Context, assignment *musterv1.AttachResponse) error {
	if !assignment.GetAuthority().GetConfirm() {
		return nil
	}
	config := w.config.Agent.Get()
	self, err := config.Identity()
	if err != nil {
		return err
	}
	saved, err := pki.Saved(config.CACert, config.Certificate)
	if err != nil {
		return err
	}
	_, err = loop.Call(ctx, callTimeout, w.config.Client.Authority().ConfirmMachine, &musterv1.ConfirmMachineRequest{Saved: saved, Controller: self.Member != ""})
	return errors.Annotate(err, "confirming the new CA")
}
